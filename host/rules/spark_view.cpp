// What a policy knows under Spark's rules, where that is less than everything.
#include "host/rules/spark.hpp"

namespace dagpool {

double latest_of(const StageTable& stages, const SparkTables& tables, StageRow stage, Time now,
                 double estimate) {
  const TaskSetState& times = tables.task_sets[stage];
  const int32_t running = stages[stage].running;
  return measured_task(times.served + running * static_cast<double>(now - times.since),
                       stages[stage].num_tasks - stages.remaining(stage) - running, running,
                       estimate);
}

Shown SparkRules::shown(const Env& env) const {
  if (cluster_.config.knowledge != Knowledge::kDriver) return env.whole();
  const SparkState& state = tables_.envs[env.index];
  return {state.num_submitting_jobs, state.num_submitted, state.num_submitted, 0};
}

void SparkRules::show(const Env& env, Observation& observation) const {
  if (cluster_.config.knowledge == Knowledge::kDriver) return show_submitted(env, observation);
  cluster_.show_all(env, observation);
  if (cluster_.config.knowledge == Knowledge::kHistory) measure_tasks(env, observation);
}

void SparkRules::measure_tasks(const Env& env, Observation& observation) const {
  const double* estimates = cluster_of(cluster_.config).work.initial_estimates;
  PackedStage* out = observation.stages();
  for (const JobRow row : env.active) {
    const Job& job = cluster_.jobs[row];
    for (StageRow stage = job.first_shown; stage < job.pool; ++stage, ++out) {
      if (out->finished()) continue;
      const double estimate =
          estimates[cluster_.stages[stage].shape] * cluster_.jobs.facts[row].estimate_factor;
      out->latest =
          static_cast<float>(latest_of(cluster_.stages, tables_, stage, env.now, estimate));
    }
  }
}

void SparkRules::show_submitted(const Env& env, Observation& observation) const {
  const Workload& unknown = *cluster_.config.workload->unknown();
  PackedStage* out = observation.stages();
  int32_t position = 0;
  for (const JobRow row : env.active) {
    const Job& job = cluster_.jobs[row];
    const int32_t count = tables_.queries[row].num_submitted;
    if (count == 0) continue;
    if (observation.has_facts()) {
      observation.facts()[position] = cluster_.jobs.facts[row];
      observation.facts()[position].estimate_factor = 1;
    }
    observation.jobs()[position++] = {unknown.dags().dags()[0].num_stages - count, job.supply};
    observation.num_schedulable += job.open;
    const PackedStage* end = out + count;
    for (StageRow stage = job.first_shown; out < end; ++stage) {
      if (tables_.task_sets[stage].phase != TaskSetState::kSubmitted) continue;
      const PackedStage packed = cluster_.stages.packed[stage];
      if (observation.has_facts()) {
        cluster_.show_facts(stage, observation, static_cast<int32_t>(out - observation.stages()));
      }
      *out++ = {packed.bits, static_cast<float>(latest_of(cluster_.stages, tables_, stage, env.now,
                                                          unknown.initial_estimate(0)))};
    }
  }
}

}  // namespace dagpool
