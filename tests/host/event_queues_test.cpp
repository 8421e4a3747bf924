// Every shape of queue, in every build of the kernels that runs here, against a multimap.
#include "host/cluster/event_queues.hpp"

#include <gtest/gtest.h>

#include <map>

#include "host/heuristics/heuristics.hpp"
#include "host/network/simd/kernels.hpp"
#include "tests/support/simd_builds.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

class EachBuild : public ::testing::TestWithParam<SimdBuild> {};

// A multimap keeps equal times in order of insertion, as the queue must. The executors are all in
// transit, so each event comes out.
void expect_like_multimap(const EventLoops& loops, int num_executors, int num_busy, Duration unit,
                          int num_events) {
  EventQueues queues(2, num_executors, Time{4} * unit, loops);
  std::vector<Executor> executors(num_executors, {.pool = ~1});
  std::multimap<Time, ExecutorId> expected;
  RandomStream random(num_executors);
  Time now = 0;
  const auto schedule = [&](ExecutorId executor) {
    const Duration delay = unit * random.between(0, 4);
    queues.schedule(executor, delay);
    expected.emplace(now + delay, executor);
  };
  for (ExecutorId at = num_executors - num_busy; at < num_executors; ++at) schedule(at);
  for (int count = 0; count < num_events; ++count) {
    const auto [time, executor] = *expected.begin();
    if (random.chance(0.2)) {
      ASSERT_EQ(queues.next(1, {executors.data()}, now, time).executor, kNone);
    }
    const Event event = queues.next(1, {executors.data()}, now, count % 2 == 0 ? kNever : time + 1);
    ASSERT_EQ(event.time, time);
    ASSERT_EQ(event.executor, executor);
    now = time;
    expected.erase(expected.begin());
    schedule(executor);
  }
  queues.flush(1, now);
  std::vector<std::pair<const Time, ExecutorId>> pending;
  for (const Event event : queues.pending(1)) pending.emplace_back(event.time, event.executor);
  EXPECT_EQ(pending, std::vector(expected.begin(), expected.end()));
  EXPECT_TRUE(queues.pending(0).empty());
}

TEST_P(EachBuild, QueuesOrderTiesByCreation) {
  for (const int num_executors : {1, 2, 3, 16, 17, 32, 50, 56, 57, 64, 80, 104, 128, 129}) {
    expect_like_multimap(*GetParam().loops, num_executors, num_executors, 10, 1500);
  }
}

TEST_P(EachBuild, QueuesKeepTheirOrderWhenTimesOverflowAKey) {
  for (const Time longest :
       {SortedKeys::kMaxOffset, SortedKeys::kMaxOffset + 1, Time{2} * limits::kDuration}) {
    expect_like_multimap(*GetParam().loops, 7, 7, static_cast<Duration>(longest / 4), 3000);
  }
}

TEST(EventQueues, KeepTheirOrderWhenCountsOverflowAKey) {
  expect_like_multimap(event_loops(), limits::kExecutors, 40, 1, 300'000);
}

// All that an episode shows, under random actions.
std::vector<int64_t> transcript(const EnvConfig& env, const EventLoops& loops) {
  Simulator simulator(env, 1, Recording::kExecutors, loops);
  simulator.reset(0, {.seed = 5});
  StateWriter out;
  std::vector<std::byte> memory;
  for (uint64_t step = 0; simulator.status(0) == Status::kRunning; ++step) {
    memory.resize(simulator.observation_bytes(0));
    Observation* observation = simulator.observe(0, memory.data());
    const uint64_t bits = draw(1, step);
    AnyAction().decide(cluster_of(env), {&observation, 1}, {&bits, 1}, 0);
    out.write(simulator.step(0, observation->decision).reward);
  }
  simulator.save(0, out);
  return out.words();
}

// With tasks of up to two hours, a sorted list is rebased every few events.
TEST_P(EachBuild, SortedListsAndTreesPlayTheSameEpisodes) {
  EventLoops only_trees = event_loops(InstructionSet::kPortable);
  for (EventLoop& loop : only_trees.sorted) loop = only_trees.tree;
  const StageSpec hours{{}, 900, {{1, {{1}, {0, 4'000'000}, {7, 8'000'000, 4'000'000}}}}};
  for (const auto& workload : {synthetic(), random_workload(3, 8), one_job({hours, hours})}) {
    for (const int num_executors : {1, 16, 30, 50, 70, 100, 128}) {
      const EnvConfig env{
          .workload = workload, .num_executors = num_executors, .job_arrival_cap = 5};
      EXPECT_EQ(transcript(env, *GetParam().loops), transcript(env, only_trees)) << num_executors;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Simd, EachBuild, ::testing::ValuesIn(simd_builds()),
                         [](const auto& given) { return given.param.name(); });

}  // namespace
}  // namespace dagpool::testing
