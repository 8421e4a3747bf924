// Saves an environment in the terms of docs/simulator.md, not of the tables, which are free to
// change: users keep these in pickles. All that can be derived is left out, and rebuilt by the code
// that maintains it in a step. Pools are numbered: the common one, then each job's stages and its
// own.
#include <unordered_map>

#include "host/simulator/simulator.hpp"

namespace dagpool {

void Simulator::save(int env, WordWriter& out) const {
  std::vector<JobRow> jobs = envs_.active[env];
  jobs.insert(jobs.end(), envs_.finished[env].begin(), envs_.finished[env].end());
  std::vector<PoolRow> pools{common_pool(env)};
  arrivals_[env].save(out);
  out.write(now(env), jobs.size());
  for (const JobRow job : jobs) {
    out.write(jobs_.id[job], jobs_.dag[job], jobs_.arrival[job]);
    for (StageRow stage = jobs_.first_stage[job]; stage < jobs_.pool[job]; ++stage) {
      out.write(stages_.remaining[stage], stages_.latest[stage]);
      pools.push_back(stage);
    }
    pools.push_back(jobs_.pool[job]);
  }
  std::unordered_map<PoolRow, int64_t> number{{kNone, kNone}};
  for (size_t index = 0; index < pools.size(); ++index) {
    number[pools[index]] = static_cast<int64_t>(index);
  }

  // Executors that have an event, in its order, and then the idle ones.
  const std::vector<EventQueues::Key> events = events_.pending(env);
  out.write(events.size());
  for (const EventQueues::Key event : events) {
    const ExecutorRow executor = first_executor(env) + events_.executor(event);
    const bool moving = executors_.pool[executor] == kNone;
    out.write(events_.executor(event), events_.time(env, event) - now(env), moving,
              number.at(moving ? executors_.destination[executor] : executors_.pool[executor]));
  }
  for (const PoolRow pool : pools) {
    for (auto idle = stages_.first_idle[pool]; idle != kNone; idle = executors_.next_idle[idle]) {
      out.write(idle - first_executor(env), executors_.cold[idle]);
    }
    out.write(kNone);
    for (auto at = stages_.first_commitment[pool]; at != kNone; at = commitments_.next[at]) {
      out.write(commitments_.count[at], number.at(commitments_.destination[at]));
    }
    out.write(0);
  }

  for (const JobRow job : jobs) out.write(jobs_.supply[job]);
  out.write(number.at(envs_.source[env]), status(env), num_completed(env), job_time(env),
            busy_time(env));
  out.write(history(env).jobs.size());
  for (const JobRecord& job : history(env).jobs) out.write(job.arrival, job.completion, job.dag);
  out.write(history(env).marks.size());
  for (const Mark& at : history(env).marks) out.write(at.time, at.executor, at.activity, at.job);
}

void Simulator::load(int env, WordReader& in) {
  clear(env);
  arrivals_[env].load(in, *config_.workload);
  in.read(envs_.now[env]);
  charge_.until = now(env);
  std::vector<PoolRow> pools{common_pool(env)};
  load_jobs(env, in, pools);
  load_executors(env, in, pools);

  for (const JobRow job : std::vector(envs_.active[env])) {
    in.read(jobs_.supply[job]);
    for (StageRow stage = jobs_.first_stage[job]; stage < jobs_.pool[job]; ++stage) {
      if (stages_.remaining[stage] == 0 && stages_.running[stage] == 0) finish_stage(env, stage);
    }
  }
  if (const int32_t source = in.between(kNone, std::ssize(pools) - 1); source != kNone) {
    envs_.source[env] = pools[source];
    // The round's picks.
    for (auto at = stages_.first_commitment[pools[source]]; at != kNone;
         at = commitments_.next[at]) {
      if (commitments_.destination[at] != CommitmentTable::kRelease) {
        change_blockers(commitments_.destination[at], +1);
      }
    }
  }
  in.read(envs_.status[env], envs_.num_completed[env], envs_.job_time[env]);
  envs_.busy_balance[env] = in.next<double>() - busy_time(env);

  History& history = histories_[env];
  history.jobs.resize(in.count());
  for (JobRecord& job : history.jobs) in.read(job.arrival, job.completion, job.dag);
  history.marks.resize(in.count());
  for (Mark& at : history.marks) in.read(at.time, at.executor, at.activity, at.job);
}

void Simulator::load_jobs(int env, WordReader& in, std::vector<PoolRow>& pools) {
  for (int32_t left = in.count(); left > 0; --left) {
    const int32_t id = in.between(0, limits::kJobsInEpisode);
    add_job(env, id, in.between(0, config_.workload->num_templates() - 1));
    const JobRow job = envs_.active[env].back();
    in.read(jobs_.arrival[job]);
    for (StageRow stage = jobs_.first_stage[job]; stage < jobs_.pool[job]; ++stage) {
      const int32_t remaining = in.between(0, stages_.remaining[stage]);
      change_demand(stage, remaining - stages_.remaining[stage], 0);
      if (remaining == 0) --jobs_.undrained[job];
      in.read(stages_.latest[stage]);
      pools.push_back(stage);
    }
    pools.push_back(jobs_.pool[job]);
  }
}

void Simulator::load_executors(int env, WordReader& in, const std::vector<PoolRow>& pools) {
  const int32_t last_executor = config_.num_executors - 1;
  const int64_t last_pool = std::ssize(pools) - 1;
  for (int32_t left = in.count(); left > 0; --left) {
    const ExecutorId id = in.between(0, last_executor);
    const ExecutorRow executor = first_executor(env) + id;
    events_.schedule(env, id, now(env), in.between(0, INT32_MAX));
    const bool moving = in.next<bool>();
    const StageRow stage = pools[in.between(1, last_pool)];
    executors_.cold[executor] = moving ? 1 : 0;
    if (moving) {
      executors_.pool[executor] = kNone;
      executors_.destination[executor] = stage;
      change_demand(stage, 0, +1);
    } else {
      enter_pool(executor, stage);
      ++stages_.running[stage];
      ++envs_.num_busy[env];
    }
  }
  for (const PoolRow pool : pools) {
    for (ExecutorId id = 0; (id = in.between(kNone, last_executor)) != kNone;) {
      enter_pool(first_executor(env) + id, pool);
      mark_idle(first_executor(env) + id);
      in.read(executors_.cold[first_executor(env) + id]);
    }
    for (int32_t count = 0; (count = in.between(0, config_.num_executors)) != 0;) {
      const int32_t to = in.between(kNone, last_pool);
      commit(pool, to == kNone ? CommitmentTable::kRelease : pools[to], count);
    }
  }
}

}  // namespace dagpool
