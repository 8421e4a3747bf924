#include "host/rules/dispatch.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/cluster/pairs.hpp"

namespace dagpool {

DispatchRules::DispatchRules(Cluster& cluster)
    : cluster_(cluster),
      jobs_(cluster.jobs),
      stages_(cluster.stages),
      plans_(cluster.envs.size() * cluster.config.num_executors),
      prospects_(cluster.classes.size()) {}

void DispatchRules::start(Env& env) {
  std::fill_n(&plan(env, 0), env.num_executors, Plan());
  settle(env);
  open_round(env);
}

Status DispatchRules::take(Env& env, Decision decision, StageRow stage) {
  const Offer& offer = cluster_.offers[env.index];
  const ClassId named = class_of(decision, offer);
  if (decision.kind == Decision::kAssign) {
    const OfferedPair& pair = offer.pairs[decision.stage];
    const Time end = env.now + std::llround(pair.wait + cluster_.estimate(stage) * pair.factor);
    for (int32_t left = std::min<int32_t>(decision.count, pair.cap); left > 0; --left) {
      const ExecutorId executor = next_to_book(env, named);
      book(env, executor, stage);
      plan(env, executor).booked_until = end;
      start_if_due(env, executor);
    }
  } else if (decision.kind == Decision::kWaiting) {
    for (int32_t executor = env.num_executors - 1, left = decision.count; left > 0; --executor) {
      if (is_spare(env, executor) && !std::exchange(plan(env, executor).is_declined, true)) --left;
    }
  } else {
    for (Plan& own :
         std::span(&plan(env, cluster_.classes[named].first), cluster_.classes[named].size)) {
      own.is_declined = true;
    }
  }

  env.status = Status::kNotStarted;  // in case too many jobs arrive below
  return cluster_.end_step(env, open_round(env) ? Status::kRunning : run_until_round(env));
}

Status DispatchRules::run_until_round(Env& env) {
  Time limit = cluster_.arrivals[env.index].time_limit();
  for (;;) {
    Time due = cluster_.arrivals[env.index].next().time;
    if (env.waiting == Waiting::kYes) due = lesser(due, cluster_.signal->wake_time(env));
    const Event event = cluster_.next_event(env, lesser(due, limit));
    if (event.executor != kNone) {
      env.now = event.time;
      end_task(env, event.executor);
    } else if (due < limit) {
      env.now = due;
    } else if (limit != kNever) {
      cluster_.reach_limit(env, std::exchange(limit, kNever));
      continue;
    } else {
      return env.active.empty() ? Status::kTerminated : Status::kStalled;
    }
    settle(env);
    if (open_round(env)) return Status::kRunning;
  }
}

// Handles all that is due now, so that a round sees every executor and stage of that time.
void DispatchRules::settle(Env& env) {
  env.waiting = Waiting::kNo;
  for (Event event{}; (event = cluster_.next_event(env, env.now + 1)).executor != kNone;) {
    end_task(env, event.executor);
  }
  while (cluster_.arrivals[env.index].next().time == env.now) {
    cluster_.admit_job(env);
    adopt(env.active.back());
  }
  for (ExecutorId executor = 0; executor < env.num_executors; ++executor) {
    plan(env, executor).is_declined = false;
    if (plan(env, executor).booked != kNone) start_if_due(env, executor);
  }
}

int32_t DispatchRules::num_engaged(const Env& env) const {
  int32_t count = 0;
  for (ExecutorId id = 0; id < env.num_executors; ++id) count += is_spare(env, id) ? 0 : 1;
  return count;
}

void DispatchRules::adopt(JobRow job) {
  last_end_.resize(stages_.rows().capacity());
  for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
    stages_[stage].inbound = Stage::kNeedsOffer;
    last_end_[stage] = 0;
  }
}

void DispatchRules::book(Env& env, ExecutorId executor, StageRow stage) {
  plan(env, executor).booked = stage;
  ++stages_[stage].committed;
  if (demand(stage) == 0) cluster_.change_blockers(env, stage, +1);
}

void DispatchRules::start_if_due(Env& env, ExecutorId executor) {
  Plan& own = plan(env, executor);
  if (!is_free(env, executor) || stages_[own.booked].unfinished_parents > 0) return;
  const StageRow row = std::exchange(own.booked, kNone);
  Stage& stage = stages_[row];
  Job& job = jobs_[stage.job];
  cluster_.leave_pool(env.executors[executor]);
  cluster_.enter_pool(env.executors[executor], row);
  cluster_.note_activity(env, executor, Mark::kBusy, row);

  const int32_t left = stages_.remaining(row) - 1;
  const bool is_first_wave = stage.num_tasks == left + 1 + stage.running;
  const Duration drawn = cluster_.durations.sample(
      stage.shape, job.attached, is_first_wave ? Warmth::kOtherStage : Warmth::kSameStage,
      task_draw(stage.last_draw_counter, left));
  const Duration duration = cluster_.on_class(env.executors[executor], row, drawn);
  stages_.packed[row].launch(duration);
  cluster_.events.schedule(executor, duration);
  --stage.committed;
  ++stage.running;
  job.supply = job.attached;
  own.busy_until = env.now + duration;
  last_end_[row] = std::max(last_end_[row], own.busy_until);
  if (left == 0) unblock_children(env, row);
}

// A parent blocks its children until it runs its last tasks.
void DispatchRules::unblock_children(Env& env, StageRow stage) {
  const StageShape shape = cluster_.dags.stages[stages_[stage].shape];
  for (int32_t link = shape.children; link < shape.parents; ++link) {
    cluster_.change_blockers(env, stage + cluster_.dags.links[link], -1);
  }
}

void DispatchRules::end_task(Env& env, ExecutorId executor) {
  const StageRow stage = env.executors[executor].pool;
  cluster_.note_activity(env, executor, Mark::kIdle, stage);
  cluster_.leave_pool(env.executors[executor]);
  cluster_.enter_pool(env.executors[executor], env.common_pool());
  --jobs_[stages_[stage].job].supply;
  if (--stages_[stage].running == 0 && stages_.remaining(stage) == 0)
    cluster_.finish_stage(env, stage);
}

}  // namespace dagpool
