// Offers as a real driver makes them with a plug-in, which sees every submitted stage every time.
#include <algorithm>

#include "host/rules/spark_episode.hpp"

namespace dagpool {

void SparkEpisode::offer_through_plugin() {
  rank_waiting();
  std::vector<Rank>& ranks = tables_.ranks;
  std::ranges::sort(ranks);
  tables_.shown.clear();
  for (const Rank& rank : ranks) tables_.shown.push_back(show(rank.stage));
  for (const StageRow stage : state_.drained) tables_.shown.push_back(show(stage));

  for (const int32_t position : tables_.plugin->offer(tables_.shown, state_.slots, env_.now)) {
    if (position >= std::ssize(ranks)) continue;
    const StageRow stage = ranks[position].stage;
    stages_[stage].inbound = Stage::kNeedsOffer;
    fill_slots(stage);
    if (stages_.remaining(stage) > 0) continue;
    stop_waiting(stage);
    state_.drained.push_back(stage);
  }
}

TaskSet SparkEpisode::show(StageRow stage) const {
  const Job& job = jobs_[stages_[stage].job];
  const int32_t width = timing(stage).width;
  const int32_t num_tasks = stages_[stage].num_tasks / width;
  int64_t pool = job.id;
  PoolTerms terms;
  if (goes_by_named_pools(state_.order)) {
    const Pool& named = workload_.application().pools[pool = workload_.pool(job.dag)];
    terms = {named.weight, named.min_share};
  }
  return {.query = job.id,
          .stage = task_set(stage).id,
          .num_tasks = num_tasks,
          .launched = num_tasks - stages_.remaining(stage) / width,
          .running = stages_[stage].running / width,
          .pool = state_.order == Order::kFairPools ? pool : 0,
          .is_broadcast = timing(stage).is_broadcast,
          .pool_terms = terms};
}

}  // namespace dagpool
