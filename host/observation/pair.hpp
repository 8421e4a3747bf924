// What a packed observation holds of classes. With those, a decision picks a Pair.
#pragma once

#include "host/support/types.hpp"

namespace dagpool {

// What the features and the rules weigh a pair by. Times and work are in ms, by the estimates. It
// is a row of the array `pair_measures`, so it has only floats.
//
// A stage's span is the time that its work would take on all the executors that it fits. Its route
// is the next 20 stages on its heaviest path, each on the class that would end it first.
struct PairMeasures {
  // One of the route's first two stages, and its class.
  struct Ahead {
    float task = 0;
    float backlog = 0;  // the queue, plus the time until an executor is free
    float inbound = 0;
    float class_work = 0;
  };
  // A class is scarce as far as it has nearly the most work.
  struct Route {
    float queues = 0;        // the backlogs that would be left as the job gets to each stage
    float load = 0;          // the squared shares of `most_work` that their classes have, in units
    float scarce_work = 0;   // its tasks on scarce classes
    float scarce_soon = 0;   // those of them that the job would reach soon
    float starved_soon = 0;  // a unit for each of those whose class would by then be idle
    float scarce_tail = 0;   // the most work after a task on a scarce class
  };

  float cap = 0;  // the most executors that it can take
  float factor = 0;
  float task = 0;  // on this class
  float wait = 0;  // until it could start
  // Its stage.
  float fastest = 0;          // a task's least duration on any class
  float soonest = 0;          // and its earliest end
  float executors = 0;        // that it fits
  float memory = 0;           // its need, over the largest class's memory
  float smaller_classes = 0;  // that it fits too
  Ahead next = {};
  Ahead later = {};
  Route route = {};
  // Its class, and all the pairs that name it.
  float class_memory = 0;   // over the largest class's
  float class_queue = 0;    // the spans of the runnable stages that fit it
  float class_work = 0;     // and of all that do
  float class_inbound = 0;  // and of those that follow a stage which runs its last tasks
  float inbound_path = 0;   // the heaviest path of those
  float rivals = 0;         // the number of its pairs
  float rival_path = 0;     // their heaviest path
  float rival_end = 0;      // and their earliest end
  // Its job.
  float job_fit = 0;   // the work that fits the class
  float job_span = 0;  // the sum of its stages' spans
  // The cluster.
  float unit = 0;       // the workload's mean task
  float most_work = 0;  // the greatest `class_work`
  float most_path = 0;
  float draw = 0;  // its class's factor on a signal, against the mean over all executors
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
