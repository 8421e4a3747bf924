// The rows of the simulator's tables. Plain data, so that the SIMD event loop can read them too.
#pragma once

#include "host/support/types.hpp"

namespace dagpool {

using JobRow = int32_t;
using CommitmentRow = int32_t;
// Every stage has a pool, so pools and stages share one table. A job takes a run of rows: its
// stages in order, then the job's own pool. Row `env` is that environment's common pool.
using PoolRow = int32_t;
using StageRow = PoolRow;

// What an executor did before it launches a task.
enum class Warmth : uint8_t { kSameStage, kOtherStage, kCold };

// A running task's duration, and what chose the list that it came from. Only a fork reads this, but
// every launch writes it, so it is two plain words.
struct Launch {
  DAGPOOL_SHARED static Launch of(Duration duration, int32_t attached, Warmth warmth) {
    return {duration, attached | static_cast<int32_t>(warmth) << 16};
  }
  [[nodiscard]] int32_t attached() const { return choice & UINT16_MAX; }
  [[nodiscard]] Warmth warmth() const { return static_cast<Warmth>(choice >> 16); }

  Duration duration;
  int32_t choice;
};

struct Executor {
  [[nodiscard]] DAGPOOL_SHARED bool in_transit() const { return pool < 0; }
  [[nodiscard]] DAGPOOL_SHARED StageRow destination() const { return ~pool; }
  DAGPOOL_SHARED void set_off_for(StageRow stage) { pool = ~stage; }

  PoolRow pool;
  int16_t next_idle;  // an ExecutorId: a pool's idle executors form a list
  bool cold;
  uint8_t of_class;
  Launch task;  // while it is busy
};
static_assert(limits::kExecutors - 1 <= INT16_MAX && limits::kClasses <= UINT8_MAX);

struct alignas(64) Job {
  int32_t attached;  // executors in the job's pool or in one of its stages'
  int32_t supply;
  int32_t inbound;     // the sum of its stages' `inbound`
  int32_t open;        // stages with no blocker
  int32_t undrained;   // stages with remaining > 0
  int32_t unfinished;  // stages
  StageRow first_stage;
  PoolRow pool;  // one past its last stage
  // Observations start at its first unfinished stage: the row, and its number in the workload.
  StageRow first_shown;
  int32_t first_shown_shape;
  TemplateId dag;
  int32_t id;             // its number in the episode
  StageRow first_open;    // no stage before it is open
  StageRow last_reached;  // no stage after it has been open or runnable
  int32_t position;       // among the active jobs, while they are Unwatched
  bool parked;            // see JobIndex
};
static_assert(sizeof(Job) == 64);

// The durations of a stage's coming tasks. Drawn one at a time, each would make the event loop wait
// for a hash and a cache miss; drawn together, those overlap.
struct DrawnAhead {
  static constexpr int kCount = 16;

  // For the task whose launch leaves `left` remaining.
  [[nodiscard]] DAGPOOL_SHARED Duration at(int32_t left) const {
    return durations[static_cast<uint32_t>(left) % kCount];
  }

  Duration durations[kCount];  // NOLINT(*-avoid-c-arrays): see instruction_sets.hpp
};

// All of a stage but what an observation shows, which is in a column of its own.
struct alignas(64) Stage {
  // As its `inbound`, this makes the innermost loop leave the ends of its tasks to the rules.
  static constexpr int32_t kNeedsOffer = 1 << 29;

  // As a pool.
  JobRow job;         // kNone for a common pool
  int32_t size;       // executors in it
  int32_t committed;  // the sum of the commitments from it
  ExecutorId first_idle;
  CommitmentRow first_commitment;
  CommitmentRow last_commitment;

  // As a stage.
  int32_t shape;  // its number in the workload
  int32_t num_tasks;
  int32_t running;
  int32_t inbound;  // executors in transit to it, plus commitments to it; see also kNeedsOffer
  int32_t unfinished_parents;
  // Reasons not to be schedulable, its job's supply aside: one for having no demand, one for each
  // parent with demand, and one for having been picked in this round.
  int32_t blockers;

  // `drawn` has the durations for leaving `remaining` - 1 down to `drawn_down_to` tasks. They hold
  // while the job has `drawn_for` executors attached.
  int32_t drawn_down_to;
  int32_t drawn_for;
  uint64_t last_draw_counter;
  DrawnAhead drawn;
};
static_assert(sizeof(Stage) == 128, "a cache line of counts, and one of durations");

struct Commitment {
  // These are the destinations that are no stage.
  static constexpr StageRow kRelease = kNone;
  static constexpr StageRow kWaiting = -2;

  StageRow destination;
  int32_t count;
  CommitmentRow next;  // from the same pool, or in the free list
  ClassId of_class;
};

}  // namespace dagpool
