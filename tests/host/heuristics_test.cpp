// A heuristic must choose the same from the simulator's own tables as from an observation.
#include "host/heuristics/heuristics.hpp"

#include <gtest/gtest.h>

#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

// Queues that grow long and drain again, of jobs whose work often ties and is at times 0.
EnvConfig crowded_env(uint64_t seed) {
  RandomStream random(seed);
  return {.workload = random_workload(seed, 12),
          .num_executors = random.between(1, 24),
          .moving_delay = 500 * random.between(0, 4),
          .job_arrival_rate = random.uniform(1e-4, 3e-3),
          .job_arrival_cap = 60,
          .num_initial_jobs = random.between(1, 40),
          .min_executors = seed % 2 == 0 ? std::nullopt : std::optional(1),
          .deadline_factor = 3,
          .estimate_noise = seed % 3 == 1 ? 0.7 : 0,
          .hide_estimates = seed % 3 == 2,
          .rules = seed % 16 < 12 ? Rules::kDecima : Rules::kSpark,
          .knowledge = seed == 15 ? Knowledge::kAuto : Knowledge::kAll};
}

TEST(Heuristics, PlayTheSameEpisodesWithAndWithoutObservations) {
  ThreadPool pool(1);
  for (uint64_t seed = 0; seed < 16; ++seed) {
    for (const HeuristicKind& kind : heuristic_kinds()) {
      if (kind.needs_spark && crowded_env(seed).rules != Rules::kSpark) continue;
      const auto heuristic = make_heuristic(kind.name);
      const RolloutPlan plan{.num_sequences = 2, .seed = seed};
      Rollouts observed(crowded_env(seed), plan, pool, 2);
      observed.begin();
      observed.play_observed(*heuristic, nullptr, Rollouts::kToTheEnd);
      EXPECT_EQ(play_once(crowded_env(seed), plan, *heuristic, pool), observed.outcomes())
          << kind.name << " " << seed;
    }
  }
}

// What one has indexed must hold for the next, after others have moved and through resets.
TEST(Heuristics, CanTakeTurnsWithEachOtherAndWithAnyScheduler) {
  std::vector<std::unique_ptr<Scheduler>> players;
  for (const auto& kind : heuristic_kinds()) {
    if (!kind.needs_spark) players.push_back(make_heuristic(kind.name));
  }
  players.push_back(make_heuristic("weighted-fair", {{"alpha", -2}}));
  players.push_back(make_heuristic("sjf-capped", {{"c", 1}, {"p", 1}}));
  players.push_back(make_heuristic("wsjf", {{"q", 1}}));
  players.push_back(std::make_unique<AnyAction>());
  ThreadPool pool(1);
  for (uint64_t seed = 0; seed < 16; ++seed) {
    const RolloutPlan plan{.num_sequences = 2, .seed = seed, .duration = kNever};
    Rollouts direct(crowded_env(seed), plan, pool, 2);
    Rollouts observed(crowded_env(seed), plan, pool, 2);
    direct.begin();
    observed.begin();
    RandomStream random(seed);
    for (int turn = 0; turn < 200; ++turn) {
      Scheduler& player = *players[random.between(0, static_cast<int>(players.size()) - 1)];
      const int steps = random.between(1, 30);
      direct.play(player, nullptr, steps);
      observed.play_observed(player, nullptr, steps);
    }
    EXPECT_EQ(direct.outcomes(), observed.outcomes()) << seed;
    EXPECT_GT(direct.outcomes().front().jobs_arrived, 60) << seed;
  }
}

TEST(Heuristics, PassOverWaitingJobsWhoseCapIsZero) {
  const std::vector<TemplateSpec> jobs{{"empty", {plain_stage({}, 3, 0)}},
                                       {"short", {plain_stage({}, 3, 100)}},
                                       {"long", {plain_stage({}, 3, 900)}}};
  const EnvConfig env{.workload = std::make_shared<const Workload>("test", std::vector{1}, jobs),
                      .num_executors = 2,
                      .job_arrival_cap = 50,
                      .num_initial_jobs = 50};
  ThreadPool pool(1);
  const auto capped = make_heuristic("sjf-capped");
  Rollouts observed(env, {}, pool, 1);
  observed.begin();
  observed.play_observed(*capped, nullptr, Rollouts::kToTheEnd);
  EXPECT_EQ(play_once(env, {}, *capped, pool), observed.outcomes());
}

}  // namespace
}  // namespace dagpool::testing
