// The passing of time: the three kinds of event.
#include <utility>

#include "host/simulator/simulator.hpp"

namespace dagpool {

Status Simulator::run_until_round(Env& env) {
  // No job arrives past the time limit, and the step that passes it is the last.
  Time limit = arrivals_[env.index].time_limit();
  for (;;) {
    const Time arrival_time = arrivals_[env.index].next().time;
    const TaskView tasks{env.executors, stages_.data(), stages_.packed.data(), jobs_.data(),
                         &durations_};
    const Event event = events_.next(env.index, tasks, env.now, lesser(arrival_time, limit));
    if (event.executor != kNone) {
      env.now = event.time;
      if (env.executors[event.executor].in_transit()) {
        on_executor_arrival(env, event.executor);
      } else {
        on_task_end(env, event.executor);
      }
    } else if (arrival_time != kNever) {
      env.now = arrival_time;
      on_job_arrival(env);
    } else if (limit != kNever) {
      note_times_at(env, std::exchange(limit, kNever));
      continue;
    } else {
      return env.active.empty() ? Status::kTerminated : Status::kStalled;
    }

    if (committable(env) == 0) continue;
    if (any_schedulable(env)) return Status::kRunning;
    release_idle(env, env.source);
    env.source = kNone;
  }
}

void Simulator::on_job_arrival(Env& env) {
  accrue(env);
  recycle_finished_jobs(env);
  Arrivals& arrivals = arrivals_[env.index];
  add_job(env, arrivals.num_arrived(), arrivals.next().dag, env.now);
  if (recording_ != Recording::kNothing) {
    histories_[env.index].jobs.push_back(
        record_of(env, arrivals.num_arrived(), arrivals.next().dag, env.now));
  }
  arrivals.advance(config_);
  if (stages_[env.common_pool()].size > 0) env.source = env.common_pool();
}

void Simulator::on_executor_arrival(Env& env, ExecutorId executor) {
  const StageRow stage = env.executors[executor].destination();
  if (recording_ == Recording::kExecutors) [[unlikely]]
    mark(env, executor, Mark::kIdle, stage);
  enter_pool(env.executors[executor], jobs_[stages_[stage].job].pool);
  dispatch(env, executor, stage);
}

void Simulator::on_task_end(Env& env, ExecutorId executor) {
  const StageRow row = env.executors[executor].pool;
  if (remaining(row) > 0) {
    launch(executor, row, Warmth::kSameStage);
    if (demand(row) == 0) on_demand_flipped(env, row, false);
    return;
  }

  note_activity(env, executor, Mark::kIdle, row);
  Stage& stage = stages_[row];
  const Job& job = jobs_[stage.job];
  const bool unlocked = --stage.running == 0 && finish_stage(env, row);
  if (job.unfinished == 0) release_idle(env, job.pool);

  if (stage.committed > 0) {
    take_commitment(env, executor);
  } else {
    env.executors[executor].cold = true;
    if (unlocked) {
      release(env, executor);
    } else {
      rest(env, executor);
      env.source = row;
    }
  }
  if (unlocked) env.source = job.pool;
}

void Simulator::mark(const Env& env, ExecutorId executor, Mark::Activity activity, StageRow stage) {
  histories_[env.index].marks.push_back(
      {env.now, executor, activity, jobs_[stages_[stage].job].id});
}

}  // namespace dagpool
