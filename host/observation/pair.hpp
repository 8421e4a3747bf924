// What a packed observation holds of classes. With those, a decision picks a Pair.
#pragma once

#include "host/support/types.hpp"

namespace dagpool {

// What the features and the rules weigh a pair by. Times and work are in ms, by the estimates, and
// docs/features.md defines them all. It is a row of the array `pair_measures`, so it has only
// floats.
struct PairMeasures {
  // A stage that follows this one.
  struct Ahead {
    float task = 0;
    float backlog = 0;
    float inbound = 0;
    float class_work = 0;
  };
  // All that follow it. A class is scarce as far as it has nearly the most work.
  struct Route {
    float queues = 0;
    float load = 0;
    float scarce_work = 0;
    float scarce_soon = 0;
    float starved_soon = 0;
    float scarce_tail = 0;
  };

  float cap = 0;
  float factor = 0;
  float task = 0;
  float wait = 0;
  // Its stage.
  float fastest = 0;
  float soonest = 0;
  float executors = 0;
  float memory = 0;
  float smaller_classes = 0;
  Ahead next = {};
  Ahead later = {};
  Route route = {};
  // Its class, and all the pairs that name it.
  float class_memory = 0;
  float class_queue = 0;
  float class_work = 0;
  float class_inbound = 0;
  float inbound_path = 0;
  float rivals = 0;
  float rival_path = 0;
  float rival_end = 0;
  // Its job.
  float job_fit = 0;
  float job_span = 0;
  // The cluster.
  float unit = 0;
  float most_work = 0;
  float most_path = 0;
  // What a signal is multiplied by on its class, against the mean over all executors.
  float draw = 0;
};
inline constexpr int kPairMeasures = sizeof(PairMeasures) / sizeof(float);

struct Pair {
  int32_t job;        // its position in the observation
  int32_t slot;       // among the observation's stages
  int32_t stage_idx;  // among the schedulable ones
  ClassId of_class;
  PairMeasures measures;

  [[nodiscard]] DAGPOOL_SHARED int32_t cap() const { return static_cast<int32_t>(measures.cap); }
};

// What only schedulers outside the engine ask about a class.
struct ClassFacts {
  ExecutorId first;
  int32_t size;
  int32_t committable;
  float wait;
  float queue;
  float work;

  // The most that an action may name. In dispatching, a task may queue for a class that is busy.
  [[nodiscard]] DAGPOOL_SHARED int32_t most_executors() const { return greater(committable, 1); }
};

}  // namespace dagpool
