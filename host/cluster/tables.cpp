#include "host/cluster/tables.hpp"

#include <bit>

#include "host/support/errors.hpp"

namespace dagpool {
namespace {

// Runs come in powers of two, so that jobs of different sizes can reuse each other's.
size_t size_class(int32_t count) {
  return std::bit_width(static_cast<uint32_t>(count - 1));
}

}  // namespace

template <class Record>
int32_t Table<Record>::append(size_t count) {
  const size_t first = rows_.size();
  require_range(first + count, size_t{0}, size_t{INT32_MAX}, "the number of rows in a batch");
  reserve(first + count);
  rows_.resize(first + count);
  return static_cast<int32_t>(first);
}

JobRow JobTable::acquire() {
  if (free_.empty()) {
    const JobRow job = append(1);
    free_.reserve(rows().capacity());
    facts.resize(rows().capacity());
    ideal.resize(rows().capacity());
    parked_rank.resize(rows().capacity());
    return job;
  }
  const JobRow job = free_.back();
  free_.pop_back();
  return job;
}

StageTable::StageTable(size_t num_envs) {
  append(num_envs);
}

StageRow StageTable::acquire(int32_t count, JobRow owner) {
  auto& runs = free_.at(size_class(count));
  if (runs.empty()) {
    runs.push_back(append(size_t{1} << size_class(count)));
    packed.reserve(rows().capacity());
    packed.resize(rows().size());
  }
  const StageRow first = runs.back();
  runs.pop_back();
  for (PoolRow pool = first; pool < first + count; ++pool) clear_pool(pool, owner);
  return first;
}

void StageTable::release(StageRow first, int32_t count) {
  free_.at(size_class(count)).push_back(first);
}

void StageTable::clear_pool(PoolRow pool, JobRow owner) {
  Stage& row = (*this)[pool];
  row.job = owner;
  row.size = row.committed = 0;
  row.first_idle = row.first_commitment = kNone;
}

CommitmentRow CommitmentTable::acquire(StageRow to, int32_t num_executors, ClassId of_class) {
  if (free_ == kNone) release(append(1));
  const CommitmentRow commitment = free_;
  free_ = (*this)[commitment].next;
  (*this)[commitment] = {to, num_executors, kNone, of_class};
  return commitment;
}

}  // namespace dagpool
