// Saves an environment under Decima's rules, as host/simulator/snapshot.cpp describes. Pools are
// numbered: the common one, then each job's stages and its own.
#include <unordered_map>

#include "host/cluster/running_tasks.hpp"
#include "host/rules/decima.hpp"

namespace dagpool {
void DecimaRules::save(const Env& env, StateWriter& out) const {
  std::vector<JobRow> jobs = env.active;
  jobs.insert(jobs.end(), env.finished.begin(), env.finished.end());
  std::vector<PoolRow> pools{env.common_pool()};
  out.write(env.now, jobs.size());
  for (const JobRow job : jobs) {
    out.write(jobs_[job].id, jobs_[job].dag, jobs_.facts[job].arrival);
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      out.write(stages_.remaining(stage), stages_.packed[stage].latest);
      pools.push_back(stage);
    }
    pools.push_back(jobs_[job].pool);
  }
  std::unordered_map<PoolRow, int64_t> number{{kNone, kNone},
                                              {Commitment::kWaiting, Commitment::kWaiting}};
  for (size_t at = 0; at < pools.size(); ++at) number[pools[at]] = static_cast<int64_t>(at);

  // Executors that have an event, in its order, and then the idle ones.
  const std::vector<Event> events = cluster_.events.pending(env.index);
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
      if (has_classes_) out.write(commitments_[at].of_class);
    }
    out.write(0);
  }

  for (const JobRow job : jobs) out.write(jobs_[job].supply);
  out.write(number.at(env.source), env.status, env.num_completed, env.job_time, env.busy_time());
}

void DecimaRules::load(Env& env, StateReader& in, std::span<const TemplateId> /*guesses*/) {
  in.read(env.now);
  cluster_.costs.begin_step(env.now);
  std::vector<PoolRow>& pools = loaded_pools_;
  pools.assign(1, env.common_pool());
  load_jobs(env, in, pools);
  load_executors(env, in, pools);

  for (const JobRow job : std::vector(env.active)) {
    in.read(jobs_[job].supply);
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      if (stages_.remaining(stage) == 0 && stages_[stage].running == 0)
        cluster_.finish_stage(env, stage);
    }
  }
  if (const int32_t source = in.between(kNone, std::ssize(pools) - 1); source != kNone) {
    env.source = pools[source];
    // The round's picks.
    for (auto at = stages_[pools[source]].first_commitment; !has_classes_ && at != kNone;
         at = commitments_[at].next) {
      if (commitments_[at].destination >= 0) {
        cluster_.change_blockers(env, commitments_[at].destination, +1);
      }
    }
    if (has_classes_) offer_source(env);
  }
  in.read(env.status, env.num_completed, env.job_time);
  env.busy_balance = in.next<double>() - env.busy_time();
}

void DecimaRules::redraw_tasks(Env& env) {
  redraw_running_tasks(cluster_, env, [&](ExecutorId id, StageRow stage, Duration drawn) {
    return cluster_.on_class(env.executors[id], stage, drawn);
  });
}

void DecimaRules::load_jobs(Env& env, StateReader& in, std::vector<PoolRow>& pools) {
  for (int32_t left = in.count(); left > 0; --left) {
    const int32_t id = in.between(0, limits::kJobsInEpisode);
    const TemplateId dag = in.between(0, cluster_.config.workload->num_templates() - 1);
    cluster_.add_job(env, id, dag, in.next<Time>());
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

void DecimaRules::load_executors(Env& env, StateReader& in, const std::vector<PoolRow>& pools) {
  const int32_t last_executor = env.num_executors - 1;
  const int64_t last_pool = std::ssize(pools) - 1;
  std::vector<bool> placed(cluster_.config.num_executors);
  const auto place = [&](ExecutorId id) -> Executor& {
    if (placed[id]) reject("the saved environment has executor ", id, " twice");
    placed[id] = true;
    return env.executors[id];
  };
  for (int32_t left = in.count(); left > 0; --left) {
    const ExecutorId id = in.between(0, last_executor);
    Executor& executor = place(id);
    cluster_.events.schedule(id, in.between(0, cluster_.classes.longest_delay()));
    const bool moving = in.next<bool>();
    const StageRow stage = pools[in.between(1, last_pool)];
    executor.cold = moving;
    if (moving) {
      executor.set_off_for(stage);
      change_inbound(env, stage, +1);
    } else {
      cluster_.enter_pool(executor, stage);
      ++stages_[stage].running;
      ++env.num_busy;
    }
  }
  cluster_.events.flush(env.index, env.now);
  for (const PoolRow pool : pools) {
    for (ExecutorId id = 0; (id = in.between(kNone, last_executor)) != kNone;) {
      cluster_.enter_pool(place(id), pool);
      cluster_.rest(env, id);
      in.read(env.executors[id].cold);
    }
    for (int32_t count = 0; (count = in.between(0, cluster_.config.num_executors)) != 0;) {
      const int32_t to = in.between(cluster_.signal ? Commitment::kWaiting : kNone, last_pool);
      const ClassId of_class = has_classes_ ? in.between(0, cluster_.classes.size() - 1) : 0;
      commit(env, pool, to < 0 ? to : pools[to], count, of_class);
    }
  }
}

}  // namespace dagpool
