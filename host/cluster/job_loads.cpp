#include "host/cluster/job_loads.hpp"

#include <algorithm>

namespace dagpool {

StageTimes::StageTimes(const EnvConfig& config) : share_of_executor(1.0 / config.num_executors) {
  const Workload& workload = *config.workload;
  const std::vector<RungChoice> choices = rung_choices(config);
  const DurationSampler sampler(config, choices.data());
  const int32_t usual_rung = choices[(config.num_executors + 3) / 4].upper;
  for (int32_t stage = 0; stage < std::ssize(workload.dags().stages()); ++stage) {
    const DurationList list = sampler.lists_of(stage)[usual_rung].rest;
    double sum = 0;
    for (int32_t at = 0; at < list.length; ++at) sum += sampler.durations[list.offset + at];
    task.push_back(sum / list.length);
  }
  after = workload.dags().heaviest_paths_below([&](int32_t stage) {
    const Duration delay = row_of(config.rules).has_driver ? workload.timings()[stage].delay : 0;
    return delay + span(stage, workload.num_tasks(stage));
  });
}

std::span<JobLoad> JobLoads::of(const Cluster& cluster, int index, const StageTimes& times,
                                Time now) {
  const Env& env = cluster.envs[index];
  by_row_.resize(cluster.jobs.rows().size());
  for (const JobRow row : env.active) {
    const Job& job = cluster.jobs[row];
    JobLoad load{0, 0, job.unfinished, 0};
    int32_t shape = job.first_shown_shape;
    for (StageRow stage = job.first_shown; stage < job.pool; ++stage, ++shape) {
      const int32_t remaining = cluster.stages.remaining(stage);
      if (remaining == 0) continue;
      load.work += remaining * times.task[shape];
      load.path = std::max(load.path, times.span(shape, remaining) + times.after[shape]);
    }
    by_row_[row] = load;
  }
  cluster.events.for_each_unordered(index, [&](Event event) {
    const Executor executor = env.executors[event.executor];
    const Stage& stage =
        cluster.stages[executor.in_transit() ? executor.destination() : executor.pool];
    const auto left = static_cast<double>(event.time - now);
    JobLoad& load = by_row_[stage.job];
    load.work += left;
    ++load.executors;
    if (!executor.in_transit()) load.path = std::max(load.path, left + times.after[stage.shape]);
  });
  active_.clear();
  for (const JobRow row : env.active) active_.push_back(by_row_[row]);
  return active_;
}

}  // namespace dagpool
