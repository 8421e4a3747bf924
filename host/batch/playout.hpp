// Plays some of a shard's environments to the ends of their episodes, and records nothing.
#pragma once

#include <vector>

#include "host/batch/frames.hpp"
#include "host/batch/shard.hpp"
#include "host/heuristics/heuristics.hpp"

namespace dagpool {

// The scheduler, if it can decide from the simulator's own tables. Those hold what a driver without
// history does not know, and no pairs.
inline const Heuristic* as_looking_heuristic(const Scheduler& scheduler,
                                             const ClusterView& cluster) {
  const Heuristic* heuristic = scheduler.as_heuristic();
  if (heuristic == nullptr || cluster.num_classes > 0) return nullptr;
  return cluster.work.first_unknown > 0 || heuristic->is_order(cluster) ? heuristic : nullptr;
}

// One thread's working memory for that.
class Playout {
 public:
  // Those of `envs` whose episodes have ended are left as they are. `seed` is the scheduler's.
  void run(Shard& shard, std::span<const int> envs, Scheduler& scheduler, uint64_t seed,
           int worker);

 private:
  std::vector<int> playing_;
  Frames frames_;
  std::vector<Observation*> observations_;
  std::vector<uint64_t> draws_;
};

}  // namespace dagpool
