#include "host/batch/playout.hpp"

#include "host/cluster/live_jobs.hpp"

namespace dagpool {

void Playout::run(Shard& shard, std::span<const int> envs, Scheduler& scheduler, uint64_t seed,
                  int worker) {
  Simulator& simulator = shard.simulator();
  const ClusterView cluster = cluster_of(simulator.config());
  const auto has_ended = [&](int env) { return simulator.status(env) != Status::kRunning; };
  if (const Heuristic* heuristic = as_looking_heuristic(scheduler, cluster)) {
    for (const int env : envs) {
      while (!has_ended(env)) {
        LiveJobs jobs(simulator.cluster(), env);
        shard.step(env, heuristic->pick(cluster, jobs, shard.next_draw(env, seed)));
      }
    }
    return;
  }

  if (scheduler.needs_facts()) simulator.show_facts();
  playing_.assign(envs.begin(), envs.end());
  while (std::erase_if(playing_, has_ended), !playing_.empty()) {
    frames_.clear();
    observations_.clear();
    draws_.clear();
    for (const int env : playing_) frames_.add(simulator, env);
    for (const int env : playing_) {
      observations_.push_back(frames_.observation(static_cast<int>(draws_.size())));
      draws_.push_back(shard.next_draw(env, seed));
    }
    shard.decide(scheduler, cluster, playing_, observations_, draws_, worker);
    for (size_t at = 0; at < playing_.size(); ++at) {
      shard.step(playing_[at], observations_[at]->decision);
    }
  }
}

}  // namespace dagpool
