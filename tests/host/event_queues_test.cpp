#include "host/simulator/event_queues.hpp"

#include <gtest/gtest.h>

#include <map>

#include "host/random.hpp"

namespace dagpool {
namespace {

// A multimap keeps equal times in order of insertion, as the queue must.
void expect_like_multimap(int num_executors, int num_busy, Duration unit, int num_events) {
  EventQueues queues(2, num_executors);
  std::multimap<Time, ExecutorId> expected;
  RandomStream random(num_executors);
  for (ExecutorId executor = num_executors - num_busy; executor < num_executors; ++executor) {
    queues.schedule(1, executor, 0, unit);
    expected.emplace(unit, executor);
  }
  for (int event = 0; event < num_events; ++event) {
    const auto [time, executor] = *expected.begin();
    ASSERT_EQ(queues.time(1, queues.first(1)), time);
    ASSERT_EQ(queues.executor(queues.first(1)), executor);
    const Duration delay = unit * random.between(0, 4);
    expected.erase(expected.begin());
    expected.emplace(time + delay, executor);

    bool done = false;
    if (EventQueues::Cursor cursor(queues, 1, kNever); random.chance(0.9) && cursor.has_event()) {
      cursor.postpone(delay);
      done = true;
    }
    if (!done) queues.schedule(1, executor, time, delay);
  }
  EXPECT_EQ(queues.first(0), EventQueues::kNoEvent);
}

TEST(EventQueues, OrderTiesByCreation) {
  for (const int num_executors : {1, 2, 3, 50, 64, 65}) {
    expect_like_multimap(num_executors, num_executors, 10, 3000);
  }
}

TEST(EventQueues, KeepTheirOrderWhenTimesOverflowAKey) {
  expect_like_multimap(7, 7, limits::kDuration / 2, 3000);
}

TEST(EventQueues, KeepTheirOrderWhenCountsOverflowAKey) {
  expect_like_multimap(limits::kExecutors, 40, 1, 300'000);
}

}  // namespace
}  // namespace dagpool
