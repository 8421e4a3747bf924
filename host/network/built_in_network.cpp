#include "host/network/built_in_network.hpp"

#include <algorithm>
#include <utility>

#include "host/observation/observation_batch.hpp"

namespace dagpool {

void BuiltInNetwork::fill_columns(const ClusterView& cluster,
                                  std::span<Observation* const> observations) {
  if (own_.count == 0) return;
  for (Observation* observation : observations) observation->columns_are_filled = true;
  ObservationBatch batch(cluster, observations);
  own_.fill(batch);
}

void BuiltInNetwork::decide(const ClusterView& cluster, std::span<Observation* const> observations,
                            std::span<const uint64_t> draws, int worker) {
  // As a teacher, it must leave its pupil's columns as they are.
  const auto has_room = [&](const Observation* observation) {
    return std::cmp_equal(observation->num_columns, own_.count) && !observation->columns_are_filled;
  };
  if (own_.count == 0 || std::ranges::all_of(observations, has_room)) {
    fill_columns(cluster, observations);
    return decide_filled(cluster, observations, draws, worker);
  }
  const WidenedCopies copies(observations, own_.count);
  fill_columns(cluster, copies.all());
  decide_filled(cluster, copies.all(), draws, worker);
  for (size_t at = 0; at < observations.size(); ++at) {
    observations[at]->decision = copies.all()[at]->decision;
    observations[at]->log_prob = copies.all()[at]->log_prob;
    if (observations[at]->has_signal()) observations[at]->signal() = copies.all()[at]->signal();
  }
}

Scores BuiltInNetwork::scores(const ClusterView& cluster, const Observation& observation) {
  const WidenedCopies copies(std::array{&observation}, own_.count);
  fill_columns(cluster, copies.all());
  return scores_filled(cluster, *copies.all().front());
}

}  // namespace dagpool
