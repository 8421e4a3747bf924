// Saves an environment in dispatching, as host/simulator/snapshot.cpp describes. Stages are
// numbered through the active jobs.
#include <unordered_map>

#include "host/rules/dispatch.hpp"

namespace dagpool {

void DispatchRules::save(const Env& env, StateWriter& out) const {
  std::unordered_map<StageRow, int64_t> number{{kNone, kNone}};
  out.write(env.now, env.active.size());
  for (const JobRow job : env.active) {
    out.write(jobs_[job].id, jobs_[job].dag, jobs_.facts[job].arrival);
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      out.write(stages_.remaining(stage), stages_.packed[stage].latest, last_end_[stage]);
      number.emplace(stage, std::ssize(number) - 1);
    }
  }
  const std::vector<Event> events = cluster_.events.pending(env.index);
  out.write(events.size());
  for (const Event event : events) {
    out.write(event.executor, event.time - env.now, number.at(env.executors[event.executor].pool));
  }
  for (const Plan& own : std::span(&plan(env, 0), env.num_executors)) {
    out.write(number.at(own.booked), own.booked_until, own.is_declined);
  }
  out.write(env.status, env.num_completed, env.job_time, env.busy_time());
}

void DispatchRules::load(Env& env, StateReader& in, std::span<const TemplateId> /*guesses*/) {
  in.read(env.now);
  cluster_.costs.begin_step(env.now);
  std::vector<StageRow> rows;
  for (int32_t left = in.count(); left > 0; --left) {
    const int32_t id = in.between(0, limits::kJobsInEpisode);
    const TemplateId dag = in.between(0, cluster_.config.workload->num_templates() - 1);
    cluster_.add_job(env, id, dag, in.next<Time>());
    const JobRow job = env.active.back();
    adopt(job);
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      PackedStage& packed = stages_.packed[rows.emplace_back(stage)];
      packed.bits -= packed.remaining() - in.between(0, packed.remaining());
      in.read(packed.latest, last_end_[stage]);
      if (packed.remaining() > 0) continue;
      cluster_.change_blockers(env, stage, +1);
      unblock_children(env, stage);
    }
  }

  for (ExecutorId id = 0; id < env.num_executors; ++id) {
    cluster_.enter_pool(env.executors[id], env.common_pool());
    plan(env, id) = {};
  }
  for (int32_t left = in.count(); left > 0; --left, ++env.num_busy) {
    const ExecutorId id = in.between(0, env.num_executors - 1);
    if (!is_free(env, id)) reject("the saved environment has executor ", id, " twice");
    const Duration delay = in.between(0, cluster_.classes.longest_delay());
    const StageRow stage = rows[in.between(0, std::ssize(rows) - 1)];
    cluster_.events.schedule(id, delay);
    plan(env, id).busy_until = env.now + delay;
    cluster_.leave_pool(env.executors[id]);
    cluster_.enter_pool(env.executors[id], stage);
    ++stages_[stage].running;
    ++jobs_[stages_[stage].job].supply;
  }
  cluster_.events.flush(env.index, env.now);
  for (const StageRow stage : rows) {
    if (stages_.remaining(stage) == 0 && stages_[stage].running == 0)
      cluster_.finish_stage(env, stage);
  }
  for (ExecutorId id = 0; id < env.num_executors; ++id) {
    const int32_t booked = in.between(kNone, std::ssize(rows) - 1);
    if (booked != kNone && demand(rows[booked]) == 0)
      reject("the saved environment books a task twice");
    if (booked != kNone) book(env, id, rows[booked]);
    in.read(plan(env, id).booked_until, plan(env, id).is_declined);
  }
  in.read(env.status, env.num_completed, env.job_time);
  env.busy_balance = in.next<double>() - env.busy_time();
  open_round(env);
}

}  // namespace dagpool
