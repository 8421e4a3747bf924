// The passing of time: the three kinds of event, and what the jobs that wait meanwhile cost.
#include <cmath>

#include "host/simulator/simulator.hpp"

namespace dagpool {

Status Simulator::run_until_round(int env) {
  for (;;) {
    run_continuing_tasks(env);

    const EventQueues::Key first = events_.first(env);
    const Time event_time = events_.time(env, first);
    const Time arrival_time = arrivals_[env].next().time;
    if (event_time < arrival_time) {
      envs_.now[env] = event_time;
      const ExecutorRow executor = first_executor(env) + events_.executor(first);
      events_.begin_handling(events_.executor(first));
      if (executors_.pool[executor] == kNone) {
        on_executor_arrival(env, executor);
      } else {
        on_task_end(env, executor);
      }
      events_.end_handling(env);
    } else if (arrival_time != kNever) {
      envs_.now[env] = arrival_time;
      on_job_arrival(env);
    } else {
      return envs_.active[env].empty() ? Status::kTerminated : Status::kStalled;
    }

    if (committable(env) == 0) continue;
    if (any_schedulable(env)) return Status::kRunning;
    release_idle(env, envs_.source[env]);
    envs_.source[env] = kNone;
  }
}

// Most events end a task whose executor just launches the stage's next one. While that
// leaves the stage some demand, it changes nothing that a scheduler could act on, so this loop
// handles those events alone and stops before the first of any other kind.
void Simulator::run_continuing_tasks(int env) {
  const PoolRow* pool_of = &executors_.pool[first_executor(env)];
  for (EventQueues::Cursor queue(events_, env, arrivals_[env].next().time); queue.has_event();) {
    const StageRow stage = pool_of[queue.executor()];
    if (stage == kNone || demand(stage) <= 1) return;

    const int32_t left = --stages_.remaining[stage];
    if (left < stages_.drawn_down_to[stage] ||
        jobs_.attached[stages_.job[stage]] != stages_.drawn_for[stage]) [[unlikely]] {
      draw_ahead(stage);
    }
    const Duration duration = stages_.drawn[stage].at(left);
    stages_.latest[stage] = static_cast<float>(duration);
    queue.postpone(duration);
  }
}

// For the task that the stage is launching, and some after it.
[[gnu::noinline]] void Simulator::draw_ahead(StageRow stage) {
  const int32_t attached = jobs_.attached[stages_.job[stage]];
  stages_.drawn_for[stage] = attached;
  stages_.drawn_down_to[stage] =
      durations_.sample_ahead(stages_.shape[stage], attached, stages_.last_draw_counter[stage],
                              stages_.remaining[stage], stages_.drawn[stage]);
}

void Simulator::on_job_arrival(int env) {
  accrue(env);
  recycle_finished_jobs(env);
  Arrivals& arrivals = arrivals_[env];
  add_job(env, arrivals.num_arrived(), arrivals.next().dag);
  if (recording_ != Recording::kNothing) {
    histories_[env].jobs.push_back({now(env), kNever, arrivals.next().dag});
  }
  arrivals.advance(config_);
  if (stages_.size[common_pool(env)] > 0) envs_.source[env] = common_pool(env);
}

void Simulator::on_executor_arrival(int env, ExecutorRow executor) {
  const StageRow stage = executors_.destination[executor];
  if (recording_ == Recording::kExecutors) [[unlikely]]
    mark(env, executor, Mark::kIdle, stage);
  change_demand(stage, 0, -1);
  enter_pool(executor, jobs_.pool[stages_.job[stage]]);
  mark_idle(executor);
  dispatch(env, executor, stage);
}

void Simulator::on_task_end(int env, ExecutorRow executor) {
  const StageRow stage = executors_.pool[executor];
  if (stages_.remaining[stage] > 0) return launch(env, executor, stage, Warmth::kSameStage);

  note_activity(env, executor, Mark::kIdle, stage);
  mark_idle(executor);
  const JobRow job = stages_.job[stage];
  const bool unlocked = --stages_.running[stage] == 0 && finish_stage(env, stage);
  if (jobs_.unfinished[job] == 0) release_idle(env, jobs_.pool[job]);

  const bool has_commitment = stages_.committed[stage] > 0;
  if (has_commitment) {
    take_commitment(env, executor);
  } else {
    executors_.cold[executor] = 1;
    if (unlocked) release(env, executor);
  }

  if (unlocked) {
    envs_.source[env] = jobs_.pool[job];
  } else if (!has_commitment) {
    envs_.source[env] = stage;
  }
}

void Simulator::mark(int env, ExecutorRow executor, Mark::Activity activity, StageRow stage) {
  histories_[env].marks.push_back(
      {now(env), executor - first_executor(env), activity, jobs_.id[stages_.job[stage]]});
}

// Charges the active jobs up to the present. Due before their number changes.
void Simulator::accrue(int env) {
  const auto elapsed = static_cast<double>(now(env) - charge_.until);
  charge_.until = now(env);
  envs_.job_time[env] += num_active(env) * elapsed;
  charge(env, elapsed);
}

void Simulator::charge(int env, double milliseconds) {
  if (config_.beta == 0) {
    charge_.cost += num_active(env) * milliseconds;
    return;
  }
  const double decay = -std::expm1(-config_.beta * milliseconds / 1000);
  charge_.cost += num_active(env) * charge_.discount * decay / config_.beta;
  charge_.discount *= 1 - decay;
}

}  // namespace dagpool
