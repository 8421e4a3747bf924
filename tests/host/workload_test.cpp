#include <gmock/gmock.h>

#include "host/heuristics.hpp"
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
    for (const Outcome& outcome : play_once(env, {300}, *make_heuristic("fifo"), pool)) {
      total += outcome.job_time / 1000;
    }
    return total / 300;
  };
  EXPECT_NEAR(seconds_alone(50), 26, 5);
  EXPECT_GT(50 * seconds_alone(50), 1.3 * 5 * seconds_alone(5));
}

}  // namespace
}  // namespace dagpool::testing
