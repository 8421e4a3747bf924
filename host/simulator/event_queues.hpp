// The coming events of a batch of environments, other than job arrivals.
//
// An executor has at most one event (its task ends, or it arrives), so each environment keeps a
// tournament tree with a leaf for each executor. Unlike a heap's, an update's path is known in
// advance: it is a fixed chain of branch-free minima.
#pragma once

#include <algorithm>
#include <vector>

#include "host/types.hpp"

namespace dagpool {

class EventQueues {
 public:
  // A key is  ms since the queue's base time (32 bits) | order of creation | executor,  so that
  // comparing keys orders events as the specification does.
  using Key = uint64_t;
  static constexpr Key kNoEvent = ~Key{0};

  EventQueues(int num_envs, int num_executors);

  void reset(int env);

  [[nodiscard]] Key first(int env) const { return tree(env)[1]; }
  [[nodiscard]] ExecutorId executor(Key key) const {
    return static_cast<ExecutorId>(key & (num_leaves_ - 1));
  }
  [[nodiscard]] Time time(int env, Key key) const {
    return key == kNoEvent ? kNever : base_[env] + static_cast<Time>(key >> 32);
  }

  // Gives the executor an event at now + delay, in place of the one it had. No event of the
  // environment may lie before `now`.
  void schedule(int env, ExecutorId executor, Time now, Duration delay) {
    if (now - base_[env] > INT32_MAX || next_order_[env] > UINT32_MAX) [[unlikely]] {
      rebase(env, now);
    }
    const auto offset = static_cast<Key>(now - base_[env] + delay);
    set_leaf(env, executor, offset << 32 | next_order_[env] | static_cast<Key>(executor));
    next_order_[env] += num_leaves_;
  }

  void cancel(int env, ExecutorId executor) { set_leaf(env, executor, kNoEvent); }

 private:
  [[nodiscard]] const Key* tree(int env) const { return &keys_[size_t{2} * num_leaves_ * env]; }
  Key* tree(int env) { return &keys_[size_t{2} * num_leaves_ * env]; }

  void set_leaf(int env, ExecutorId executor, Key key) {
    Key* nodes = tree(env);
    for (size_t node = num_leaves_ + executor; node > 1; node /= 2) {
      nodes[node] = key;
      key = std::min(key, nodes[node ^ 1]);
    }
    nodes[1] = key;
  }

  // Moves the base up to `now` and renumbers the events, before either field of a key overflows.
  void rebase(int env, Time now);

  uint32_t num_leaves_;          // a power of two
  std::vector<Key> keys_;        // [env, 2 * num_leaves]: the root at 1, then level by level
  std::vector<Time> base_;       // [env]
  std::vector<Key> next_order_;  // [env], already shifted into its place in a key
  std::vector<Key> sorted_;      // [num_leaves], scratch for rebase
};

}  // namespace dagpool
