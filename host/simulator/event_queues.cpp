#include "host/simulator/event_queues.hpp"

#include <bit>

namespace dagpool {

// After a rebase there must be room for many more events than there are executors.
static_assert(limits::kExecutors <= 1 << 15);
// The longest delay is a task and a warm-up.
static_assert(int64_t{2} * limits::kDuration < INT32_MAX);

EventQueues::EventQueues(int num_envs, int num_executors)
    : num_leaves_(std::bit_ceil(static_cast<uint32_t>(num_executors))),
      keys_(size_t{2} * num_leaves_ * num_envs, kNoEvent),
      base_(num_envs),
      next_order_(num_envs),
      sorted_(num_leaves_) {}

void EventQueues::reset(int env) {
  std::fill_n(tree(env), 2 * num_leaves_, kNoEvent);
  base_[env] = 0;
  next_order_[env] = 0;
}

std::vector<EventQueues::Key> EventQueues::pending(int env) const {
  std::vector<Key> keys(tree(env) + num_leaves_, tree(env) + 2 * num_leaves_);
  std::erase(keys, kNoEvent);
  std::sort(keys.begin(), keys.end());
  return keys;
}

void EventQueues::rebase(int env, Time now) {
  const Key* leaves = tree(env) + num_leaves_;
  const auto end = std::remove_copy(leaves, leaves + num_leaves_, sorted_.begin(), kNoEvent);
  std::sort(sorted_.begin(), end);

  const ExecutorId expired = expired_;
  const Time old_base = base_[env];
  reset(env);
  base_[env] = now;
  for (auto key = sorted_.begin(); key != end; ++key) {
    const Time time = old_base + static_cast<Time>(*key >> 32);
    schedule(env, executor(*key), now, static_cast<Duration>(time - now));
  }
  expired_ = expired;
}

}  // namespace dagpool
