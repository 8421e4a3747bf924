// The state of a batch of environments, as a structure of arrays that each run over all of them.
// Fields that one event uses together share an array of cache lines (records.hpp); the one that
// every observation copies is a column of its own. Jobs, stages and commitments come and go, so
// their tables hand out rows and reuse them; once a table has grown to its load, nothing is
// allocated.
#pragma once

#include <array>
#include <bit>
#include <vector>

#include "host/cluster/records.hpp"
#include "host/observation/packed.hpp"
#include "host/support/huge_pages.hpp"

namespace dagpool {

enum class Status : uint8_t {
  kNotStarted,
  kRunning,
  kTerminated,  // every job finished
  kTruncated,   // the time limit passed
  kStalled,     // no event is left, but a job is unfinished
};

// Whether executors are idle because a decision has kept them waiting.
enum class Waiting : uint8_t {
  kNo,
  kYes,
  kOver,  // under Decima's rules: they are to be offered again as soon as a stage is schedulable
};

// The size of an observation.
struct Shown {
  int32_t jobs;
  int32_t stages;
  int32_t rows;
  int32_t edges;
};

struct alignas(64) Env {
  [[nodiscard]] PoolRow common_pool() const { return index; }
  [[nodiscard]] int32_t num_active() const { return static_cast<int32_t>(active.size()); }
  [[nodiscard]] Shown whole() const { return {num_active(), num_stages, num_rows, num_edges}; }
  // The ms that executors have spent on tasks so far.
  [[nodiscard]] double busy_time() const {
    return busy_balance + num_busy * static_cast<double>(now);
  }

  int32_t index = 0;
  Status status = Status::kNotStarted;
  Waiting waiting = Waiting::kNo;
  uint16_t num_withheld = 0;  // the slots that wait, under Spark's rules
  PoolRow source = kNone;
  int32_t num_open = 0;  // the sum of its jobs' `open`
  Time now = 0;
  Executor* executors = nullptr;  // its part of the batch's
  std::vector<JobRow> active;     // in order of arrival, unless Unwatched
  int32_t num_stages = 0;         // in its observation
  int32_t num_rows = 0;           // unfinished stages
  int32_t num_edges = 0;          // between those
  int32_t num_completed = 0;
  int32_t num_busy = 0;
  int32_t num_executors = 0;     // in this episode
  double busy_balance = 0;       // the times at which executors fell idle, less those of starting
  double job_time = 0;           // ms that jobs have spent in the system, summed
  double cost = 0;               // so far, if the objective is not the duration
  std::vector<JobRow> finished;  // until nothing refers to them any more
};

// A schedulable stage, with a class that a decision may give it.
struct OfferedPair {
  StageRow stage;
  int32_t stage_idx;  // among the stages that would be schedulable but for their classes
  ClassId of_class;
  int32_t cap;  // the most executors that it can get
  float factor;
  float wait;  // ms until its task would start
};

struct ClassState {
  int32_t committable = 0;
  float wait = 0;  // ms until one of its executors is free, in dispatching
  // Its part of the stages that are not yet runnable. Whole µs add up alike in any order.
  int64_t later_work = 0;
};

// What an environment's next decision chooses from, where that names a class.
struct Offer {
  std::vector<OfferedPair> pairs;  // by stage, and then by class
  std::vector<ClassState> classes;
};

template <class Record>
class Table {
 public:
  Record& operator[](int32_t row) { return rows_[row]; }
  const Record& operator[](int32_t row) const { return rows_[row]; }
  Record* data() { return rows_.data(); }
  [[nodiscard]] const std::pmr::vector<Record>& rows() const { return rows_; }
  void reserve(size_t count) { rows_.reserve(std::bit_ceil(count)); }  // as HugePages rounds it

 protected:
  // Returns the first of the new rows.
  int32_t append(size_t count);

 private:
  std::pmr::vector<Record> rows_{HugePages::shared()};
};

class JobTable : public Table<Job> {
 public:
  JobRow acquire();
  void release(JobRow job) { free_.push_back(job); }

  // Columns that the standard setting does not read.
  std::vector<JobFacts> facts;
  std::vector<double> ideal;        // see JobRecord
  std::vector<double> parked_rank;  // see JobIndex

 private:
  std::vector<JobRow> free_;
};

class StageTable : public Table<Stage> {
 public:
  explicit StageTable(size_t num_envs);

  // A run of `count` rows, all empty pools that belong to `owner`.
  StageRow acquire(int32_t count, JobRow owner);
  void release(StageRow first, int32_t count);
  void clear_pool(PoolRow pool, JobRow owner);
  [[nodiscard]] int32_t remaining(StageRow stage) const { return packed[stage].remaining(); }

  // Each stage as observations show it, except that kSchedulable leaves its job's supply aside.
  std::pmr::vector<PackedStage> packed{HugePages::shared()};
  std::vector<float> memory;  // that a task needs; it is kept only where decisions name classes

 private:
  std::array<std::vector<StageRow>, 32> free_;  // runs of 2^i rows
};

class CommitmentTable : public Table<Commitment> {
 public:
  CommitmentRow acquire(StageRow to, int32_t num_executors, ClassId of_class);
  void release(CommitmentRow commitment) {
    (*this)[commitment].next = free_;
    free_ = commitment;
  }

 private:
  CommitmentRow free_ = kNone;
};

}  // namespace dagpool
