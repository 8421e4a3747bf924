// Hints to the cache. Nothing here changes a result.
#include <algorithm>

#include "host/simulator/simulator.hpp"

namespace dagpool {
namespace {

// Past these sizes an environment has work enough to hide its misses, or is too big for the cache.
constexpr size_t kMostBytes = 1024;
constexpr size_t kMostJobs = 16;

void prefetch(const void* address) {
  __builtin_prefetch(address, 0, 2);
  asm volatile("");  // or GCC finds that the callers have no effect, and drops them
}

template <class Row>
void prefetch_rows(const Row* rows, size_t count) {
  if (count == 0) return;
  const auto* first = reinterpret_cast<const char*>(rows);
  const size_t bytes = std::min(count * sizeof(Row), kMostBytes);
  for (size_t offset = 0; offset < bytes; offset += 64) prefetch(first + offset);
  prefetch(first + bytes - 1);
}

std::span<const JobRow> first_few(const std::vector<JobRow>& jobs) {
  return {jobs.data(), std::min(jobs.size(), kMostJobs)};
}

}  // namespace

// Each pass needs what the one before has fetched.
void Simulator::prefetch_observations() const {
  for (const Env& env : envs_) prefetch_rows(&env, 1);
  prefetch_rows(commitments_.rows().data(), commitments_.rows().size());
  for (const Env& env : envs_) {
    prefetch(env.active.data());
    prefetch(&stages_[std::max(env.source, 0)]);
  }
  for (const Env& env : envs_) {
    for (const JobRow job : first_few(env.active)) prefetch(&jobs_[job]);
  }
  for (const Env& env : envs_) {
    for (const JobRow job : first_few(env.active)) {
      const StageRow first = jobs_[job].first_shown;
      const StageRow last = jobs_[job].pool - 1;
      for (const StageRow stage : {first, (first + last) / 2, last})
        prefetch(&stages_.packed[stage]);
    }
  }
}

void Simulator::prefetch_step(int index) const {
  const Env& env = envs_[index];
  prefetch(&arrivals_[index]);
  prefetch(&events_.state(index));
  prefetch_rows(events_.memory(index).data(), events_.memory(index).size());
  prefetch_rows(env.executors, config_.num_executors);
  prefetch(&stages_[env.common_pool()]);
  // Finding the stages that the step will touch costs more than their misses do.
  for (const JobRow job : first_few(env.active)) prefetch(&stages_[jobs_[job].pool]);
}

}  // namespace dagpool
