// Hints to the cache. Nothing here changes a result.
#include <algorithm>

#include "host/simulator/simulator.hpp"

namespace dagpool {
namespace {

// Past these sizes an environment has work enough to hide its misses, or is too big for the cache.
constexpr size_t kMostBytes = 1024;
constexpr size_t kMostJobs = 16;
constexpr int32_t kMostStages = 32;

void prefetch(const void* address) {
  __builtin_prefetch(address, 0, 2);
  asm volatile("");  // or GCC finds that the callers have no effect, and drops them
}

void prefetch_bytes(const void* start, size_t bytes) {
  const auto* first = static_cast<const char*>(start);
  bytes = std::min(bytes, kMostBytes);
  for (size_t offset = 0; offset < bytes; offset += 64) prefetch(first + offset);
  prefetch(first + bytes - 1);
}

template <class... Fields>
void prefetch_rows(size_t first, size_t count, const Fields&... fields) {
  if (count > 0) (prefetch_bytes(&fields[first], count * sizeof(fields[0])), ...);
}

// The first and the last, which for most jobs is all of them.
template <class... Fields>
void prefetch_ends(size_t first, size_t last, const Fields&... fields) {
  (prefetch(&fields[first]), ...);
  (prefetch(&fields[last]), ...);
}

std::span<const JobRow> first_few(const std::vector<JobRow>& jobs) {
  return {jobs.data(), std::min(jobs.size(), kMostJobs)};
}

}  // namespace

void Simulator::prefetch_observations() const {
  prefetch_rows(0, arrivals_.size(), envs_.active, envs_.source, envs_.num_stages, envs_.status,
                envs_.now, envs_.job_time, stages_.size, stages_.committed, stages_.job);
  prefetch_rows(0, jobs_.id.size(), jobs_.first_stage, jobs_.pool, jobs_.dag, jobs_.supply,
                jobs_.open, jobs_.attached, jobs_.inbound, jobs_.undrained, jobs_.unfinished);
  prefetch_rows(0, commitments_.count.size(), commitments_.destination, commitments_.count,
                commitments_.next);
  for (const auto& active : envs_.active) prefetch(active.data());
  for (const auto& active : envs_.active) {
    for (const JobRow job : first_few(active)) {
      prefetch_ends(jobs_.first_stage[job], jobs_.pool[job], stages_.remaining, stages_.running,
                    stages_.unfinished_parents, stages_.blockers, stages_.latest, stages_.job,
                    stages_.size, stages_.committed);
    }
  }
}

void Simulator::prefetch_step(int env) const {
  prefetch_rows(env, 1, arrivals_);
  const std::span queue = events_.memory(env);
  prefetch_rows(0, queue.size(), queue);
  prefetch_rows(first_executor(env), config_.num_executors, executors_.pool, executors_.cold,
                executors_.destination, executors_.next_idle, executors_.previous_idle);
  for (const JobRow job : first_few(envs_.active[env])) {
    if (jobs_.attached[job] + jobs_.inbound[job] + jobs_.open[job] == 0) continue;
    prefetch_ends(jobs_.first_stage[job], jobs_.pool[job], stages_.inbound, stages_.shape,
                  stages_.first_idle, stages_.first_commitment, stages_.last_commitment,
                  stages_.last_draw_counter, stages_.drawn_down_to, stages_.drawn_for);
    const StageRow end = std::min(jobs_.pool[job], jobs_.first_stage[job] + kMostStages);
    for (StageRow stage = jobs_.first_stage[job]; stage < end; ++stage) {
      prefetch(&stages_.drawn[stages_.running[stage] > 0 ? stage : 0]);  // spares a branch
    }
  }
}

}  // namespace dagpool
