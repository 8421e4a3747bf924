// What a policy knows under Spark's rules, where that is less than everything.
#include "host/simulator/simulator.hpp"

namespace dagpool {

double Driver::latest_of(const Simulator& simulator, StageRow stage, Time now, double estimate) {
  const TaskSetState& times = simulator.drivers_.task_sets[stage];
  const int32_t running = simulator.stages_[stage].running;
  return measured_task(times.served + running * static_cast<double>(now - times.since),
                       times.num_tasks - simulator.remaining(stage) - running, running, estimate);
}

void Driver::measure_tasks(const Simulator& simulator, const Env& env, Observation& observation) {
  const double* estimates = cluster_of(simulator.config_).work.initial_estimates;
  PackedStage* out = observation.stages();
  for (const JobRow row : env.active) {
    const Job& job = simulator.jobs_[row];
    for (StageRow stage = job.first_shown; stage < job.pool; ++stage, ++out) {
      if (out->finished()) continue;
      const double estimate =
          estimates[simulator.stages_[stage].shape] * simulator.jobs_.facts[row].estimate_factor;
      out->latest = static_cast<float>(latest_of(simulator, stage, env.now, estimate));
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
      *out++ = {packed.bits, static_cast<float>(latest_of(simulator, stage, env.now,
                                                          unknown.initial_estimate(0)))};
    }
  }
}

}  // namespace dagpool
