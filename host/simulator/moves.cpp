// What executors do: take commitments, move between pools and launch tasks. An executor is attached
// to the job that its pool belongs to, so attachment needs no field of its own. One that is being
// moved is idle but in no pool's list of idle executors, until it comes to rest().
#include <utility>

#include "host/simulator/simulator.hpp"

namespace dagpool {

void Simulator::commit(Env& env, PoolRow from, StageRow to, int32_t count) {
  const CommitmentRow commitment = commitments_.acquire(to, count);
  Stage& pool = stages_[from];
  if (pool.first_commitment == kNone) {
    pool.first_commitment = commitment;
  } else {
    commitments_[pool.last_commitment].next = commitment;
  }
  pool.last_commitment = commitment;
  pool.committed += count;

  if (to == Commitment::kRelease) return;
  change_inbound(env, to, count);
  if (stages_[to].job != pool.job) jobs_[stages_[to].job].supply += count;
}

// The executor takes the earliest commitment of its pool.
void Simulator::take_commitment(Env& env, ExecutorId executor) {
  Stage& pool = stages_[env.executors[executor].pool];
  Commitment& earliest = commitments_[pool.first_commitment];
  const StageRow to = earliest.destination;
  --pool.committed;
  if (--earliest.count == 0) {
    commitments_.release(std::exchange(pool.first_commitment, earliest.next));
  }

  if (to == Commitment::kRelease) return release(env, executor);
  if (stages_[to].job != pool.job) --jobs_[stages_[to].job].supply;
  dispatch(env, executor, to);
}

// The executor still counts as inbound to the stage, so that sending it on or launching a task
// leaves the stage's demand as it is.
void Simulator::dispatch(Env& env, ExecutorId executor, StageRow stage) {
  Executor& own = env.executors[executor];
  const JobRow attached = stages_[own.pool].job;
  if (remaining(stage) == 0) {
    change_inbound(env, stage, -1);
    stage = other_work(env, attached);
    if (stage == kNone) return release(env, executor);
    change_inbound(env, stage, +1);
  }
  if (stages_[stage].job != attached) return send(env, executor, stage);

  --stages_[own.pool].size;  // it stays attached
  if (stages_[stage].unfinished_parents == 0) return start_on(env, executor, stage);
  change_inbound(env, stage, -1);
  own.cold = true;
  own.pool = jobs_[attached].pool;
  ++stages_[own.pool].size;
  rest(env, executor);
}

void Simulator::send(Env& env, ExecutorId executor, StageRow stage) {
  Executor& own = env.executors[executor];
  const JobRow from = stages_[own.pool].job;
  if (from != kNone) --jobs_[from].supply;
  ++jobs_[stages_[stage].job].supply;

  leave_pool(own);
  own.cold = true;
  own.set_off_for(stage);
  note_activity(env, executor, Mark::kMoving, stage);
  events_.schedule(executor, config_.moving_delay);
}

void Simulator::start_on(Env& env, ExecutorId executor, StageRow stage) {
  Executor& own = env.executors[executor];
  Stage& target = stages_[stage];
  own.pool = stage;
  ++target.size;
  ++target.running;
  --target.inbound;
  --jobs_[target.job].inbound;
  note_activity(env, executor, Mark::kBusy, stage);
  // It cannot remember this stage: an executor leaves a stage only when no task remains.
  launch(executor, stage, std::exchange(own.cold, false) ? Warmth::kCold : Warmth::kOtherStage);
}

void Simulator::launch(ExecutorId executor, StageRow stage, Warmth warmth) {
  const Stage& own = stages_[stage];
  Job& job = jobs_[own.job];
  const int32_t left = remaining(stage) - 1;
  const Duration duration =
      durations_.sample(own.shape, job.attached, warmth, task_draw(own.last_draw_counter, left));
  stages_.packed[stage].launch(duration);
  job.undrained -= left == 0 ? 1 : 0;
  events_.schedule(executor, duration);
}

void Simulator::release(Env& env, ExecutorId executor) {
  Executor& own = env.executors[executor];
  if (const JobRow job = stages_[own.pool].job; job != kNone) {
    const bool drained = jobs_[job].undrained == 0;
    own.cold |= drained;
    leave_pool(own);
    enter_pool(own, drained ? env.common_pool() : jobs_[job].pool);
  }
  rest(env, executor);
}

void Simulator::release_idle(Env& env, PoolRow pool) {
  const JobRow job = stages_[pool].job;
  const bool they_stay = job == kNone || (pool == jobs_[job].pool && jobs_[job].undrained > 0);
  if (they_stay) return;
  for (ExecutorId next = std::exchange(stages_[pool].first_idle, kNone); next != kNone;) {
    release(env, std::exchange(next, env.executors[next].next_idle));
  }
}

// The executor is in no pool.
void Simulator::enter_pool(Executor& executor, PoolRow pool) {
  executor.pool = pool;
  ++stages_[pool].size;
  if (stages_[pool].job != kNone) ++jobs_[stages_[pool].job].attached;
}

void Simulator::leave_pool(const Executor& executor) {
  Stage& pool = stages_[executor.pool];
  --pool.size;
  if (pool.job != kNone) --jobs_[pool.job].attached;
}

// The executor joins the idle ones of its pool.
void Simulator::rest(Env& env, ExecutorId executor) {
  Executor& own = env.executors[executor];
  own.next_idle = static_cast<int16_t>(std::exchange(stages_[own.pool].first_idle, executor));
}

}  // namespace dagpool
