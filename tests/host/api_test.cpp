// The public interface, through its own header alone.
#include <gmock/gmock.h>

#include <fstream>

#include "dagpool/dagpool.hpp"

namespace dagpool {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::filesystem::path file_with(const std::string& name, const std::string& content) {
  auto path = std::filesystem::path(::testing::TempDir()) / (name + std::to_string(getpid()));
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

// One job: two tasks of 100 ms and three of 50 ms, and then one of 10 ms that joins them.
EnvConfig joining_env() {
  const auto path = file_with("join", R"({"format": 1, "env": {"num_executors": 2}, "templates": [
      {"stages": [{"tasks": 2, "duration_ms": 100}, {"tasks": 3, "duration_ms": 50},
                  {"tasks": 1, "duration_ms": 10, "parents": [0, 1]}]}]})");
  EnvConfig config = load_env(path);
  std::filesystem::remove(path);
  config.job_arrival_cap = 1;
  return config;
}

// The first release played these, on x86-64 with GCC. Every compiler and processor must agree.
TEST(Api, EpisodesAreTheSameEverywhere) {
  struct Expected {
    const char* heuristic;
    double job_time;
    int64_t decisions;
  };
  EnvConfig config = synthetic_env();
  config.job_arrival_cap = 30;
  for (const Expected expected : std::initializer_list<Expected>{{"fair", 7814530, 2414},
                                                                 {"fifo", 20878168, 2304},
                                                                 {"random", 11446702, 3674},
                                                                 {"weighted-fair", 7792172, 2446},
                                                                 {"sjf", 14822861, 2285},
                                                                 {"sjf-capped", 7224221, 2326}}) {
    Totals sum;
    for (const Totals& episode : evaluate(config, Policy::heuristic(expected.heuristic), 4, 5, 2)) {
      sum.add(episode);
    }
    EXPECT_EQ(sum.job_time, expected.job_time) << expected.heuristic;
    EXPECT_EQ(sum.decisions, expected.decisions) << expected.heuristic;
  }
}

TEST(Api, AStateShowsTheDagAndWhatCanBeChosen) {
  VectorEnv envs(joining_env(), 1);
  envs.reset(0);
  ClusterState state = envs.observe(0);
  EXPECT_EQ(state.committable, 2);
  EXPECT_EQ(state.source_job, kNone);
  const std::vector<StageState> stages = state.jobs.at(0).stages;
  EXPECT_THAT(stages.at(0).children, ElementsAre(2));
  EXPECT_EQ(stages.at(1).stage_idx, 1);
  EXPECT_EQ(stages.at(1).estimate, 50);
  EXPECT_EQ(stages.at(2).stage_idx, kNone);

  // Both executors take the first stage, and nothing is asked until one of its tasks has ended.
  while (envs.observe(0).jobs.at(0).stages.at(0).index == 0) {
    envs.step(std::vector{Action{0, envs.observe(0).committable}});
  }
  state = envs.observe(0);
  EXPECT_EQ(state.jobs.at(0).stages.size(), 2);
  EXPECT_THAT(state.jobs.at(0).stages.at(0).children, ElementsAre(1));
}

TEST(Api, ARulePlaysAlikeInEvaluateAndInABatch) {
  const Policy first = Policy::rule([](const ClusterState& state) {
    return Action{0, state.committable};
  });
  EXPECT_EQ(evaluate(joining_env(), first, 1).at(0).job_time, 100 + 100 + 10);

  VectorEnv envs(joining_env(), 3, 2);
  envs.reset(0);
  double rewards = 0;
  for (bool ended = false; !ended;) {
    const StepResult result = envs.step(envs.act(first)).at(2);
    rewards += result.reward;
    ended = result.terminated;
  }
  EXPECT_EQ(rewards, -210);
  EXPECT_EQ(envs.last_episode(2).job_time, 210);
  EXPECT_EQ(envs.step(envs.act(first)).at(2).now, 0);
}

