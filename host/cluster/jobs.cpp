// Jobs from arrival to completion, and which of their stages are schedulable. That is kept up to
// date as demand changes, so that no event has to look through a whole DAG.
#include <algorithm>
#include <cmath>

#include "host/cluster/cluster.hpp"
#include "host/support/errors.hpp"

namespace dagpool {
namespace {

float estimate_factor(const EnvConfig& config, uint64_t seed, int32_t job) {
  if (config.estimate_noise == 0) return 1;
  const double error = normal(draw(stream(seed, Use::kEstimates), job));
  return static_cast<float>(std::exp(config.estimate_noise * error));
}

}  // namespace

void Cluster::admit_job(Env& env) {
  costs.accrue(env);
  // A finished job keeps its rows while executors are still in its pools or bound for its stages.
  std::erase_if(env.finished, [&](JobRow job) {
    if (jobs[job].attached > 0 || jobs[job].inbound > 0 || job == source_job(env)) return false;
    recycle_job(job);
    return true;
  });
  Arrivals& own = arrivals[env.index];
  add_job(env, own.num_arrived(), own.next().dag, env.now);
  costs.note_arrival(env);
  if (recording != Recording::kNothing) {
    histories[env.index].jobs.push_back(record_of(env, own.num_arrived(), own.next().dag, env.now));
  }
  own.advance(config);
}

void Cluster::add_job(Env& env, int32_t id, TemplateId dag, Time arrival) {
  const DagShape shape = config.workload->dags().dags()[dag];
  require_range(env.num_stages + shape.num_stages, 0, limits::kStagesInObservation,
                "the number of stages in an environment's active jobs");
  const JobRow job = jobs.acquire();
  const StageRow first = stages.acquire(shape.num_stages + 1, job);

  const JobRecord record = record_of(env, id, dag, arrival);
  const float factor = estimate_factor(config, arrivals[env.index].seed_of(id), id);
  jobs.facts[job] = {arrival, record.deadline, record.importance, factor, id};
  jobs.ideal[job] = record.ideal;

  const uint64_t job_key = draw(arrivals[env.index].future(), id);
  int32_t num_roots = 0;
  int32_t last_root = 0;
  for (int32_t index = 0; index < shape.num_stages; ++index) {
    const int32_t number = shape.first_stage + index;
    const int32_t num_parents = dags.stages[number].end - dags.stages[number].parents;
    const int32_t num_tasks = config.workload->num_tasks(number);
    Stage& stage = stages[first + index];
    stage.shape = number;
    stage.num_tasks = num_tasks;
    stage.running = stage.inbound = 0;
    stage.unfinished_parents = stage.blockers = num_parents;
    stage.last_draw_counter = last_draw_counter(draw(job_key, index), num_tasks);
    stage.drawn_down_to = num_tasks;
    const uint32_t flags =
        num_parents == 0 ? PackedStage::kRunnable | PackedStage::kSchedulable : 0;
    stages.packed[first + index] = {flags | num_tasks,
                                    static_cast<float>(estimates_[number] * factor)};
    num_roots += num_parents == 0 ? 1 : 0;
    last_root = num_parents == 0 ? index : last_root;
  }
  jobs[job] = {.attached = 0,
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
               .position = env.num_active(),
               .parked = false};
  env.active.push_back(job);
  indices[env.index].on_arrival(job);
  env.num_open += num_roots;
  env.num_stages += shape.num_stages;
  env.num_rows += shape.num_stages;
  env.num_edges += config.workload->dags().num_edges(dag);
  if (has_pairs) note_needs(env, job);
}

void Cluster::note_needs(const Env& env, JobRow job) {
  stages.memory.resize(stages.rows().capacity());
  const StageRow first = jobs[job].first_stage;
  const uint64_t seed = arrivals[env.index].seed_of(jobs[job].id);
  for (StageRow stage = first; stage < jobs[job].pool; ++stage) {
    stages.memory[stage] =
        classes.memory_of(stages[stage].shape, seed, jobs[job].id, stage - first);
    if (stages[stage].unfinished_parents > 0) count_later_work(env, stage, +1);
  }
}

// Each class that the stage fits is busy for as long as all of them together would need for it.
void Cluster::count_later_work(const Env& env, StageRow stage, int64_t sign) {
  const int32_t shape = stages[stage].shape;
  const double work = config.workload->num_tasks(shape) * estimate(stage);
  const double span = work / classes.capacity(shape, stages.memory[stage]);
  const int64_t change = sign * std::llround(std::min(1000 * span, 1e14));
  for_each_fit(stage, [&](ClassId id, double /*factor*/) {
    offers[env.index].classes[id].later_work += change;
  });
}

// All of this follows from the episode, so saved states leave it out.
JobRecord Cluster::record_of(const Env& env, int32_t id, TemplateId dag, Time arrival) const {
  const Terms terms = arrivals[env.index].terms_of(id, dag, config);
  JobRecord job{.arrival = arrival,
                .completion = kNever,
                .dag = dag,
                .importance = terms.importance.value_or(1),
                .deadline = kNever,
                .ideal = ideal_duration(*config.workload, dag, env.num_executors),
                .place = arrivals[env.index].place_of(id)};
  if (has_pairs || classes.scale_durations()) {
    job.ideal = classes.ideal_duration(dag, arrivals[env.index].seed_of(id), id);
  }
  if (terms.deadline) {
    job.deadline = arrival + *terms.deadline;
  } else if (config.deadline_factor) {
    const double allowed = std::min<double>(*config.deadline_factor * job.ideal, limits::kTime);
    job.deadline = arrival + std::llround(allowed);
  }
  return job;
}

void Cluster::recycle_job(JobRow job) {
  stages.release(jobs[job].first_stage, jobs[job].pool + 1 - jobs[job].first_stage);
  jobs.release(job);
}

bool Cluster::finish_stage(Env& env, StageRow stage) {
  bool unlocked = false;
  Job& job = jobs[stages[stage].job];
  const StageShape shape = dags.stages[stages[stage].shape];
  for (int32_t link = shape.children; link < shape.parents; ++link) {
    const StageRow child = stage + dags.links[link];
    const bool runnable = --stages[child].unfinished_parents == 0;
    stages.packed[child].bits |=
        runnable && !stages.packed[child].finished() ? PackedStage::kRunnable : 0;
    unlocked |= runnable;
    if (has_pairs && runnable) count_later_work(env, child, -1);
    job.last_reached = std::max(job.last_reached, runnable ? child : stage);
  }
  stages.packed[stage].bits = PackedStage::kFinished;
  --env.num_rows;
  env.num_edges -= shape.parents - shape.children;

  for (; job.first_shown < job.pool && stages.packed[job.first_shown].finished();
       ++job.first_shown) {
    ++job.first_shown_shape;
    --env.num_stages;
  }
  if (--job.unfinished == 0) {
    costs.accrue(env);
    deactivate(env, stages[stage].job);
    env.finished.push_back(stages[stage].job);
    ++env.num_completed;
    std::vector<JobRecord>& records = histories[env.index].jobs;
    if (job.id < std::ssize(records)) records[job.id].completion = env.now;
    if (lists_ended_jobs) {
      const Time arrival = jobs.facts[stages[stage].job].arrival;
      ended_jobs.push_back({env.index, job.id, record_of(env, job.id, job.dag, arrival)});
      ended_jobs.back().record.completion = env.now;
    }
  }
  return unlocked;
}

void Cluster::deactivate(Env& env, JobRow job) {
  if (is_unwatched) {
    const int32_t position = jobs[job].position;
    env.active[position] = env.active.back();
    jobs[env.active.back()].position = position;
    return env.active.pop_back();
  }
  const auto place = std::ranges::find(env.active, job);
  indices[env.index].on_completion(job, place - env.active.begin());
  env.active.erase(place);
}

void Cluster::change_blockers(Env& env, StageRow stage, int32_t change) {
  Stage& own = stages[stage];
  const bool was_open = own.blockers == 0;
  own.blockers += change;
  const int32_t opened = static_cast<int>(own.blockers == 0) - static_cast<int>(was_open);
  stages.packed[stage].bits += opened * PackedStage::kSchedulable;
  Job& job = jobs[own.job];
  const StageRow others = job.open == 0 ? stage : job.first_open;
  job.first_open = std::min(others, opened > 0 ? stage : others);
  job.last_reached = std::max(job.last_reached, opened > 0 ? stage : 0);
  job.open += opened;
  env.num_open += opened;
}

void Cluster::unpark(const Env& env, JobRow job) {
  JobIndex& index = indices[env.index];
  index.parked.erase({jobs.parked_rank[job], jobs[job].id, job});
  index.attended.push_back(job);
  jobs[job].parked = false;
}

bool Cluster::any_schedulable(const Env& env) const {
  if (env.num_open == 0) return false;
  const JobRow exempt = source_job(env);
  for (const JobRow job : env.active) {
    if (num_schedulable(env, job, exempt) > 0) return true;
  }
  return false;
}

StageRow Cluster::schedulable_stage(const Env& env, int32_t index) const {
  const JobRow exempt = source_job(env);
  for (const JobRow job : env.active) {
    const int32_t count = num_schedulable(env, job, exempt);
    if (index < count) return open_stage(job, index);
    index -= count;
  }
  return kNone;
}

StageRow Cluster::open_stage(JobRow job, int32_t index) const {
  StageRow stage = std::max(jobs[job].first_shown, jobs[job].first_open);
  while ((index -= stages.packed[stage].schedulable() ? 1 : 0) >= 0) ++stage;
  return stage;
}

double Cluster::work_left(const Env& env) const {
  double work = 0;
  for (const JobRow job : env.active) {
    for (StageRow stage = jobs[job].first_stage; stage < jobs[job].pool; ++stage) {
      work += stages.remaining(stage) * config.workload->initial_estimate(stages[stage].shape);
    }
  }
  return work * classes.largest_factor();
}

}  // namespace dagpool
