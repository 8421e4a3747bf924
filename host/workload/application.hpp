// What only Spark's rules read of a workload: the driver's delays, pools, and slots over time.
#pragma once

#include <string>
#include <vector>

#include "host/support/types.hpp"

namespace dagpool {

// A run of Workload::durations().
struct DurationList {
  uint32_t offset;
  int32_t length;
};

struct StageTiming {
  Duration delay;  // from the end of its parents to its submission
  // Of the stages that make up its Spark job: the first one's index in the template, how many they
  // are, and which of them it is.
  int32_t first_of_job;
  int32_t size_of_job;
  int32_t rank_in_job;
  DurationList recorded;  // its attempts in the order of their launches; may be empty
  // The slots that one of its tasks takes. The workload counts such a task as so many.
  int32_t width;
  int32_t gang;  // the slots that it takes at once: its width, or all of a barrier stage's
  bool is_broadcast;
  bool awaits;       // a stage of another query
  int32_t spark_id;  // in the log, or kNone
};

// How a stage's tasks spent their recorded time. All but `crowd` are shares of it.
struct Usage {
  double cpu = 0;     // computing, or collecting garbage
  double fetch = 0;   // waiting for shuffle data
  double crowd = 0;   // the tasks that ran on their machine meanwhile, they included
  double warmup = 0;  // what they took longer on new executors

  bool operator==(const Usage&) const = default;
};

// A stage of an earlier template, whose output a stage reads if both queries run at once.
struct Awaited {
  TemplateId dag;
  int32_t index;
};

// A pool of Spark's fair scheduler.
struct Pool {
  std::string name;
  double weight = 1;
  int32_t min_share = 0;
  bool is_fair = false;  // inside; else FIFO
};

struct SlotChange {
  Time time;
  int32_t slots;
  int32_t name = kNone;  // of their class, as Needs numbers it
};

struct Application {
  std::vector<Pool> pools = {};  // in the order of their names
  // In the order of time, from 0. All name a class or none does, and each one's last leaves some.
  std::vector<SlotChange> slots = {};

  [[nodiscard]] int32_t most_slots(int32_t name) const {
    int32_t most = 0;
    for (const SlotChange change : slots)
      most = greater(most, change.name == name ? change.slots : 0);
    return most;
  }
};

}  // namespace dagpool
