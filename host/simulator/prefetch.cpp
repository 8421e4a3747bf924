// Hints to the cache. Nothing here changes a result.
#include <algorithm>

#include "host/simulator/simulator.hpp"

namespace dagpool {
namespace {

// Past these sizes an environment has work enough to hide its misses, or is too big for the cache.
constexpr size_t kMostBytes = 1024;
constexpr size_t kMostJobs = 16;
constexpr int32_t kMostStages = 32;  // of a job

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

// Calls visit(row, its number in the workload) for the job's first stages that have one of `flags`.
template <class Visit>
void Simulator::for_first_stages(const Job& job, uint32_t flags, const Visit& visit) const {
  const int32_t count = std::min(job.pool - job.first_shown, kMostStages);
  for (int32_t at = 0; at < count; ++at) {
    if ((stages_.packed[job.first_shown + at].bits & flags) == 0) continue;
    visit(job.first_shown + at, job.first_shown_shape + at);
  }
}

void Simulator::prefetch_state(int index) const {
  const Env& env = envs_[index];
  prefetch(&arrivals_[index]);
  prefetch(&events_.state(index));
  prefetch_rows(events_.memory(index).data(), events_.memory(index).size());
  prefetch_rows(env.executors, config_.num_executors);
  prefetch(&stages_[env.common_pool()]);
  for (const JobRow row : first_few(env.active)) {
    const Job& job = jobs_[row];
    const RungChoice choice = durations_.choices[job.attached];
    prefetch(&stages_[job.pool]);
    const auto prefetch_stage = [&](StageRow stage, int32_t shape) {
      prefetch(&stages_[stage]);
      if (remaining(stage) == 0) return;
      prefetch(&stages_[stage].drawn);
      prefetch(&dags_.stages[shape]);
      prefetch(&durations_.lists_of(shape)[choice.rung(0)]);
      prefetch(&durations_.lists_of(shape)[choice.upper].rest);
    };
    for_first_stages(job, PackedStage::kRunnable | PackedStage::kSchedulable, prefetch_stage);
  }
}

// The lists that its running stages draw from, if their jobs keep their executors.
void Simulator::prefetch_durations(int index) const {
  for (const JobRow row : first_few(envs_[index].active)) {
    const RungChoice choice = durations_.choices[jobs_[row].attached];
    for_first_stages(jobs_[row], PackedStage::kRunnable, [&](StageRow stage, int32_t shape) {
      if (remaining(stage) == 0 || stages_[stage].running == 0) return;
      for (int32_t rung = choice.rung(0); rung <= choice.upper; ++rung) {
        const DurationList list = durations_.lists_of(shape)[rung].rest;
        prefetch_rows(durations_.durations + list.offset, list.length);
      }
    });
  }
}

}  // namespace dagpool
