#include "host/rules/decima.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace dagpool {

DecimaRules::DecimaRules(Cluster& cluster)
    : cluster_(cluster),
      jobs_(cluster.jobs),
      stages_(cluster.stages),
      commitments_(cluster.commitments),
      has_classes_(cluster.has_pairs),
      idle_((cluster.config.num_executors + 63) / 64) {
  picked_.reserve(cluster.config.num_executors);
}

void DecimaRules::start(Env& env) {
  while (cluster_.arrivals[env.index].next().time == 0) on_job_arrival(env);
  if (has_classes_) offer_source(env);
}

Status DecimaRules::take(Env& env, Decision decision, StageRow stage) {
  if (has_classes_) {
    if (take_pair(env, decision, stage)) return Status::kRunning;
  } else if (decision.kind == Decision::kAssign) {
    commit(env, env.source, stage, std::min<int32_t>(decision.count, demand(stage)));
    cluster_.change_blockers(env, stage, +1);
    if (cluster_.committable(env) > 0 && cluster_.any_schedulable(env)) return Status::kRunning;
  } else if (decision.kind == Decision::kWaiting) {
    commit(env, env.source, Commitment::kWaiting, decision.count);
    if (cluster_.committable(env) > 0) return Status::kRunning;
  }
  env.status = Status::kNotStarted;  // in case too many jobs arrive below
  end_round(env);
  return cluster_.end_step(env, run_until_round(env));
}

void DecimaRules::end_round(Env& env) {
  Stage& source = stages_[env.source];
  // A source never has commitments from an earlier round, so these are the round's picks. With
  // classes, a pick does not block its stage.
  picked_.clear();
  for (auto at = source.first_commitment; !has_classes_ && at != kNone;
       at = commitments_[at].next) {
    if (commitments_[at].destination >= 0) picked_.push_back(commitments_[at].destination);
  }
  // Releasing from the common pool does nothing.
  if (cluster_.committable(env) > 0 && env.source != env.common_pool()) {
    commit(env, env.source, Commitment::kRelease, cluster_.committable(env));
  }

  // A set of bits sorts the idle executors by id.
  for (ExecutorId at = std::exchange(source.first_idle, kNone); at != kNone;
       at = env.executors[at].next_idle) {
    idle_[at >> 6] |= uint64_t{1} << (at & 63);
  }
  for (size_t word = 0; word < idle_.size(); ++word) {
    for (uint64_t bits = std::exchange(idle_[word], 0); bits != 0; bits &= bits - 1) {
      const auto executor = static_cast<ExecutorId>(64 * word + std::countr_zero(bits));
      if (has_commitment(source, env.executors[executor])) {
        take_commitment(env, executor);
      } else {
        cluster_.rest(env, executor);
      }
    }
  }

  env.source = kNone;
  for (const StageRow stage : picked_) cluster_.change_blockers(env, stage, -1);
}

Status DecimaRules::run_until_round(Env& env) {
  // No job arrives past the time limit, and the step that passes it is the last.
  Time limit = cluster_.arrivals[env.index].time_limit();
  Time wake = env.waiting == Waiting::kYes ? cluster_.signal->wake_time(env) : kNever;
  for (;;) {
    if (env.waiting == Waiting::kOver && offer_common_pool(env)) [[unlikely]]
      return open_round(env);
    const Time arrival_time = cluster_.arrivals[env.index].next().time;
    const Time horizon = lesser(arrival_time, limit);
    const Event event = cluster_.next_event(env, lesser(horizon, wake));
    if (event.executor != kNone) {
      env.now = event.time;
      if (env.executors[event.executor].in_transit()) {
        on_executor_arrival(env, event.executor);
      } else if (!on_task_end(env, event.executor)) {
        continue;
      }
    } else if (wake < horizon) {
      if (!env.active.empty()) env.now = wake;
      wake = kNever;
      env.waiting = Waiting::kOver;
      continue;
    } else if (arrival_time != kNever) {
      env.now = arrival_time;
      on_job_arrival(env);
    } else if (limit != kNever) {
      cluster_.reach_limit(env, std::exchange(limit, kNever));
      continue;
    } else {
      return env.active.empty() ? Status::kTerminated : Status::kStalled;
    }

    if (has_classes_) {
      if (open_round_by_class(env)) return open_round(env);
      continue;
    }
    if (cluster_.committable(env) == 0) continue;
    if (cluster_.any_schedulable(env)) return open_round(env);
    release_idle(env, env.source);
    env.source = kNone;
  }
}

// Returns whether that makes a round.
[[gnu::noinline]] bool DecimaRules::offer_common_pool(Env& env) {
  const PoolRow before = std::exchange(env.source, env.common_pool());
  if (has_classes_) return open_round_by_class(env);
  if (cluster_.committable(env) > 0 && cluster_.any_schedulable(env)) return true;
  env.source = before;
  return false;
}

// The source's executors count only as far as this round has given them a stage.
int32_t DecimaRules::num_engaged(const Env& env) const {
  const std::span executors(env.executors, env.num_executors);
  auto count = env.num_busy + std::ranges::count_if(executors, &Executor::in_transit);
  if (env.source == kNone) return static_cast<int32_t>(count);
  const Stage& source = stages_[env.source];
  if (source.job != kNone && env.source != jobs_[source.job].pool) count -= source.running;
  for (auto at = source.first_commitment; at != kNone; at = commitments_[at].next) {
    count += commitments_[at].destination >= 0 ? commitments_[at].count : 0;
  }
  return static_cast<int32_t>(count);
}

void DecimaRules::on_job_arrival(Env& env) {
  cluster_.admit_job(env);
  if (stages_[env.common_pool()].size > 0) env.source = env.common_pool();
}

void DecimaRules::on_executor_arrival(Env& env, ExecutorId executor) {
  const StageRow stage = env.executors[executor].destination();
  if (cluster_.recording == Recording::kExecutors) [[unlikely]]
    cluster_.mark(env, executor, Mark::kIdle, stage);
  cluster_.enter_pool(env.executors[executor], jobs_[stages_[stage].job].pool);
  dispatch(env, executor, stage);
}

// Returns false for what the event loop usually handles by itself, which never opens a round.
bool DecimaRules::on_task_end(Env& env, ExecutorId executor) {
  const StageRow row = env.executors[executor].pool;
  if (stages_.remaining(row) > 0) {
    launch(env, executor, row, Warmth::kSameStage);
    if (demand(row) == 0) on_demand_flipped(env, row, false);
    return demand(row) <= 0;
  }

  cluster_.note_activity(env, executor, Mark::kIdle, row);
  Stage& stage = stages_[row];
  const Job& job = jobs_[stage.job];
  const bool unlocked = --stage.running == 0 && cluster_.finish_stage(env, row);
  if (job.unfinished == 0) release_idle(env, job.pool);

  if (has_commitment(stage, env.executors[executor])) {
    take_commitment(env, executor);
  } else {
    env.executors[executor].cold = true;
    if (unlocked) {
      release(env, executor);
    } else {
      cluster_.rest(env, executor);
      env.source = row;
    }
  }
  if (unlocked) env.source = job.pool;
  return true;
}

}  // namespace dagpool
