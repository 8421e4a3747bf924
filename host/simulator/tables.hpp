// The state of a batch of environments, in structure-of-arrays form: each field is one array over
// all environments. Jobs, stages and commitments come and go, so their tables hand out rows and
// reuse them; once a table has grown to its load, nothing is allocated.
#pragma once

#include <array>
#include <vector>

#include "host/simulator/durations.hpp"

namespace dagpool {

using JobRow = int32_t;
using CommitmentRow = int32_t;
using ExecutorRow = int32_t;  // env * num_executors + ExecutorId
// Every stage has a pool, so pools and stages share one table. A job takes a run of rows: its
// stages in order, then the job's own pool. Row `env` is that environment's common pool.
using PoolRow = int32_t;
using StageRow = PoolRow;

enum class Status : uint8_t {
  kNotStarted,
  kRunning,
  kTerminated,  // every job finished
  kTruncated,   // the time limit passed
  kStalled,     // no event is left, but a job is unfinished
};

struct EnvTable {
  explicit EnvTable(size_t num_envs);

  std::vector<Status> status;
  std::vector<Time> now;
  std::vector<PoolRow> source;
  std::vector<std::vector<JobRow>> active;    // in order of arrival
  std::vector<std::vector<JobRow>> finished;  // until nothing refers to them any more
  std::vector<int32_t> num_stages;            // of the active jobs
  std::vector<int32_t> num_rows;              // those of them that are unfinished
  std::vector<int32_t> num_edges;             // between those
  std::vector<int32_t> num_completed;
  std::vector<int32_t> num_busy;
  std::vector<double>
      busy_balance;              // the times at which executors fell idle, less those of starting
  std::vector<double> job_time;  // ms that jobs have spent in the system, summed
};

struct ExecutorTable {
  explicit ExecutorTable(size_t num_rows);

  std::vector<PoolRow> pool;          // kNone in transit
  std::vector<StageRow> destination;  // while in transit
  std::vector<uint8_t> cold;
  // A pool's idle executors form a doubly linked list.
  std::vector<ExecutorRow> next_idle;
  std::vector<ExecutorRow> previous_idle;
};

struct JobTable {
  JobRow acquire();
  void release(JobRow job) { free_.push_back(job); }

  std::vector<int32_t> id;  // its number in the episode
  std::vector<TemplateId> dag;
  std::vector<Time> arrival;
  std::vector<StageRow> first_stage;
  std::vector<PoolRow> pool;  // one past its last stage
  std::vector<int32_t> supply;
  std::vector<int32_t> attached;    // executors in the job's pool or in one of its stages'
  std::vector<int32_t> inbound;     // the sum of its stages' `inbound`
  std::vector<int32_t> open;        // stages with no blocker
  std::vector<int32_t> undrained;   // stages with remaining > 0
  std::vector<int32_t> unfinished;  // stages

 private:
  std::vector<JobRow> free_;
};

struct StageTable {
  explicit StageTable(size_t num_envs) { resize(num_envs); }

  // A run of `count` rows, all empty pools that belong to `owner`.
  StageRow acquire(int32_t count, JobRow owner);
  void release(StageRow first, int32_t count);
  void clear_pool(PoolRow pool, JobRow owner);

  // As a pool.
  std::vector<JobRow> job;         // kNone for a common pool
  std::vector<int32_t> size;       // executors in it
  std::vector<int32_t> committed;  // the sum of the commitments from it
  std::vector<ExecutorRow> first_idle;
  std::vector<CommitmentRow> first_commitment;
  std::vector<CommitmentRow> last_commitment;

  // As a stage.
  std::vector<int32_t> shape;  // its number in the workload
  std::vector<int32_t> remaining;
  std::vector<int32_t> running;
  std::vector<int32_t> inbound;  // executors in transit to it, plus commitments to it
  std::vector<int32_t> unfinished_parents;
  // Reasons not to be schedulable, its job's supply aside: one for having no demand, one for each
  // parent with demand, and one for having been picked in this round.
  std::vector<int32_t> blockers;
  std::vector<float> latest;
  std::vector<uint64_t> last_draw_counter;
  // The durations for leaving `remaining` - 1 down to `drawn_down_to` tasks, which hold while the
  // job has `drawn_for` executors attached.
  std::vector<DrawnAhead> drawn;
  std::vector<int32_t> drawn_down_to;
  std::vector<int32_t> drawn_for;

 private:
  void resize(size_t num_rows);

  std::array<std::vector<StageRow>, 32> free_;  // runs of 2^i rows
};

struct CommitmentTable {
  static constexpr StageRow kRelease = kNone;

  CommitmentRow acquire(StageRow to, int32_t num_executors);
  void release(CommitmentRow commitment);

  std::vector<StageRow> destination;
  std::vector<int32_t> count;
  std::vector<CommitmentRow> next;  // from the same pool, or in the free list

 private:
  CommitmentRow free_ = kNone;
};

}  // namespace dagpool
