#include "host/batch/search.hpp"

#include <gtest/gtest.h>

#include "host/batch/playout.hpp"
#include "host/batch/rollouts.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

// Each set of rules, plain and with all that changes what a fork has to keep.
std::vector<EnvConfig> forkable_scenarios(uint64_t seed) {
  std::vector<EnvConfig> scenarios;
  for (const Rules rules : kAllRules) {
    EnvConfig plain{.workload = random_workload(seed, 8),
                    .num_executors = 7,
                    .job_arrival_rate = 1e-4,
                    .job_arrival_cap = 5};
    plain.rules = rules;
    EnvConfig rich = with_signal(with_classes(plain, rules, seed));
    rich.forecast_error = 0;
    rich.knowledge = Knowledge::kAll;
    rich.estimate_noise = 0.3;
    rich.mean_time_limit = 200'000;
    scenarios.insert(scenarios.end(), {plain, rich});
  }
  return scenarios;
}

std::vector<std::byte> observed(const Shard& shard, int env) {
  std::vector<std::byte> memory(shard.simulator().observation_bytes(env));
  shard.simulator().observe(env, memory.data());
  return memory;
}

// Forks of one state differ only in what is hidden, so a fork of either must come to the same.
TEST(Forks, ShowWhatTheirOriginDoesAndKeepNothingElse) {
  AnyAction player;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    for (const EnvConfig& config : forkable_scenarios(seed)) {
      Shard shard(config, 3, Recording::kNothing);
      shard.start(0, {.seed = seed}, 0);
      for (uint64_t step = 0; step < 25 && shard.simulator().status(0) == Status::kRunning;
           ++step) {
        std::vector<std::byte> memory = observed(shard, 0);
        const ForkPoint point = shard.simulator().fork_point(0);
        SCOPED_TRACE(
            concat("rules ", static_cast<int>(config.rules), ", classes ", config.classes.size()));
        shard.fork(1, point, 100 + step, {});
        ASSERT_EQ(observed(shard, 1), memory) << "seed " << seed << ", step " << step;
        shard.fork(2, shard.simulator().fork_point(1), 7, {});
        shard.fork(1, point, 7, {});
        Playout().run(shard, std::array{1, 2}, player, 0, 0);
        ASSERT_EQ(shard.totals(1).cost, shard.totals(2).cost)
            << "seed " << seed << ", step " << step;

        auto* seen = reinterpret_cast<Observation*>(memory.data());
        player.decide(cluster_of(config), std::array{seen}, std::array{shard.next_draw(0)}, 0);
        shard.step(0, seen->decision);
      }
    }
  }
}

TEST(Search, IsTheSameOnAnyThreads) {
  const auto inner = make_heuristic("sjf");
  const auto search = make_search({{"budget", 50}}, *inner);
  const std::vector<EnvConfig> scenarios = forkable_scenarios(1);
  for (EnvConfig config : {scenarios[1], scenarios[2], scenarios[4]}) {
    config.job_arrival_cap = 2;
    ThreadPool alone(1);
    ThreadPool three(3);
    const std::vector<Totals> shared = play_once(config, {3}, *search, three);
    const std::vector<Totals> own = play_once(config, {3}, *search, alone);
    for (size_t at = 0; at < own.size(); ++at) EXPECT_EQ(shared[at].cost, own[at].cost);
  }
}

}  // namespace
}  // namespace dagpool::testing
