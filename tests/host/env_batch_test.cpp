#include "host/batch/env_batch.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <valarray>

#include "host/heuristics/heuristics.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

constexpr int kEnvs = 9;
constexpr EnvBatch::Range kAll{0, kEnvs};

EnvConfig busy_env(int seed) {
  return {.workload = random_workload(seed, 8),
          .num_executors = 1 + seed * 5 % 23,
          .moving_delay = seed % 3 * 700,
          .job_arrival_rate = 2e-4,
          .job_arrival_cap = 7,
          .mean_time_limit = 3e5};
}

void reset(EnvBatch& batch) {
  std::array<bool, kEnvs> mask{};
  mask.fill(true);
  batch.reset(mask, std::array<std::optional<uint64_t>, kEnvs>{}, {});
}

void step(EnvBatch& batch, Scheduler& scheduler) {
  const std::vector<Decision> actions = batch.act(kAll, scheduler, 0);
  for (int env = 0; env < kEnvs; ++env) {
    if (batch.options().padding) {
      batch.accept_flat(env, batch.flat_action(env, actions.at(env)));
    } else {
      const Action action = batch.action(env, actions.at(env));
      batch.accept(env, action.stage_idx, action.num_exec, action.class_idx);
    }
  }
  batch.step(kAll);
}

// Made anew from its saved words before every step, it must keep up with one that is left alone.
TEST(EnvBatch, GoesOnIdenticallyFromAnyMoment) {
  ThreadPool pool(2);
  AnyAction player;
  for (int seed = 0; seed < 22; ++seed) {
    EnvConfig config =
        seed < 10 ? busy_env(seed) : with_classes(busy_env(seed), kAllRules.at(seed % 3), seed);
    if (seed >= 19) config = with_signal(config);
    const EnvBatchOptions options{.part_sizes = {4, 5},
                                  .autoreset = Autoreset::kNextStep,
                                  .recording = Recording::kExecutors};
    EnvBatch original(config, options, pool, seed);
    reset(original);
    std::vector<int64_t> words = original.save();
    for (int count = 0; count < 120; ++count) {
      EnvBatch copy(config, options, pool, 0);
      copy.load(words);
      step(original, player);
      step(copy, player);
      for (int env = 0; env < kEnvs; ++env) {
        const Frame got = copy.frame(env);
        const Frame expected = original.frame(env);
        ASSERT_EQ(got.observation->bytes(), expected.observation->bytes());
        ASSERT_EQ(std::memcmp(got.observation, expected.observation, got.observation->bytes()), 0);
        ASSERT_EQ(got.num_edges, expected.num_edges);
        ASSERT_EQ(copy.reports(kAll)[env].reward, original.reports(kAll)[env].reward);
        ASSERT_EQ(copy.history(env).marks.size(), original.history(env).marks.size());
      }
      words = copy.save();
    }
    words.pop_back();
    EXPECT_THROW(EnvBatch(config, options, pool, 0).load(words), std::invalid_argument);
  }
}

// Arrays of exactly the stated sizes, so that AddressSanitizer sees any write past them.
TEST(EnvBatch, WritesWithinItsArraysUnderEveryHeuristic) {
  ThreadPool pool(3);
  int seed = 0;
  for (const HeuristicKind& kind : heuristic_kinds()) {
    EnvConfig config = busy_env(++seed);
    if (kind.needs_spark) config.rules = Rules::kSpark;
    const size_t executors = config.num_executors;
    EnvBatchOptions options{.part_sizes = {kEnvs}, .autoreset = Autoreset::kSameStep};
    // One job always fits.
    if (seed % 2 == 0) options.padding = Padding::for_workload(*config.workload, 3, 12);
    EnvBatch batch(config, options, pool, seed);
    reset(batch);
    for (int count = 0; count < 150; ++count) {
      step(batch, *make_heuristic(kind.name));
      const auto& padding = options.padding;
      const GraphSize size =
          padding ? GraphSize{kEnvs, 4 * kEnvs, 12 * kEnvs, padding->max_edges * kEnvs}
                  : batch.size_of(kAll);
      std::vector<float> x(5 * size.rows);
      std::vector<int64_t> edges(2 * size.edges), job_ptr(size.jobs + 1), supply(size.jobs);
      std::vector<int64_t> env_ptr(kEnvs + 1), committable(kEnvs), source_job(kEnvs);
      std::valarray<bool> stage_mask(size.rows + 1), exec_mask(size.jobs * executors + 1);
      std::valarray<bool> action_mask(size.rows * executors +
                                      kEnvs * batch.actions().num_stageless());
      batch.write(kAll, {x.data(), edges.data(), job_ptr.data(), env_ptr.data(), &stage_mask[0],
                         padding ? nullptr : &exec_mask[0], supply.data(), committable.data(),
                         source_job.data(), &action_mask[0]});
      ASSERT_EQ(committable.back(), batch.frame(kEnvs - 1).observation->committable);
      ASSERT_EQ(padding ? job_ptr[size.jobs - 1] : job_ptr.back(),
                padding ? batch.frame(kEnvs - 1).num_rows : size.rows);
    }
  }
}

}  // namespace
}  // namespace dagpool::testing
