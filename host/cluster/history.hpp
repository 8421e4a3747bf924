// What a simulator can record about an episode, for metrics and pictures.
#pragma once

#include <vector>

#include "host/support/types.hpp"

namespace dagpool {

// Each includes those before it.
enum class Recording : uint8_t { kNothing, kJobs, kExecutors };

// From `time` until its next mark, the executor does this. Tasks of one stage that follow each
// other make one mark, so the innermost loop records nothing.
struct Mark {
  enum Activity : uint8_t { kIdle, kMoving, kBusy };

  Time time;
  int64_t executor;
  int64_t activity;
  int64_t job;
  int64_t stage;  // its index in the job
};

// A job that a step has completed.
struct EndedJob {
  int64_t env;
  int64_t id;
  JobRecord record;
};

// From `time` on, dynamic allocation pays for so many slots.
struct PaidSlots {
  Time time;
  int64_t slots;
};

struct History {
  std::vector<JobRecord> jobs;  // by number
  std::vector<Mark> marks;      // in order of time
  std::vector<PaidSlots> paid;  // for replays alone, so it is not saved
};

}  // namespace dagpool
