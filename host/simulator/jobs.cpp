// Jobs from arrival to completion, and which of their stages are schedulable. That is kept up to
// date as demand changes, so that no event has to look through a whole DAG.
#include <algorithm>

#include "host/errors.hpp"
#include "host/simulator/simulator.hpp"

namespace dagpool {

void Simulator::add_job(int env, int32_t id, TemplateId dag) {
  const DagShape shape = dags_.dags[dag];
  require_range(envs_.num_stages[env] + shape.num_stages, 0, limits::kStagesInObservation,
                "the number of stages in an environment's active jobs");
  const JobRow job = jobs_.acquire();
  const StageRow first = stages_.acquire(shape.num_stages + 1, job);
  jobs_.id[job] = id;
  jobs_.dag[job] = dag;
  jobs_.arrival[job] = now(env);
  jobs_.first_stage[job] = first;
  jobs_.pool[job] = first + shape.num_stages;
  jobs_.supply[job] = jobs_.attached[job] = jobs_.inbound[job] = jobs_.open[job] = 0;
  jobs_.undrained[job] = jobs_.unfinished[job] = shape.num_stages;

  const uint64_t job_key = draw(arrivals_[env].seed(), id);
  for (int32_t index = 0; index < shape.num_stages; ++index) {
    const StageRow stage = first + index;
    const int32_t number = shape.first_stage + index;
    const int32_t num_parents = dags_.stages[number].end - dags_.stages[number].parents;
    stages_.shape[stage] = number;
    stages_.remaining[stage] = config_.workload->num_tasks(number);
    stages_.running[stage] = stages_.inbound[stage] = 0;
    stages_.unfinished_parents[stage] = stages_.blockers[stage] = num_parents;
    stages_.latest[stage] = static_cast<float>(config_.workload->initial_estimate(number));
    stages_.last_draw_counter[stage] =
        last_draw_counter(draw(job_key, index), stages_.remaining[stage]);
    stages_.drawn_down_to[stage] = stages_.remaining[stage];
    if (num_parents == 0) ++jobs_.open[job];
  }
  envs_.active[env].push_back(job);
  envs_.num_stages[env] += shape.num_stages;
  envs_.num_rows[env] += shape.num_stages;
  envs_.num_edges[env] += config_.workload->dags().num_edges(dag);
}

// A finished job keeps its rows while executors are still in its pools or bound for its stages.
void Simulator::recycle_finished_jobs(int env) {
  std::erase_if(envs_.finished[env], [&](JobRow job) {
    if (jobs_.attached[job] > 0 || jobs_.inbound[job] > 0 || job == source_job(env)) return false;
    recycle_job(job);
    return true;
  });
}

void Simulator::recycle_job(JobRow job) {
  stages_.release(jobs_.first_stage[job], jobs_.pool[job] + 1 - jobs_.first_stage[job]);
  jobs_.release(job);
}

// Returns whether that unlocked a child.
bool Simulator::finish_stage(int env, StageRow stage) {
  bool unlocked = false;
  const StageShape shape = dags_.stages[stages_.shape[stage]];
  for (int32_t link = shape.children; link < shape.parents; ++link) {
    unlocked |= --stages_.unfinished_parents[stage + dags_.links[link]] == 0;
  }
  --envs_.num_rows[env];
  envs_.num_edges[env] -= shape.parents - shape.children;

  const JobRow job = stages_.job[stage];
  if (--jobs_.unfinished[job] == 0) {
    accrue(env);
    std::erase(envs_.active[env], job);
    envs_.finished[env].push_back(job);
    envs_.num_stages[env] -= jobs_.pool[job] - jobs_.first_stage[job];
    ++envs_.num_completed[env];
    std::vector<JobRecord>& records = histories_[env].jobs;
    if (jobs_.id[job] < std::ssize(records)) records[jobs_.id[job]].completion = now(env);
  }
  return unlocked;
}

// Demand blocks the stage's children, and the lack of it blocks the stage itself.
void Simulator::on_demand_flipped(StageRow stage) {
  const int32_t own_change = demand(stage) > 0 ? -1 : +1;
  change_blockers(stage, own_change);
  const StageShape shape = dags_.stages[stages_.shape[stage]];
  for (int32_t link = shape.children; link < shape.parents; ++link) {
    change_blockers(stage + dags_.links[link], -own_change);
  }
}

void Simulator::change_blockers(StageRow stage, int32_t change) {
  int32_t& blockers = stages_.blockers[stage];
  const bool was_open = blockers == 0;
  blockers += change;
  jobs_.open[stages_.job[stage]] += static_cast<int>(blockers == 0) - static_cast<int>(was_open);
}

bool Simulator::any_schedulable(int env) const {
  const JobRow exempt = source_job(env);
  return std::any_of(envs_.active[env].begin(), envs_.active[env].end(),
                     [&](JobRow job) { return num_schedulable(job, exempt) > 0; });
}

// kNone if there are not that many.
StageRow Simulator::schedulable_stage(int env, int32_t index) const {
  const JobRow exempt = source_job(env);
  for (const JobRow job : envs_.active[env]) {
    const int32_t count = num_schedulable(job, exempt);
    if (index < count) return open_stage(job, index);
    index -= count;
  }
  return kNone;
}

// Where an executor goes when the stage that it was meant for has no task left; kNone if nowhere.
StageRow Simulator::other_work(int env, JobRow attached) const {
  if (attached != kNone && jobs_.open[attached] > 0) return open_stage(attached, 0);
  for (const JobRow job : envs_.active[env]) {
    if (num_schedulable(job, kNone) > 0) return open_stage(job, 0);
  }
  return kNone;
}

StageRow Simulator::open_stage(JobRow job, int32_t index) const {
  StageRow stage = jobs_.first_stage[job];
  while (stages_.blockers[stage] != 0 || index-- > 0) ++stage;
  return stage;
}

// The ms that one executor would need for the unlaunched tasks, going by the initial estimates.
double Simulator::work_left(int env) const {
  double work = 0;
  for (const JobRow job : envs_.active[env]) {
    for (StageRow stage = jobs_.first_stage[job]; stage < jobs_.pool[job]; ++stage) {
      work += stages_.remaining[stage] * config_.workload->initial_estimate(stages_.shape[stage]);
    }
  }
  return work;
}

}  // namespace dagpool
