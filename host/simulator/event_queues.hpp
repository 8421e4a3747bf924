// The coming events of a batch of environments, other than job arrivals.
//
// An executor has at most one event (its task ends, or it arrives), so each environment keeps a
// tournament tree with a leaf for each executor. Unlike a heap's, an update's path is known in
// advance: it is a fixed chain of branch-free minima.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "host/types.hpp"

namespace dagpool {

class EventQueues {
 public:
  // A key is  ms since the queue's base time (32 bits) | order of creation | executor,  so that
  // comparing keys orders events as the specification does.
  using Key = uint64_t;
  static constexpr Key kNoEvent = ~Key{0};

  // The most by which `now` may pass the base time, so that a delay on top still fits in a key.
  static constexpr Time kMaxOffset = INT32_MAX;

  // One environment's queue with its state in registers, for the innermost loop. It takes events
  // only before a horizon, which also keeps it from overflowing a key.
  class Cursor {
   public:
    Cursor(EventQueues& queues, int env, Time horizon)
        : next_order_home_(queues.next_order_[env]),
          nodes_(queues.tree(env)),
          num_leaves_(queues.num_leaves_),
          end_(static_cast<Key>(std::min(horizon - queues.base_[env], kMaxOffset)) << 32),
          next_order_(next_order_home_),
          first_(nodes_[1]) {}
    ~Cursor() { next_order_home_ = next_order_; }
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;

    [[nodiscard]] bool has_event() const { return first_ < end_ && next_order_ <= UINT32_MAX; }
    [[nodiscard]] size_t executor() const { return first_ & (num_leaves_ - 1); }
    // Replaces the first event by one of the same executor, `delay` later.
    void postpone(Duration delay) {
      const Key without_order = first_ & (~Key{UINT32_MAX} | (num_leaves_ - 1));
      const Key key = (without_order | next_order_) + (static_cast<Key>(delay) << 32);
      first_ = set_leaf(nodes_, num_leaves_ + executor(), key);
      next_order_ += num_leaves_;
    }

   private:
    Key& next_order_home_;
    Key* nodes_;
    size_t num_leaves_;
    Key end_;
    Key next_order_;
    Key first_;
  };

  EventQueues(int num_envs, int num_executors);

  void reset(int env);
  // Its events in order. Scheduling them so in an empty queue gives the same queue.
  [[nodiscard]] std::vector<Key> pending(int env) const;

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
    if (now - base_[env] >= kMaxOffset || next_order_[env] > UINT32_MAX) [[unlikely]] {
      rebase(env, now);
    }
    const auto offset = static_cast<Key>(now - base_[env] + delay);
    set_leaf(tree(env), num_leaves_ + executor,
             offset << 32 | next_order_[env] | static_cast<Key>(executor));
    next_order_[env] += num_leaves_;
    if (executor == expired_) expired_ = kNone;
  }

  // Handling an executor's event mostly gives it another, so its leaf is cleared only afterwards,
  // and only if it got none.
  void begin_handling(ExecutorId executor) { expired_ = executor; }
  void end_handling(int env) {
    if (expired_ != kNone) set_leaf(tree(env), num_leaves_ + expired_, kNoEvent);
  }

  [[nodiscard]] std::span<const Key> memory(int env) const {
    return {tree(env), size_t{2} * num_leaves_};
  }

 private:
  [[nodiscard]] const Key* tree(int env) const { return &keys_[size_t{2} * num_leaves_ * env]; }
  Key* tree(int env) { return &keys_[size_t{2} * num_leaves_ * env]; }

  // Returns the new first event.
  static Key set_leaf(Key* nodes, size_t leaf, Key key) {
    nodes[leaf] = key;
    for (size_t sibling = leaf ^ 1; sibling != 0;) {
      key = std::min(key, nodes[sibling]);
      const size_t parent = sibling / 2;
      nodes[parent] = key;
      sibling = parent ^ 1;
    }
    return key;
  }

  // Moves the base up to `now` and renumbers the events, before either field of a key overflows.
  void rebase(int env, Time now);

  ExecutorId expired_ = kNone;
  uint32_t num_leaves_;          // a power of two
  std::vector<Key> keys_;        // [env, 2 * num_leaves]: the root at 1, then level by level
  std::vector<Time> base_;       // [env]
  std::vector<Key> next_order_;  // [env], already shifted into its place in a key
  std::vector<Key> sorted_;      // [num_leaves], scratch for rebase
};

}  // namespace dagpool
