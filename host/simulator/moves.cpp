// What executors do: take commitments, move between pools and launch tasks. An executor is attached
// to the job that its pool belongs to, so attachment needs no field of its own.
#include "host/simulator/simulator.hpp"

namespace dagpool {

void Simulator::commit(PoolRow from, StageRow to, int32_t count) {
  const CommitmentRow commitment = commitments_.acquire(to, count);
  if (stages_.first_commitment[from] == kNone) {
    stages_.first_commitment[from] = commitment;
  } else {
    commitments_.next[stages_.last_commitment[from]] = commitment;
  }
  stages_.last_commitment[from] = commitment;
  stages_.committed[from] += count;

  if (to == CommitmentTable::kRelease) return;
  change_demand(to, 0, count);
  if (stages_.job[to] != stages_.job[from]) jobs_.supply[stages_.job[to]] += count;
}

// The idle executor takes the earliest commitment of its pool.
void Simulator::take_commitment(int env, ExecutorRow executor) {
  const PoolRow from = executors_.pool[executor];
  const CommitmentRow earliest = stages_.first_commitment[from];
  const StageRow to = commitments_.destination[earliest];
  --stages_.committed[from];
  if (--commitments_.count[earliest] == 0) {
    stages_.first_commitment[from] = commitments_.next[earliest];
    commitments_.release(earliest);
  }

  if (to == CommitmentTable::kRelease) return release(env, executor);
  change_demand(to, 0, -1);
  if (stages_.job[to] != stages_.job[from]) --jobs_.supply[stages_.job[to]];
  dispatch(env, executor, to);
}

void Simulator::dispatch(int env, ExecutorRow executor, StageRow stage) {
  const JobRow attached = stages_.job[executors_.pool[executor]];
  if (stages_.remaining[stage] == 0) stage = other_work(env, attached);
  if (stage == kNone) return release(env, executor);
  if (stages_.job[stage] != attached) return send(env, executor, stage);

  leave_pool(executor);
  if (stages_.unfinished_parents[stage] > 0) {
    executors_.cold[executor] = 1;
    enter_pool(executor, jobs_.pool[attached]);
    mark_idle(executor);
  } else {
    enter_pool(executor, stage);
    ++stages_.running[stage];
    note_activity(env, executor, Mark::kBusy, stage);
    // It cannot remember this stage: an executor leaves a stage only when no task remains.
    launch(env, executor, stage,
           executors_.cold[executor] != 0 ? Warmth::kCold : Warmth::kOtherStage);
  }
}

void Simulator::send(int env, ExecutorRow executor, StageRow stage) {
  const JobRow from = stages_.job[executors_.pool[executor]];
  if (from != kNone) --jobs_.supply[from];
  ++jobs_.supply[stages_.job[stage]];

  leave_pool(executor);
  executors_.cold[executor] = 1;
  executors_.destination[executor] = stage;
  note_activity(env, executor, Mark::kMoving, stage);
  change_demand(stage, 0, +1);
  events_.schedule(env, executor - first_executor(env), now(env), config_.moving_delay);
}

void Simulator::launch(int env, ExecutorRow executor, StageRow stage, Warmth warmth) {
  change_demand(stage, -1, 0);
  if (stages_.remaining[stage] == 0) --jobs_.undrained[stages_.job[stage]];
  executors_.cold[executor] = 0;
  const Duration duration =
      durations_.sample(stages_.shape[stage], jobs_.attached[stages_.job[stage]], warmth,
                        task_draw(stages_.last_draw_counter[stage], stages_.remaining[stage]));
  stages_.latest[stage] = static_cast<float>(duration);
  events_.schedule(env, executor - first_executor(env), now(env), duration);
}

void Simulator::release(int env, ExecutorRow executor) {
  const JobRow job = stages_.job[executors_.pool[executor]];
  if (job == kNone) return;
  const bool drained = jobs_.undrained[job] == 0;
  if (drained) executors_.cold[executor] = 1;
  leave_pool(executor);
  enter_pool(executor, drained ? common_pool(env) : jobs_.pool[job]);
  mark_idle(executor);
}

void Simulator::release_idle(int env, PoolRow pool) {
  const JobRow job = stages_.job[pool];
  const bool they_stay = job == kNone || (pool == jobs_.pool[job] && jobs_.undrained[job] > 0);
  if (they_stay) return;
  while (stages_.first_idle[pool] != kNone) release(env, stages_.first_idle[pool]);
}

// The executor is in no pool. It counts as busy in the new one until mark_idle.
void Simulator::enter_pool(ExecutorRow executor, PoolRow pool) {
  executors_.pool[executor] = pool;
  ++stages_.size[pool];
  if (stages_.job[pool] != kNone) ++jobs_.attached[stages_.job[pool]];
}

void Simulator::mark_idle(ExecutorRow executor) {
  ExecutorRow& first = stages_.first_idle[executors_.pool[executor]];
  executors_.previous_idle[executor] = kNone;
  executors_.next_idle[executor] = first;
  if (first != kNone) executors_.previous_idle[first] = executor;
  first = executor;
}

// The executor is idle.
void Simulator::leave_pool(ExecutorRow executor) {
  const PoolRow pool = executors_.pool[executor];
  const ExecutorRow previous = executors_.previous_idle[executor];
  const ExecutorRow next = executors_.next_idle[executor];
  (previous == kNone ? stages_.first_idle[pool] : executors_.next_idle[previous]) = next;
  if (next != kNone) executors_.previous_idle[next] = previous;

  executors_.pool[executor] = kNone;
  --stages_.size[pool];
  if (stages_.job[pool] != kNone) --jobs_.attached[stages_.job[pool]];
}

}  // namespace dagpool
