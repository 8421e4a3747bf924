// Saves an environment in the terms of docs/simulator.md, not of the tables, which are free to
// change: users keep these in pickles. All that can be derived is left out, and rebuilt by the code
// that maintains it in a step. Pools are numbered: the common one, then each job's stages and its
// own.
#include <unordered_map>

#include "host/simulator/simulator.hpp"

namespace dagpool {
namespace {

void save_history(const History& history, StateWriter& out) {
  out.write(history.jobs.size());
  for (const JobRecord& job : history.jobs) out.write(job.arrival, job.completion, job.dag);
  out.write(history.marks.size());
  for (const Mark& at : history.marks) out.write(at.time, at.executor, at.activity, at.job);
}

}  // namespace

void Simulator::save(int index, StateWriter& out) const {
  out.section("arrivals", [&] { arrivals_[index].save(out); });
  if (config_.rules == Rules::kSpark) {
    out.section("driver", [&] { Driver::save(*this, envs_[index], out); });
  } else {
    out.section("cluster", [&] { save_cluster(envs_[index], out); });
  }
  if (config_.objective != Objective::kDuration) {
    out.section("cost", [&] { out.write(envs_[index].cost); });
  }
  if (recording_ != Recording::kNothing) {
    out.section("history", [&] { save_history(histories_[index], out); });
  }
  if (recording_ != Recording::kNothing && config_.rules == Rules::kSpark) {
    out.section("waits", [&] {
      for (const JobRecord& job : histories_[index].jobs)
        out.write(job.driver_time, job.waiting_time);
    });
  }
}

void Simulator::load(int index, StateReader& in) {
  Env& env = envs_[index];
  in.section("arrivals", [&] { arrivals_[index].load(in, config_); });
  clear(env);
  if (config_.rules == Rules::kSpark) {
    in.section("driver", [&] { Driver(*this, env).load(in); });
  } else {
    in.section("cluster", [&] { load_cluster(env, in); });
  }
  if (in.has("cost")) in.section("cost", [&] { in.read(env.cost); });
  if (in.has("history") || !in.is_tagged()) {
    in.section("history", [&] { load_history(env, in); });
  }
  if (!in.has("waits")) return;
  in.section("waits", [&] {
    for (JobRecord& job : histories_[index].jobs) in.read(job.driver_time, job.waiting_time);
  });
}

void Simulator::load_history(const Env& env, StateReader& in) {
  History& history = histories_[env.index];
  history.jobs.resize(in.count());
  int32_t id = 0;
  for (JobRecord& job : history.jobs) {
    const auto arrival = in.next<Time>();
    const auto completion = in.next<Time>();
    job = record_of(env, id++, in.between(0, config_.workload->num_templates() - 1), arrival);
    job.completion = completion;
  }
  history.marks.resize(in.count());
  for (Mark& at : history.marks) in.read(at.time, at.executor, at.activity, at.job);
}

void Simulator::save_cluster(const Env& env, StateWriter& out) const {
  std::vector<JobRow> jobs = env.active;
  jobs.insert(jobs.end(), env.finished.begin(), env.finished.end());
  std::vector<PoolRow> pools{env.common_pool()};
  out.write(env.now, jobs.size());
  for (const JobRow job : jobs) {
    out.write(jobs_[job].id, jobs_[job].dag, jobs_.facts[job].arrival);
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      out.write(remaining(stage), stages_.packed[stage].latest);
      pools.push_back(stage);
    }
    pools.push_back(jobs_[job].pool);
  }
  std::unordered_map<PoolRow, int64_t> number{{kNone, kNone}};
  for (size_t at = 0; at < pools.size(); ++at) number[pools[at]] = static_cast<int64_t>(at);

