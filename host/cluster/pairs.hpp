// With classes, a decision picks a pair: a schedulable stage, and a class that it fits. The rules
// list the pairs in the environment's Offer before each decision, and observations show that list.
// Each pair is measured here, so that the features, on a CPU or a GPU, need no tables of classes.
#pragma once

#include <algorithm>

#include "host/cluster/cluster.hpp"

namespace dagpool {

// Calls add(stage, stage_idx) for each schedulable stage, which appends that stage's pairs.
template <class Add>
void list_pairs_by(Cluster& cluster, const Env& env, const Add& add) {
  std::vector<OfferedPair>& pairs = cluster.offers[env.index].pairs;
  pairs.clear();
  const JobRow exempt = cluster.source_job(env);
  int32_t stage_idx = 0;
  for (const JobRow job : env.active) {
    const int32_t end = stage_idx + cluster.num_schedulable(env, job, exempt);
    StageRow stage = std::max(cluster.jobs[job].first_shown, cluster.jobs[job].first_open);
    for (; stage_idx < end; ++stage) {
      if (!cluster.stages.packed[stage].schedulable()) continue;
      const auto first = std::ssize(pairs);
      add(stage, stage_idx++);
      if (std::ssize(pairs) - first < 2) continue;
      std::ranges::sort(pairs.begin() + first, pairs.end(), {}, &OfferedPair::of_class);
    }
  }
}

// Lists the pairs whose class has a committable executor, unless is_picked(stage, class). Returns
// whether there is one.
template <class IsPicked>
bool list_pairs(Cluster& cluster, const Env& env, const IsPicked& is_picked) {
  Offer& offer = cluster.offers[env.index];
  list_pairs_by(cluster, env, [&](StageRow stage, int32_t stage_idx) {
    cluster.for_each_fit(stage, [&](ClassId id, double factor) {
      const int32_t committable = offer.classes[id].committable;
      if (committable == 0 || is_picked(stage, id)) return;
      offer.pairs.push_back({stage, stage_idx, id, committable, static_cast<float>(factor), 0});
    });
  });
  return !offer.pairs.empty();
}

// The class that a decision names. One that declines without naming any means the first pair's.
inline ClassId class_of(Decision decision, const Offer& offer) {
  if (decision.kind == Decision::kAssign) return offer.pairs[decision.stage].of_class;
  return decision.stage == kNone ? offer.pairs.front().of_class : decision.stage;
}

// For each of the workload's stages, the link to the child with the heaviest path, or 0 for a leaf.
std::vector<int32_t> heaviest_children(const EnvConfig& config);

// Adds the pairs to an observation that the rules have filled in. A stage without one is then no
// longer schedulable there.
void show_pairs(const Cluster& cluster, const Env& env, Observation& observation);

}  // namespace dagpool
