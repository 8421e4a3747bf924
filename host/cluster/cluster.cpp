#include "host/cluster/cluster.hpp"

#include <utility>

#include "host/cluster/pairs.hpp"

namespace dagpool {

Cluster::Cluster(EnvConfig settings, int num_envs, Recording to_record, const EventLoops& loops)
    : follows_executors_(to_record == Recording::kExecutors || settings.signal),
      rung_choices_(rung_choices(settings)),
      estimates_(settings.workload->work(settings.hide_estimates).initial_estimates),
      executors_(static_cast<size_t>(num_envs) * settings.num_executors),
      config(std::move(settings)),
      dags(config.workload->dags().view()),
      recording(to_record),
      has_driver(row_of(config.rules).has_driver),
      has_pairs(classes_on_offer(config) > 0),
      classes(config),
      heaviest_child(has_pairs ? heaviest_children(config) : std::vector<int32_t>()),
      durations(config, rung_choices_.data(), &classes),
      envs(num_envs),
      arrivals(num_envs),
      histories(num_envs),
      offers(has_pairs ? num_envs : 0),
      events(num_envs, config.num_executors, classes.longest_delay(), loops),
      stages(num_envs),
      signal(config.signal
                 ? std::make_unique<SignalMeter>(config, durations, classes, jobs, stages, arrivals)
                 : nullptr),
      costs(config, jobs, arrivals, signal.get()) {
  indices.reserve(num_envs);
  for (int index = 0; index < num_envs; ++index) {
    Env& env = envs[index];
    env.index = index;
    env.executors = &executors_[static_cast<size_t>(index) * config.num_executors];
    for (ClassId id = 1; id < classes.size(); ++id) {
      for (Executor& own : std::span(env.executors + classes[id].first, classes[id].size)) {
        own.of_class = static_cast<uint8_t>(id);
      }
    }
    stages.clear_pool(env.common_pool(), kNone);
    indices.emplace_back(&index_nodes_);
  }
}

void Cluster::clear(Env& env) {
  const auto discard_commitments = [&](PoolRow pool) {
    for (CommitmentRow next = stages[pool].first_commitment; next != kNone;) {
      commitments.release(std::exchange(next, commitments[next].next));
    }
  };
  for (auto* list : {&env.active, &env.finished}) {
    for (const JobRow job : *list) {
      for (PoolRow pool = jobs[job].first_stage; pool <= jobs[job].pool; ++pool) {
        discard_commitments(pool);
      }
      recycle_job(job);
    }
    list->clear();
  }
  discard_commitments(env.common_pool());
  stages.clear_pool(env.common_pool(), kNone);
  events.reset(env.index);
  indices[env.index].clear();
  histories[env.index].jobs.clear();
  histories[env.index].marks.clear();
  if (config.dynamic_allocation) {
    histories[env.index].paid.clear();
    costs.bill(env) = {};
  }
  if (has_pairs) {
    offers[env.index].pairs.clear();
    offers[env.index].classes.assign(classes.size(), {});
  }
  costs.begin_step(0);
  env = {.index = env.index,
         .executors = env.executors,
         .active = std::move(env.active),  // for their capacity
         .num_executors = executors_of_episode(config, arrivals[env.index].seed()),
         .finished = std::move(env.finished)};
  if (signal) signal->start(env, arrivals[env.index].seed());
}

void Cluster::follow(const Env& env, ExecutorId executor, Mark::Activity activity, StageRow stage,
                     int change) {
  if (signal && change != 0) signal->change_busy(env, env.executors[executor].of_class, change);
  if (recording == Recording::kExecutors) mark(env, executor, activity, stage);
}

void Cluster::pay_for(Env& env, int32_t slots) {
  CostMeter::Bill& bill = costs.bill(env);
  if (slots == bill.slots) return;
  costs.accrue(env);
  bill.balance += (std::exchange(bill.slots, slots) - slots) * static_cast<double>(env.now);
  if (recording != Recording::kNothing) histories[env.index].paid.push_back({env.now, slots});
}

void Cluster::mark(const Env& env, ExecutorId executor, Mark::Activity activity, StageRow stage) {
  const Job& job = jobs[stages[stage].job];
  histories[env.index].marks.push_back(
      {env.now, executor, activity, job.id, stage - job.first_stage});
}

}  // namespace dagpool
