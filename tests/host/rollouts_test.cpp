#include "host/batch/rollouts.hpp"

#include <gtest/gtest.h>

#include <set>

#include "host/heuristics/heuristics.hpp"
#include "host/network/simd_network.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

EnvConfig small_env() {
  return {.workload = synthetic(), .num_executors = 12, .job_arrival_cap = 4};
}

// The network's memory goes by the stages that an observation shows, not by its job's whole depth.
TEST(Rollouts, ANetworkCanTakeOverADeepJobNearItsEnd) {
  std::vector<StageSpec> chain{plain_stage({}, 1, 10)};
  for (int stage = 1; stage < 30'000; ++stage) chain.push_back(plain_stage({stage - 1}, 1, 10));
  Simulator simulator({.workload = one_job(chain), .num_executors = 1, .job_arrival_cap = 1}, 1);
  simulator.reset(0, {});
  while (simulator.shown(0).rows > 3) simulator.step(0, Decision{0, 1});
  std::vector<std::byte> memory(simulator.observation_bytes(0));
  EXPECT_EQ(memory.size(), Observation::bytes_for(1, 3, Detail::kPlain));

  ThreadPool pool(1);
  const Architecture narrow(1, {{1}}, {{1}});
  SimdNetwork network(narrow, pool);
  network.set_weights(narrow.initial_weights(0));
  const Scores scores = [&] {
    Observation& observation = *simulator.observe(0, memory.data());
    observation.decision = {0, 1};
    return network.scores(cluster_of(simulator.config()), observation);
  }();
  EXPECT_EQ(scores.stages.size(), 1);
  EXPECT_LE(simulator.config().workload->dags().tails().back().num_heights, 1);
}

TEST(Rollouts, DoNotDependOnThreadsShardsOrTheirNumber) {
  AnyAction player;
  const auto play = [&](int num_sequences, int first, int threads, int shard_size) {
    ThreadPool pool(threads);
    const RolloutPlan plan{num_sequences, 2, 5, std::nullopt, first};
    Rollouts rollouts(small_env(), plan, pool, shard_size);
    for (int iteration = 0; iteration < 2; ++iteration) {
      rollouts.begin();
      rollouts.play(player);
    }
    return rollouts.outcomes();
  };
  const auto all = play(9, 0, 1, 100);
  for (const Totals& own : all) EXPECT_EQ(std::ranges::count(all, own), 1);
  EXPECT_EQ(play(9, 0, 4, 1), all);
  EXPECT_EQ(play(9, 0, 2, 4), all);
  EXPECT_EQ(play(2, 3, 3, 16), std::vector(all.begin() + 6, all.begin() + 10));
}

TEST(Rollouts, OfOneSequenceMeetTheSameEpisodes) {
  ThreadPool pool(2);
  const RolloutPlan plan{.num_sequences = 2, .num_rollouts = 2, .duration = 2'000'000};
  const auto outcomes = play_once(small_env(), plan, *make_heuristic("fair"), pool);
  EXPECT_EQ(outcomes[0], outcomes[1]);
  EXPECT_EQ(outcomes[2], outcomes[3]);
  EXPECT_NE(outcomes[0], outcomes[2]);
}

TEST(Rollouts, OfADurationGoOnWhereTheLastStopped) {
  ThreadPool pool(1);
  HostStore store(1, SIZE_MAX);
  const auto random = make_heuristic("random");
  constexpr Time kDuration = 500'000;
  const auto rewards_of = [&](Time duration, int count) {
    Rollouts rollouts(small_env(), {.duration = duration}, pool, 1);
    std::vector<double> rewards;
    for (int iteration = 0; iteration < count; ++iteration) {
      rollouts.begin();
      rollouts.play(*random, &store);
      Experience experience;
      rollouts.gather(experience);
      Time time = 0;
      double total = 0;
      for (const Step& step : experience.steps) {
        EXPECT_EQ(step.time, time);
        time += step.elapsed;
        total += rewards.emplace_back(step.reward);
      }
      EXPECT_LT(experience.steps.back().time, duration);
      EXPECT_GE(time, duration);
      EXPECT_EQ(rollouts.outcomes()[0].job_time, -total);
    }
    return rewards;
  };
  const auto in_parts = rewards_of(kDuration, 4);
  auto at_once = rewards_of(8 * kDuration, 1);
  at_once.resize(in_parts.size());
  EXPECT_EQ(in_parts, at_once);
}

TEST(Rollouts, StopAtTheirMemoryBudget) {
  ThreadPool pool(2);
  HostStore store(2, 20'000);
  Rollouts rollouts(small_env(), {.num_sequences = 8}, pool, 2);
  rollouts.begin();
  EXPECT_THROW(rollouts.play(*make_heuristic("fair"), &store), std::runtime_error);
}

TEST(Rollouts, AndTheirGradientAreTheSameOnAnyNumberOfThreads) {
  const Architecture architecture;
  const auto gradient_with = [&](int threads) {
    ThreadPool pool(threads);
    SimdNetwork network(architecture, pool);
    network.set_weights(architecture.initial_weights(1));
    HostStore store(threads, SIZE_MAX);
    Rollouts rollouts(small_env(), {.num_sequences = 2, .num_rollouts = 4}, pool, 16);
    rollouts.begin();
    rollouts.play(network, &store);
    Experience experience;
    rollouts.gather(experience);

    const int64_t size = std::ssize(experience.steps);
    std::vector<float> advantages;
    for (const Step& step : experience.steps) advantages.push_back(static_cast<float>(step.reward));
    std::vector<float> gradient(architecture.num_weights());
    const LossTerms loss =
        network.gradient(rollouts.cluster(), {experience.steps.data(), advantages.data()},
                         {Shuffle(size, 1), 0, size}, {}, gradient);
    EXPECT_GT(size, 3 * 128);  // several slices
    EXPECT_EQ(loss.kl, 0);     // learning repeats acting to the last bit
    return gradient;
  };
  EXPECT_EQ(gradient_with(1), gradient_with(3));
}

TEST(ThreadPool, RunsEachTaskOnceAndOutlivesAFailure) {
  ThreadPool pool(4);
  for (int count = 0; count < 100; ++count) {
    std::vector<int> runs(count);
    pool.run(count, [&](int index, int /*worker*/) { ++runs[index]; });
    EXPECT_EQ(runs, std::vector(count, 1));
    EXPECT_THROW(pool.run(count + 1, [](int index, int /*worker*/) { reject(index); }),
                 std::invalid_argument);
  }
}

TEST(ThreadPool, APollThatThrowsEndsLongTasks) {
  ThreadPool pool(3, [] { throw std::runtime_error("interrupted"); });
  const auto endless = [&](int /*index*/, int worker) {
    while (!pool.abandoned(worker)) std::this_thread::yield();
  };
  EXPECT_THROW(pool.run(2, endless), std::runtime_error);
}

}  // namespace
}  // namespace dagpool::testing
