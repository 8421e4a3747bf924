// Copies an environment into a packed observation.
#include <algorithm>

#include "host/cluster/cluster.hpp"

namespace dagpool {

void Cluster::show_all(const Env& env, Observation& observation) const {
  const JobRow exempt = source_job(env);
  PackedStage* out = observation.stages();
  for (int32_t position = 0; position < observation.num_jobs; ++position) {
    const JobRow row = env.active[position];
    const Job& job = jobs[row];
    observation.jobs()[position] = {job.first_shown_shape, job.supply};
    observation.source_job = row == exempt ? position : observation.source_job;
    const int32_t schedulable = num_schedulable(env, row, exempt);
    observation.num_schedulable += schedulable;

    const std::span copies(out, job.pool - job.first_shown);
    out = std::copy_n(&stages.packed[job.first_shown], copies.size(), out);
    // A stage can close again, and the mark must not depend on that history: a saved state has
    // none.
    PackedStage* last = &copies[job.last_reached - job.first_shown];
    while (!last->reached()) --last;
    last->bits |= PackedStage::kEndsReach;
    if (schedulable == job.open) continue;
    for (PackedStage& stage : copies) stage.bits &= ~PackedStage::kSchedulable;
  }
  if (!observation.has_facts()) return;
  JobFacts* job_out = observation.facts();
  int32_t slot = 0;
  for (const JobRow job : env.active) {
    *job_out++ = jobs.facts[job];
    for (StageRow stage = jobs[job].first_shown; stage < jobs[job].pool; ++stage) {
      show_facts(stage, observation, slot++);
    }
  }
}

void Cluster::show_facts(StageRow stage, Observation& observation, int32_t slot) const {
  const Stage& own = stages[stage];
  observation.stage_facts()[slot] =
      stages.packed[stage].finished()
          ? StageFacts{}
          : StageFacts{own.running, own.num_tasks - stages.remaining(stage) - own.running};
  if (!has_pairs) return;
  float* needs = observation.needs(slot);
  std::fill_n(needs, classes.size(), 0.0F);
  for_each_fit(stage, [&](ClassId id, double factor) { needs[id] = static_cast<float>(factor); });
  needs[classes.size()] = stages.memory[stage];
}

}  // namespace dagpool
