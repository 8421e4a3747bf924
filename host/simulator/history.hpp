// What a simulator can record about an episode, for metrics and pictures.
#pragma once

#include <vector>

#include "host/support/types.hpp"

namespace dagpool {

// Each includes those before it.
enum class Recording : uint8_t { kNothing, kJobs, kExecutors };

struct JobRecord {
  Time arrival;
  Time completion;  // kNever while it is active
  int64_t dag;
};

// From `time` until its next mark, the executor does this. Tasks of one stage that follow each
// other make one mark, so the innermost loop records nothing.
struct Mark {
  enum Activity : uint8_t { kIdle, kMoving, kBusy };

  Time time;
  int64_t executor;
  int64_t activity;
  int64_t job;
};

struct History {
  std::vector<JobRecord> jobs;  // by number
  std::vector<Mark> marks;      // in order of time
};

}  // namespace dagpool
