// Jobs from arrival to completion, and which of their stages are schedulable. That is kept up to
// date as demand changes, so that no event has to look through a whole DAG.
#include <algorithm>
#include <cmath>

#include "host/simulator/simulator.hpp"
#include "host/support/errors.hpp"

namespace dagpool {
namespace {

float estimate_factor(const EnvConfig& config, uint64_t seed, int32_t job) {
  if (config.estimate_noise == 0) return 1;
  const double error = normal(draw(stream(seed, Use::kEstimates), job));
  return static_cast<float>(std::exp(config.estimate_noise * error));
}

}  // namespace

void Simulator::add_job(Env& env, int32_t id, TemplateId dag, Time arrival) {
  const DagShape shape = config_.workload->dags().dags()[dag];
  require_range(env.num_stages + shape.num_stages, 0, limits::kStagesInObservation,
                "the number of stages in an environment's active jobs");
  const JobRow job = jobs_.acquire();
  const StageRow first = stages_.acquire(shape.num_stages + 1, job);

  const JobRecord record = record_of(env, id, dag, arrival);
  const float factor = estimate_factor(config_, arrivals_[env.index].seed(), id);
  jobs_.facts[job] = {arrival, record.deadline, record.importance, factor, id};
  jobs_.ideal[job] = record.ideal;
  const double* estimates = config_.workload->work(config_.hide_estimates).initial_estimates;

  const uint64_t job_key = draw(arrivals_[env.index].seed(), id);
  int32_t num_roots = 0;
  int32_t last_root = 0;
  for (int32_t index = 0; index < shape.num_stages; ++index) {
    const int32_t number = shape.first_stage + index;
    const int32_t num_parents = dags_.stages[number].end - dags_.stages[number].parents;
    const int32_t num_tasks = config_.workload->num_tasks(number);
    Stage& stage = stages_[first + index];
    stage.shape = number;
    stage.running = stage.inbound = 0;
    stage.unfinished_parents = stage.blockers = num_parents;
    stage.last_draw_counter = last_draw_counter(draw(job_key, index), num_tasks);
    stage.drawn_down_to = num_tasks;
    const uint32_t flags =
        num_parents == 0 ? PackedStage::kRunnable | PackedStage::kSchedulable : 0;
    stages_.packed[first + index] = {flags | num_tasks,
                                     static_cast<float>(estimates[number] * factor)};
    num_roots += num_parents == 0 ? 1 : 0;
    last_root = num_parents == 0 ? index : last_root;
  }
  jobs_[job] = {.attached = 0,
                .supply = 0,
                .inbound = 0,
                .open = num_roots,
                .undrained = shape.num_stages,
                .unfinished = shape.num_stages,
                .first_stage = first,
                .pool = first + shape.num_stages,
                .first_shown = first,
                .first_shown_shape = shape.first_stage,
                .dag = dag,
                .id = id,
                .first_open = first,
                .last_reached = first + last_root,
                .parked = false};
  env.active.push_back(job);
  indices_[env.index].on_arrival(job);
  env.num_open += num_roots;
  env.num_stages += shape.num_stages;
  env.num_rows += shape.num_stages;
  env.num_edges += config_.workload->dags().num_edges(dag);
}

// All of this follows from the episode, so saved states leave it out.
JobRecord Simulator::record_of(const Env& env, int32_t id, TemplateId dag, Time arrival) const {
  const Terms terms = arrivals_[env.index].terms_of(id, dag, config_);
  JobRecord job{.arrival = arrival,
                .completion = kNever,
                .dag = dag,
                .importance = terms.importance.value_or(1),
                .deadline = kNever,
                .ideal = ideal_duration(*config_.workload, dag, env.num_executors),
                .place = arrivals_[env.index].place_of(id)};
  if (terms.deadline) {
    job.deadline = arrival + *terms.deadline;
  } else if (config_.deadline_factor) {
    const double allowed = std::min<double>(*config_.deadline_factor * job.ideal, limits::kTime);
    job.deadline = arrival + std::llround(allowed);
  }
  return job;
}

// A finished job keeps its rows while executors are still in its pools or bound for its stages.
void Simulator::recycle_finished_jobs(Env& env) {
  std::erase_if(env.finished, [&](JobRow job) {
    if (jobs_[job].attached > 0 || jobs_[job].inbound > 0 || job == source_job(env)) return false;
    recycle_job(job);
    return true;
  });
}

void Simulator::recycle_job(JobRow job) {
  stages_.release(jobs_[job].first_stage, jobs_[job].pool + 1 - jobs_[job].first_stage);
  jobs_.release(job);
}

// Returns whether that unlocked a child.
bool Simulator::finish_stage(Env& env, StageRow stage) {
  bool unlocked = false;
  Job& job = jobs_[stages_[stage].job];
  const StageShape shape = dags_.stages[stages_[stage].shape];
  for (int32_t link = shape.children; link < shape.parents; ++link) {
    const StageRow child = stage + dags_.links[link];
    const bool runnable = --stages_[child].unfinished_parents == 0;
    stages_.packed[child].bits |=
        runnable && !stages_.packed[child].finished() ? PackedStage::kRunnable : 0;
    unlocked |= runnable;
    job.last_reached = std::max(job.last_reached, runnable ? child : stage);
  }
  stages_.packed[stage].bits = PackedStage::kFinished;
  --env.num_rows;
  env.num_edges -= shape.parents - shape.children;

  for (; job.first_shown < job.pool && stages_.packed[job.first_shown].finished();
       ++job.first_shown) {
    ++job.first_shown_shape;
    --env.num_stages;
  }
  if (--job.unfinished == 0) {
    accrue(env);
    deactivate(env, stages_[stage].job);
    env.finished.push_back(stages_[stage].job);
    ++env.num_completed;
    std::vector<JobRecord>& records = histories_[env.index].jobs;
    if (job.id < std::ssize(records)) records[job.id].completion = env.now;
    if (lists_ended_jobs_) {
      const Time arrival = jobs_.facts[stages_[stage].job].arrival;
      ended_jobs_.push_back({env.index, job.id, record_of(env, job.id, job.dag, arrival)});
      ended_jobs_.back().record.completion = env.now;
    }
  }
  return unlocked;
}

void Simulator::deactivate(Env& env, JobRow job) {
  if (is_unwatched_) {
    const int32_t position = drivers_.queries[job].position;
    env.active[position] = env.active.back();
    drivers_.queries[env.active.back()].position = position;
    return env.active.pop_back();
  }
  const auto place = std::ranges::find(env.active, job);
  indices_[env.index].on_completion(job, place - env.active.begin());
  env.active.erase(place);
}

// Demand blocks the stage's children, and the lack of it blocks the stage itself. Blocking comes
// first, so that first_open moves straight to the one open stage of a chain.
void Simulator::on_demand_flipped(Env& env, StageRow stage, bool has_demand) {
  if (!has_demand) change_blockers(env, stage, +1);
  const StageShape shape = dags_.stages[stages_[stage].shape];
  for (int32_t link = shape.children; link < shape.parents; ++link) {
    change_blockers(env, stage + dags_.links[link], has_demand ? +1 : -1);
  }
  if (has_demand) change_blockers(env, stage, -1);
}

void Simulator::change_blockers(Env& env, StageRow stage, int32_t change) {
  Stage& own = stages_[stage];
  const bool was_open = own.blockers == 0;
  own.blockers += change;
  const int32_t opened = static_cast<int>(own.blockers == 0) - static_cast<int>(was_open);
  stages_.packed[stage].bits += opened * PackedStage::kSchedulable;
  Job& job = jobs_[own.job];
  const StageRow others = job.open == 0 ? stage : job.first_open;
  job.first_open = std::min(others, opened > 0 ? stage : others);
  job.last_reached = std::max(job.last_reached, opened > 0 ? stage : 0);
  job.open += opened;
  env.num_open += opened;
}

bool Simulator::any_schedulable(const Env& env) const {
  if (env.num_open == 0) return false;
  const JobRow exempt = source_job(env);
  for (const JobRow job : env.active) {
    if (num_schedulable(env, job, exempt) > 0) return true;
  }
  return false;
}

// kNone if there are not that many.
StageRow Simulator::schedulable_stage(const Env& env, int32_t index) const {
  const JobRow exempt = source_job(env);
  for (const JobRow job : env.active) {
    const int32_t count = num_schedulable(env, job, exempt);
    if (index < count) return open_stage(job, index);
    index -= count;
  }
  return kNone;
}

// Where an executor goes when the stage that it was meant for has no task left; kNone if nowhere.
StageRow Simulator::other_work(const Env& env, JobRow attached) const {
  if (env.num_open == 0) return kNone;
  if (attached != kNone && jobs_[attached].open > 0) return open_stage(attached, 0);
  for (const JobRow job : env.active) {
    if (num_schedulable(env, job, kNone) > 0) return open_stage(job, 0);
  }
  return kNone;
}

StageRow Simulator::open_stage(JobRow job, int32_t index) const {
  StageRow stage = std::max(jobs_[job].first_shown, jobs_[job].first_open);
  while ((index -= stages_.packed[stage].schedulable() ? 1 : 0) >= 0) ++stage;
  return stage;
}

// The ms that one executor would need for the unlaunched tasks, going by the initial estimates.
double Simulator::work_left(const Env& env) const {
  double work = 0;
  for (const JobRow job : env.active) {
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      work += remaining(stage) * config_.workload->initial_estimate(stages_[stage].shape);
    }
  }
  return work;
}

}  // namespace dagpool
