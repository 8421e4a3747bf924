// What executors do: take commitments, move between pools and launch tasks. An executor is attached
// to the job that its pool belongs to, so attachment needs no field of its own. One that is being
// moved is idle but in no pool's list of idle executors, until it comes to rest().
#include <utility>

#include "host/rules/decima.hpp"

namespace dagpool {

void DecimaRules::commit(Env& env, PoolRow from, StageRow to, int32_t count, ClassId of_class) {
  const CommitmentRow commitment = commitments_.acquire(to, count, of_class);
  Stage& pool = stages_[from];
  if (pool.first_commitment == kNone) {
    pool.first_commitment = commitment;
  } else {
    commitments_[pool.last_commitment].next = commitment;
  }
  pool.last_commitment = commitment;
  pool.committed += count;

  if (to < 0) return;
  change_inbound(env, to, count);
  if (stages_[to].job != pool.job) jobs_[stages_[to].job].supply += count;
}

// The executor takes the earliest commitment of its pool.
// This and dispatch are flattened, because calls would add 3% to a step's instructions.
[[gnu::flatten]] void DecimaRules::take_commitment(Env& env, ExecutorId executor) {
  Stage& pool = stages_[env.executors[executor].pool];
  Commitment& earliest = commitments_[pool.first_commitment];
  const StageRow to = earliest.destination;
  --pool.committed;
  if (--earliest.count == 0) {
    commitments_.release(std::exchange(pool.first_commitment, earliest.next));
  }

  if (to < 0)
    return to == Commitment::kRelease ? release(env, executor) : keep_waiting(env, executor);
  if (stages_[to].job != pool.job) --jobs_[stages_[to].job].supply;
  dispatch(env, executor, to);
}

// The executor still counts as inbound to the stage, so that sending it on or launching a task
// leaves the stage's demand as it is.
[[gnu::flatten]] void DecimaRules::dispatch(Env& env, ExecutorId executor, StageRow stage) {
  Executor& own = env.executors[executor];
  const JobRow attached = stages_[own.pool].job;
  if (stages_.remaining(stage) == 0) {
    change_inbound(env, stage, -1);
    stage = other_work(env, attached, own.of_class);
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
  cluster_.rest(env, executor);
}

// Where an executor goes when the stage that it was meant for has no task left; kNone if nowhere.
[[gnu::noinline]] StageRow DecimaRules::other_work(const Env& env, JobRow attached,
                                                   ClassId of_class) const {
  if (env.num_open == 0) return kNone;
  const auto first_in = [&](JobRow job) {
    return has_classes_ ? first_that_fits(job, of_class) : cluster_.open_stage(job, 0);
  };
  StageRow stage = attached != kNone && jobs_[attached].open > 0 ? first_in(attached) : kNone;
  for (auto job = env.active.begin(); stage == kNone && job != env.active.end(); ++job) {
    if (cluster_.num_schedulable(env, *job, kNone) > 0) stage = first_in(*job);
  }
  return stage;
}

void DecimaRules::send(Env& env, ExecutorId executor, StageRow stage) {
  Executor& own = env.executors[executor];
  const JobRow from = stages_[own.pool].job;
  if (from != kNone) --jobs_[from].supply;
  ++jobs_[stages_[stage].job].supply;

  cluster_.leave_pool(own);
  own.cold = true;
  own.set_off_for(stage);
  cluster_.note_activity(env, executor, Mark::kMoving, stage);
  cluster_.events.schedule(executor, cluster_.config.moving_delay);
}

void DecimaRules::start_on(Env& env, ExecutorId executor, StageRow stage) {
  Executor& own = env.executors[executor];
  Stage& target = stages_[stage];
  own.pool = stage;
  ++target.size;
  ++target.running;
  --target.inbound;
  --jobs_[target.job].inbound;
  cluster_.note_activity(env, executor, Mark::kBusy, stage);
  // It cannot remember this stage: an executor leaves a stage only when no task remains.
  launch(env, executor, stage,
         std::exchange(own.cold, false) ? Warmth::kCold : Warmth::kOtherStage);
}

void DecimaRules::launch(const Env& env, ExecutorId executor, StageRow stage, Warmth warmth) {
  const Stage& own = stages_[stage];
  Job& job = jobs_[own.job];
  const int32_t left = stages_.remaining(stage) - 1;
  const Duration drawn = cluster_.durations.sample(own.shape, job.attached, warmth,
                                                   task_draw(own.last_draw_counter, left));
  const Duration duration = cluster_.on_class(env.executors[executor], stage, drawn);
  stages_.packed[stage].launch(duration);
  env.executors[executor].task = Launch::of(duration, job.attached, warmth);
  job.undrained -= left == 0 ? 1 : 0;
  cluster_.events.schedule(executor, duration);
}

void DecimaRules::release(Env& env, ExecutorId executor) {
  Executor& own = env.executors[executor];
  if (const JobRow job = stages_[own.pool].job; job != kNone) {
    const bool drained = jobs_[job].undrained == 0;
    own.cold |= drained;
    cluster_.leave_pool(own);
    cluster_.enter_pool(own, drained ? env.common_pool() : jobs_[job].pool);
  }
  cluster_.rest(env, executor);
}

// It leaves its job. If the wait has ended while it finished its task, it is offered at once.
[[gnu::noinline]] void DecimaRules::keep_waiting(Env& env, ExecutorId executor) {
  Executor& own = env.executors[executor];
  if (const JobRow job = stages_[own.pool].job; job != kNone) --jobs_[job].supply;
  own.cold = true;
  cluster_.leave_pool(own);
  cluster_.enter_pool(own, env.common_pool());
  cluster_.rest(env, executor);
  if (env.waiting == Waiting::kNo) env.waiting = Waiting::kOver;
}

void DecimaRules::release_idle(Env& env, PoolRow pool) {
  const JobRow job = stages_[pool].job;
  const bool they_stay = job == kNone || (pool == jobs_[job].pool && jobs_[job].undrained > 0);
  if (they_stay) return;
  for (ExecutorId next = std::exchange(stages_[pool].first_idle, kNone); next != kNone;) {
    release(env, std::exchange(next, env.executors[next].next_idle));
  }
}

// Demand blocks the stage's children, and the lack of it blocks the stage itself. Blocking comes
// first, so that first_open moves straight to the one open stage of a chain.
void DecimaRules::on_demand_flipped(Env& env, StageRow stage, bool has_demand) {
  if (!has_demand) cluster_.change_blockers(env, stage, +1);
  const StageShape shape = cluster_.dags.stages[stages_[stage].shape];
  for (int32_t link = shape.children; link < shape.parents; ++link) {
    cluster_.change_blockers(env, stage + cluster_.dags.links[link], has_demand ? +1 : -1);
  }
  if (has_demand) cluster_.change_blockers(env, stage, -1);
}

}  // namespace dagpool
