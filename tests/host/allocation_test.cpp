// A program of its own, because it replaces operator new.
#include <gtest/gtest.h>
#include <malloc.h>

#include <cstdlib>

#include "host/heuristics/heuristics.hpp"
#include "host/learning/advantages.hpp"
#include "host/network/simd_network.hpp"
#include "tests/support/workloads.hpp"

namespace {
std::atomic<int64_t> num_allocations = 0;
std::atomic<size_t> bytes_in_use = 0;
}  // namespace

// NOLINTBEGIN(*-no-malloc)
[[gnu::noinline]] void* operator new(size_t bytes, std::align_val_t alignment) {
  ++num_allocations;
  const auto step = static_cast<size_t>(alignment);
  void* memory = std::aligned_alloc(step, (bytes / step + 1) * step);
  bytes_in_use += malloc_usable_size(memory);
  return memory;
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  return operator new (bytes, std::align_val_t{16});
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  bytes_in_use -= malloc_usable_size(memory);
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  operator delete(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/,
                                       std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
// NOLINTEND(*-no-malloc)

namespace dagpool::testing {
namespace {

// The same episodes again need no more room than they did the first time.
TEST(Allocation, NoneInAStepOrAResetOnceGrown) {
  Simulator simulator({.workload = synthetic(), .job_arrival_cap = 30}, 4);
  const ClusterView cluster{synthetic()->dags().view(), 50};
  ThreadPool pool(1);
  SimdNetwork network(Architecture(), pool);
  network.set_weights(Architecture().initial_weights(0));
  std::vector<std::byte> memory(1 << 20);

  const auto allocations_in_play = [&] {
    const int64_t before = num_allocations + HugePages::shared()->num_allocations();
    for (int env = 0; env < 4; ++env) simulator.reset(env, {.seed = draw(0, env)});
    for (uint64_t step = 0; step < 8000; ++step) {
      const int env = static_cast<int>(step % 4);
      if (simulator.status(env) != Status::kRunning) simulator.reset(env, {.seed = step});
      Observation* observation = simulator.observe(env, memory.data());
      const uint64_t bits = draw(1, step);
      network.decide(cluster, {&observation, 1}, {&bits, 1}, 0);
      simulator.step(env, observation->decision);
    }
    return num_allocations + HugePages::shared()->num_allocations() - before;
  };
  EXPECT_GT(allocations_in_play(), 0);
  allocations_in_play();  // its first resets hand back rows that were never freed before
  EXPECT_EQ(allocations_in_play(), 0);
}

// Each of two workers waits for the other, so that both have a turn however busy the machine is.
struct InTwos final : Scheduler {
  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int worker) override {
    has_come.at(worker) = true;
    while (!has_come.at(1 - worker)) std::this_thread::yield();
    fair->decide(cluster, observations, draws, worker);
  }

  std::shared_ptr<Scheduler> fair = make_heuristic("fair");
  std::array<std::atomic<bool>, 2> has_come;
};

TEST(Allocation, NoneInAThreadedBatchOnceGrown) {
  ThreadPool pool(2);
  const EnvConfig env{.workload = one_job({plain_stage({}, 9, 50), plain_stage({0}, 4, 70)}),
                      .job_arrival_cap = 3,
                      .num_initial_jobs = 3};
  Rollouts rollouts(env, {.num_sequences = 64, .duration = kNever}, pool, 16);
  InTwos scheduler;
  const auto allocations_in = [&](int num_steps) {
    const int64_t before = num_allocations;
    for (int step = 0; step < num_steps; ++step) {
      for (std::atomic<bool>& has_come : scheduler.has_come) has_come = false;
      rollouts.play_observed(scheduler, nullptr, 1);
    }
    return num_allocations - before;
  };
  rollouts.begin();
  EXPECT_GT(allocations_in(100), 0);
  EXPECT_EQ(allocations_in(200), 0);
}

// Plays so many decisions twice, and counts in the second stretch.
int64_t allocations_once_grown(const EnvConfig& env, const char* heuristic, int decisions) {
  ThreadPool pool(1);
  Rollouts rollouts(env, {.duration = kNever}, pool, 16);
  const auto scheduler = make_heuristic(heuristic);
  rollouts.begin();
  rollouts.play(*scheduler, nullptr, decisions);
  const int64_t before = num_allocations;
  rollouts.play(*scheduler, nullptr, decisions);
  return num_allocations - before;
}

TEST(Allocation, NoneForAHeuristicInALongQueueOnceGrown) {
  const EnvConfig env{.workload = one_job({plain_stage({}, 9, 50), plain_stage({0}, 4, 70)}),
                      .num_executors = 5,
                      .job_arrival_cap = 100,
                      .num_initial_jobs = 100};
  EXPECT_EQ(allocations_once_grown(env, "sjf", 3000), 0);
}

TEST(Allocation, NoneForAnOrderInALongQueueOnceGrown) {
  const EnvConfig env{.workload = one_job({plain_stage({}, 9, 50), plain_stage({0}, 4, 70)}),
                      .num_executors = 5,
                      .job_arrival_cap = 200,
                      .num_initial_jobs = 200,
                      .rules = Rules::kSpark,
                      .max_wait = 5000};
  for (const char* name : {"fifo", "fair", "fair-pools", "least-served", "least-left"}) {
    EXPECT_EQ(allocations_once_grown(env, name, 3000), 0) << name;
  }
}

TEST(Allocation, NoneWithClassesOnceGrown) {
  for (const Rules rules : kAllRules) {
    const EnvConfig env{.workload = one_job({plain_stage({}, 9, 50), plain_stage({0}, 4, 70)}),
                        .num_executors = 5,
                        .job_arrival_cap = 10,
                        .num_initial_jobs = 10,
                        .rules = rules,
                        .classes = {{"slow", 2}, {"fast", 3, std::nullopt, 2}}};
    EXPECT_EQ(allocations_once_grown(env, "tetris", 1000), 0);
  }
}

TEST(Memory, ADecisionTakesItsObservationAndLittleMoreInEveryIteration) {
  ThreadPool pool(1);
  const EnvConfig env{.workload = synthetic()};
  const auto scheduler = make_heuristic("sjf-capped");
  const size_t before = bytes_in_use;
  Rollouts rollouts(env, {.num_sequences = 32}, pool, 16);
  HostStore store(1, SIZE_MAX);
  Experience experience;
  Estimates estimates;
  double most_needed = 0;
  for (int iteration = 0; iteration < 12; ++iteration) {
    store.clear();
    rollouts.begin();
    rollouts.play(*scheduler, &store);
    rollouts.gather(experience);
    estimate_advantages(experience, {}, pool, estimates);

    auto needed = static_cast<double>(experience.steps.size() * kBytesPerStep);
    for (const Totals& outcome : rollouts.outcomes())
      needed += static_cast<double>(outcome.observation_bytes);
    most_needed = std::max(most_needed, needed);
    // The store's last page, and the simulators without their tables.
    EXPECT_LT(bytes_in_use - before, most_needed + (2 << 20)) << iteration;
    EXPECT_GT(bytes_in_use - before, 0.9 * needed) << iteration;
  }
}

}  // namespace
}  // namespace dagpool::testing