TEST(Api, AnActionNamesAClass) {
  EnvConfig config = joining_env();
  config.rules = Rules::kDispatch;
  config.classes = {{.name = "slow", .speed = 0.5}, {.name = "fast", .speed = 2}};
  VectorEnv envs(config, 1);
  envs.reset(0);
  const ClusterState state = envs.observe(0);
  EXPECT_THAT(state.committable_by_class, ElementsAre(1, 1));
  EXPECT_THAT(state.jobs.at(0).stages.at(0).factors, ElementsAre(2, 0.5));
  EXPECT_THAT(state.jobs.at(0).stages.at(0).classes_on_offer, ElementsAre(0, 1));

  // All of the job's 360 ms run on one class, while the other is declined.
  for (const auto& [class_idx, expected] : {std::pair(0, 720), std::pair(1, 180)}) {
    const Policy one_class = Policy::rule([own = class_idx](const ClusterState& seen) {
      const bool is_free = seen.committable_by_class.at(own) > 0;
      return is_free ? Action{0, 1, own} : Action{kDecline, 1, 1 - own};
    });
    EXPECT_EQ(evaluate(config, one_class, 1).at(0).job_time, expected);
  }
}

TEST(Api, BadInputIsNamed) {
  const auto refuses = [](const auto& call, const char* part) {
    EXPECT_THAT(call, ThrowsMessage<std::invalid_argument>(HasSubstr(part)));
  };
  VectorEnv envs(joining_env(), 2);
  refuses([&] { return envs.observe(0); }, "call reset first");
  envs.reset(0);
  refuses([&] { return envs.observe(2); }, "from 0 to 1");
  refuses([&] { envs.step(std::vector<Action>{{0, 1}}); }, "needs 2 actions");
  refuses([&] { envs.step(std::vector<Action>{{0, 1}, {0, 3}}); }, "environment 1: num_exec");
  EXPECT_EQ(envs.observe(0).committable, 2);
  refuses([] { Policy::heuristic("fiar"); }, "did you mean fair");
  refuses([] { Policy::heuristic("fair", {{"c", 1}}); }, "no parameter c");
  refuses([] { load_env("absent.json"); }, "absent.json");
  refuses([] { return VectorEnv({}, 1); }, "a workload is required");
  refuses(
      [] {
        evaluate(joining_env(), Policy::rule([](auto&) { return Action{5, 1}; }), 1);
      },
      "stage_idx");

  for (const auto& [content, cause] :
       {std::pair<std::string, const char*>{"PK", "not a safetensors"},
        {std::string("\2\0\0\0\0\0\0\0{}", 10), "not written by"},
        {std::string("\2\0\0\0\0\0\0\0[}", 10), "damaged"}}) {
    const auto path = file_with("model", content);
    refuses([&] { Policy::model(path); }, cause);
    std::filesystem::remove(path);
  }
}

TEST(Api, NeitherCutsRecordedArrivalsNorIgnoresARate) {
  std::string arrivals = "[0, 0]";
  for (int job = 1; job < 300; ++job) arrivals += ", [0, 0]";
  const auto file =
      file_with("many.json",
                R"({"templates": [{"stages": [{"tasks": 1, "duration_ms": 5}]}], "arrivals": [)" +
                    arrivals + "]}");
  const Policy fair = Policy::heuristic("fair");
  EXPECT_EQ(evaluate(load_env(file, ArrivalMode::kRecorded), fair, 1).at(0).jobs_completed, 300);

  EnvConfig config = load_env(file);
  EXPECT_DOUBLE_EQ(config.job_arrival_rate.value_or(0), 0.8 * 50 / 5);
  config.load = 0.5;  // It overrides the file's rate, but not one of the caller's.
  EXPECT_EQ(evaluate(config, fair, 1).at(0).jobs_completed, 200);
  config.job_arrival_rate = 1e-3;
  EXPECT_THROW(evaluate(config, fair, 1), std::invalid_argument);
}

}  // namespace
}  // namespace dagpool
