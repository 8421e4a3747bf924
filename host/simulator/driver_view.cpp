// What a policy knows under Spark's rules, where that is less than everything.
#include "host/simulator/simulator.hpp"

namespace dagpool {
namespace {

// A driver cannot know how long a running task will take. It can divide the time that the stage's
// tasks have had by how many there were, with those that still run counting half.
float measured_task(const TaskSetState& times, const Stage& stage, PackedStage packed, Time now,
                    double estimate) {
  const int64_t ended = times.num_tasks - packed.remaining() - stage.running;
  if (ended == 0) return static_cast<float>(estimate);
  const double served = times.served + stage.running * static_cast<double>(now - times.since);
  return static_cast<float>(served / (static_cast<double>(ended) + stage.running / 2.0));
}

}  // namespace

void Driver::measure_tasks(const Simulator& simulator, const Env& env, Observation& observation) {
  const double* estimates = cluster_of(simulator.config_).work.initial_estimates;
  PackedStage* out = observation.stages();
  for (const JobRow row : env.active) {
    const Job& job = simulator.jobs_[row];
    for (StageRow stage = job.first_shown; stage < job.pool; ++stage, ++out) {
      if (out->finished()) continue;
      const Stage& own = simulator.stages_[stage];
      out->latest =
          measured_task(simulator.drivers_.task_sets[stage], own, *out, env.now,
                        estimates[own.shape] * simulator.jobs_.facts[row].estimate_factor);
    }
  }
}

void Driver::show_submitted(const Simulator& simulator, const Env& env, Observation& observation) {
  const Workload& unknown = *simulator.config_.workload->unknown();
  const DriverTables& tables = simulator.drivers_;
  PackedStage* out = observation.stages();
  int32_t position = 0;
  for (const JobRow row : env.active) {
    const Job& job = simulator.jobs_[row];
    const int32_t count = tables.queries[row].num_submitted;
    if (count == 0) continue;
    if (observation.has_facts()) {
      observation.facts()[position] = simulator.jobs_.facts[row];
      observation.facts()[position].estimate_factor = 1;
    }
    observation.jobs()[position++] = {unknown.dags().dags()[0].num_stages - count, job.supply};
    observation.num_schedulable += job.open;
    const PackedStage* end = out + count;
    for (StageRow stage = job.first_shown; out < end; ++stage) {
      if (tables.task_sets[stage].phase != TaskSetState::kSubmitted) continue;
      const PackedStage packed = simulator.stages_.packed[stage];
      if (observation.has_facts()) {
        observation.stage_facts()[out - observation.stages()] = simulator.facts_of(stage);
      }
      *out++ = {packed.bits, measured_task(tables.task_sets[stage], simulator.stages_[stage],
                                           packed, env.now, unknown.initial_estimate(0))};
    }
  }
}

}  // namespace dagpool
