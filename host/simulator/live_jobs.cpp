#include "host/simulator/live_jobs.hpp"

namespace dagpool {
namespace {

// Up to this many jobs, looking at all of them is quicker than parking some.
constexpr int32_t kShortQueue = 16;

}  // namespace

// Parks those that have lost their executors since the last time.
std::span<const JobRow> LiveJobs::attended() {
  if (!index_.parks) {
    if (size() <= kShortQueue) return env_.active;
    index_.parks = true;
    index_.attended = env_.active;
  }
  std::erase_if(index_.attended, [&](JobRow row) {
    Job& job = simulator_.jobs_[row];
    if (job.attached > 0 || job.inbound > 0 || job.supply != 0) return false;
    // A job of no work may have a cap of 0, and then could not stand for those behind it.
    const JobIndex::Parked entry = simulator_.parked_entry(row);
    if (entry.work_left == 0) return false;
    index_.parked.insert(entry);
    return job.parked = true;
  });
  return index_.attended;
}

JobView Simulator::view_of(JobRow row, JobRow exempt) {
  Job& job = jobs_[row];
  if (job.open > 0) job.first_open = open_stage(row, 0);
  return {.order = job.id,
          .supply = job.supply,
          .dag = job.dag,
          .is_source = row == exempt,
          .stages = &stages_.packed[job.first_shown],
          .num_stages = job.pool - job.first_shown,
          .first_shape = job.first_shown_shape,
          .num_schedulable = num_schedulable(row, exempt),
          .first_schedulable = &stages_.packed[job.first_open]};
}

JobIndex::Parked Simulator::parked_entry(JobRow job) {
  return {view_of(job, kNone).work_left(config_.workload->work()), jobs_[job].id, job};
}

void Simulator::unpark(const Env& env, JobRow job) {
  JobIndex& index = indices_[env.index];
  index.parked.erase(parked_entry(job));
  index.attended.push_back(job);
  jobs_[job].parked = false;
}

}  // namespace dagpool
