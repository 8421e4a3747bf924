// What the simulator and its innermost loop (host/cluster/simd/run_events.hpp) tell each other.
//
// An executor has at most one event: its task ends, or it arrives. An environment keeps those in
// one of two kinds of queue, as keys whose times count from a base that is moved up now and then.
#pragma once

#include "host/cluster/durations.hpp"
#include "host/cluster/records.hpp"
#include "host/observation/packed.hpp"
#include "host/support/instruction_sets.hpp"

namespace dagpool {

// A sorted list that fits in vector registers, of keys  ms (24 bits) | executor.  Events of one
// time keep the order in which they were put in.
struct SortedKeys {
  using Key = int32_t;
  static constexpr Key kNoEvent = INT32_MAX;
  static constexpr int kTimeShift = 7;
  static constexpr Time kMaxOffset = (1 << 23) - 1;  // of the present from the base, and of a delay
};

// A tournament tree of any size, of keys  ms (32 bits) | order of creation | executor.
struct TreeKeys {
  using Key = uint64_t;
  static constexpr Key kNoEvent = ~Key{0};
  static constexpr int kTimeShift = 32;
  static constexpr Time kMaxOffset = INT32_MAX;
};

struct QueueState {
  Time base;
  uint64_t next_order;  // a tree's, already shifted into its place in a key
};

struct Event {
  Time time;
  ExecutorId executor;  // kNone if there is no event
};

struct NewEvent {
  ExecutorId executor;
  Duration delay;
};

// One environment's queue, and the events to be added to it.
struct QueueView {
  void* keys;
  QueueState* state;
  int32_t capacity;
  int32_t num_new;
  const NewEvent* new_events;  // in order of creation
};

// The tables that launching a stage's next task touches.
struct TaskView {
  Executor* executors;  // of the environment
  Stage* stages;
  PackedStage* packed;
  const Job* jobs;
  const DurationSampler* sampler;
};

// The loop, compiled for one shape of queue.
struct EventLoop {
  // Adds the new events, whose delays count from `now`. Then it handles the events before `horizon`
  // that only launch a stage's next task, and removes and returns the first other one.
  Event (*run)(const QueueView& queue, const TaskView& tasks, Time now, Time horizon);
  // A sorted list's registers and their width; both 0 for the tree.
  int32_t rows;
  int32_t lanes;
};

// All the loops of one instruction set.
struct EventLoops {
  EventLoop sorted[6];  // NOLINT(*-avoid-c-arrays); the smallest first
  EventLoop tree;
};

const EventLoops& event_loops(InstructionSet set = default_instruction_set());

}  // namespace dagpool
