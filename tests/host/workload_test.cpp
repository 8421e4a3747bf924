#include <gmock/gmock.h>

#include "host/heuristics/heuristics.hpp"
#include "host/workload/workload_file.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

void expect_refused(const std::vector<StageSpec>& stages, const std::string& message) {
  EXPECT_THAT([&] { one_job(stages); },
              ::testing::ThrowsMessage<std::invalid_argument>(::testing::HasSubstr(message)));
}

TEST(Workload, NamesWhatIsWrong) {
  expect_refused({}, "job job: the number of stages");
  expect_refused({plain_stage({}, 1, 1), plain_stage({0, 2}, 1, 1), plain_stage({1}, 1, 1)},
                 "stage 1 depends on itself");
  expect_refused({plain_stage({3}, 1, 1)}, "a parent of stage 0");
  expect_refused({plain_stage({}, 0, 1)}, "stage 0: the number of tasks");
  expect_refused({plain_stage({}, 1, -1)}, "stage 0, level 1: a duration");
  expect_refused({{{}, 1, {{5, {{}, {}, {1}}}}}}, "level 5: has neither fresh nor first");
  expect_refused({{{}, 1, {}}}, "stage 0: has no durations");
}

constexpr std::string_view kFile = R"({"arrivals": [[900, "b"], [400, 0]],
  "templates": [
    {"stages": [{"tasks": 4, "duration_ms": {"8": [30], "2": {"fresh": 10, "rest": [20, 20]}}}]},
    {"name": "b", "weight": "3", "stages": [
      {"tasks": 1, "duration_ms": 5, "parents": ["é"]}, {"name": "é", "tasks": 2, "duration_ms": 7}]}],
  "env": {"Num_Executors": 6}})";

TEST(WorkloadFile, IsReadWithoutPython) {
  const auto [workload, env] = read_workload(kFile, "file");
  EXPECT_THAT(workload.template_names(), ::testing::ElementsAre("0", "b"));
  EXPECT_THAT(workload.ladder(), ::testing::ElementsAre(2, 8));
  EXPECT_THAT(workload.shares(), ::testing::ElementsAre(0.25, 0.75));
  EXPECT_THAT(env.values, ::testing::ElementsAre(::testing::Pair("num_executors", 6)));
  EXPECT_EQ(workload.initial_estimate(0), (30 + (10 + 20) / 2.0) / 2);
  EXPECT_EQ(workload.durations()[workload.lists()[0].cold.offset], 10);
  EXPECT_EQ(workload.durations()[workload.lists()[1].cold.offset], 30);
  EXPECT_EQ(workload.dags().stages()[2].height, 1);
  EXPECT_EQ(workload.recorded_arrivals().back().time, 500);
}

// This is for the sanitizers as much as for the message.
TEST(WorkloadFile, IsReadOrRefusedByNameAfterAnyDamage) {
  const std::vector<std::string> pieces{"",
                                        "\"",
                                        "]",
                                        "}",
                                        "[[",
                                        "-1",
                                        "null",
                                        "NaN",
                                        "1e999",
                                        "{}",
                                        "\xf0",
                                        "\\",
                                        std::string(50, '9'),
                                        {'\0'}};
  RandomStream random(0);
  const auto below = [&](size_t count) { return random.between(0, static_cast<int>(count) - 1); };
  int refused = 0;
  for (int turn = 0; turn < 5000; ++turn) {
    std::string text(kFile);
    const size_t at = below(text.size());
    const size_t length = below(5);
    text.replace(at, length, pieces[below(pieces.size())]);
    try {
      read_workload(text, "file");
    } catch (const std::invalid_argument& error) {
      EXPECT_THAT(error.what(), ::testing::StartsWith("file: "));
      ++refused;
    }
  }
  EXPECT_GT(refused, 2500);
  EXPECT_LT(refused, 5000);
}

// The traces have 9.2 stages and 1,155 tasks in a job, which takes 26 s alone on 50 executors.
TEST(SyntheticWorkload, IsShapedLikeTpch) {
  const Workload& workload = *synthetic();
  const auto num_stages = static_cast<int32_t>(workload.dags().stages().size());
  double tasks = 0;
  for (int32_t stage = 0; stage < num_stages; ++stage) tasks += workload.num_tasks(stage);
  EXPECT_EQ(workload.num_templates(), 154);
  EXPECT_NEAR(num_stages / 154.0, 9.2, 1.5);
  EXPECT_NEAR(tasks / 154, 1155, 250);

  const auto seconds_alone = [](int num_executors) {
    ThreadPool pool(1);
    const EnvConfig env{
        .workload = synthetic(), .num_executors = num_executors, .job_arrival_cap = 1};
    double total = 0;
    for (const Totals& outcome : play_once(env, {300}, *make_heuristic("fifo"), pool)) {
      total += outcome.job_time / 1000;
    }
    return total / 300;
  };
  EXPECT_NEAR(seconds_alone(50), 26, 5);
  EXPECT_GT(50 * seconds_alone(50), 1.3 * 5 * seconds_alone(5));
}

}  // namespace
}  // namespace dagpool::testing
