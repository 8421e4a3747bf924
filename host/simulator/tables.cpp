#include "host/simulator/tables.hpp"

#include <bit>

#include "host/errors.hpp"

namespace dagpool {
namespace {

template <class... Fields>
void resize_all(size_t num_rows, Fields&... fields) {
  require_range(num_rows, size_t{0}, size_t{INT32_MAX}, "the number of rows in a batch");
  (fields.resize(num_rows), ...);
}

// Runs come in powers of two, so that jobs of different sizes can reuse each other's.
size_t size_class(int32_t count) {
  return std::bit_width(static_cast<uint32_t>(count - 1));
}

}  // namespace

EnvTable::EnvTable(size_t num_envs) {
  resize_all(num_envs, status, now, source, active, finished, num_stages, num_rows, num_edges,
             num_completed, num_busy, busy_balance, job_time);
}

ExecutorTable::ExecutorTable(size_t num_rows) {
  resize_all(num_rows, pool, destination, cold, next_idle, previous_idle);
}

JobRow JobTable::acquire() {
  if (free_.empty()) {
    resize_all(id.size() + 1, id, dag, arrival, first_stage, pool, supply, attached, inbound, open,
               undrained, unfinished);
    free_.reserve(id.capacity());
    return static_cast<JobRow>(id.size() - 1);
  }
  const JobRow job = free_.back();
  free_.pop_back();
  return job;
}

StageRow StageTable::acquire(int32_t count, JobRow owner) {
  auto& runs = free_.at(size_class(count));
  auto first = static_cast<StageRow>(job.size());
  if (runs.empty()) {
    resize(job.size() + (size_t{1} << size_class(count)));
  } else {
    first = runs.back();
    runs.pop_back();
  }
  for (PoolRow pool = first; pool < first + count; ++pool) clear_pool(pool, owner);
  return first;
}

void StageTable::release(StageRow first, int32_t count) {
  free_.at(size_class(count)).push_back(first);
}

void StageTable::clear_pool(PoolRow pool, JobRow owner) {
  job[pool] = owner;
  size[pool] = 0;
  committed[pool] = 0;
  first_idle[pool] = kNone;
  first_commitment[pool] = kNone;
}

void StageTable::resize(size_t num_rows) {
  resize_all(num_rows, job, size, committed, first_idle, first_commitment, last_commitment, shape,
             remaining, running, inbound, unfinished_parents, blockers, latest, last_draw_counter,
             drawn, drawn_down_to, drawn_for);
}

CommitmentRow CommitmentTable::acquire(StageRow to, int32_t num_executors) {
  if (free_ == kNone) {
    resize_all(count.size() + 1, destination, count, next);
    release(static_cast<CommitmentRow>(count.size() - 1));
  }
  const CommitmentRow commitment = free_;
  free_ = next[commitment];
  destination[commitment] = to;
  count[commitment] = num_executors;
  next[commitment] = kNone;
  return commitment;
}

void CommitmentTable::release(CommitmentRow commitment) {
  next[commitment] = free_;
  free_ = commitment;
}

}  // namespace dagpool