  // Executors that have an event, in its order, and then the idle ones.
  const std::vector<Event> events = events_.pending(env.index);
  out.write(events.size());
  for (const Event event : events) {
    const Executor& executor = env.executors[event.executor];
    out.write(event.executor, event.time - env.now, executor.in_transit(),
              number.at(executor.in_transit() ? executor.destination() : executor.pool));
  }
  for (const PoolRow pool : pools) {
    for (auto idle = stages_[pool].first_idle; idle != kNone;
         idle = env.executors[idle].next_idle) {
      out.write(idle, env.executors[idle].cold);
    }
    out.write(kNone);
    for (auto at = stages_[pool].first_commitment; at != kNone; at = commitments_[at].next) {
      out.write(commitments_[at].count, number.at(commitments_[at].destination));
    }
    out.write(0);
  }

  for (const JobRow job : jobs) out.write(jobs_[job].supply);
  out.write(number.at(env.source), env.status, env.num_completed, env.job_time,
            busy_time(env.index));
}

void Simulator::load_cluster(Env& env, StateReader& in) {
  in.read(env.now);
  charge_.until = env.now;
  std::vector<PoolRow> pools{env.common_pool()};
  load_jobs(env, in, pools);
  load_executors(env, in, pools);

  for (const JobRow job : std::vector(env.active)) {
    in.read(jobs_[job].supply);
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      if (remaining(stage) == 0 && stages_[stage].running == 0) finish_stage(env, stage);
    }
  }
  if (const int32_t source = in.between(kNone, std::ssize(pools) - 1); source != kNone) {
    env.source = pools[source];
    // The round's picks.
    for (auto at = stages_[pools[source]].first_commitment; at != kNone;
         at = commitments_[at].next) {
      if (commitments_[at].destination != Commitment::kRelease) {
        change_blockers(env, commitments_[at].destination, +1);
      }
    }
  }
  in.read(env.status, env.num_completed, env.job_time);
  env.busy_balance = in.next<double>() - busy_time(env.index);
}

void Simulator::load_jobs(Env& env, StateReader& in, std::vector<PoolRow>& pools) {
  for (int32_t left = in.count(); left > 0; --left) {
    const int32_t id = in.between(0, limits::kJobsInEpisode);
    const TemplateId dag = in.between(0, config_.workload->num_templates() - 1);
    add_job(env, id, dag, in.next<Time>());
    const JobRow job = env.active.back();
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      PackedStage& packed = stages_.packed[stage];
      packed.bits -= packed.remaining() - in.between(0, packed.remaining());
      if (packed.remaining() == 0) {
        --jobs_[job].undrained;
        on_demand_flipped(env, stage, false);
      }
      in.read(packed.latest);
      pools.push_back(stage);
    }
    pools.push_back(jobs_[job].pool);
  }
}

void Simulator::load_executors(Env& env, StateReader& in, const std::vector<PoolRow>& pools) {
  const int32_t last_executor = env.num_executors - 1;
  const int64_t last_pool = std::ssize(pools) - 1;
  std::vector<bool> placed(config_.num_executors);
  const auto place = [&](ExecutorId id) -> Executor& {
    if (placed[id]) reject("the saved environment has executor ", id, " twice");
    placed[id] = true;
    return env.executors[id];
  };
  for (int32_t left = in.count(); left > 0; --left) {
    const ExecutorId id = in.between(0, last_executor);
    Executor& executor = place(id);
    events_.schedule(id, in.between(0, longest_delay(config_)));
    const bool moving = in.next<bool>();
    const StageRow stage = pools[in.between(1, last_pool)];
    executor.cold = moving;
    if (moving) {
      executor.set_off_for(stage);
      change_inbound(env, stage, +1);
    } else {
      enter_pool(executor, stage);
      ++stages_[stage].running;
      ++env.num_busy;
    }
  }
  events_.flush(env.index, env.now);
  for (const PoolRow pool : pools) {
    for (ExecutorId id = 0; (id = in.between(kNone, last_executor)) != kNone;) {
      enter_pool(place(id), pool);
      rest(env, id);
      in.read(env.executors[id].cold);
    }
    for (int32_t count = 0; (count = in.between(0, config_.num_executors)) != 0;) {
      const int32_t to = in.between(kNone, last_pool);
      commit(env, pool, to == kNone ? Commitment::kRelease : pools[to], count);
    }
  }
}

}  // namespace dagpool
