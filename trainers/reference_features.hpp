// The networks' features, written plainly and apart from the kernels, which are tested against
// them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/network/architecture.hpp"
#include "host/observation/graph_observation.hpp"
#include "host/observation/scheduler.hpp"

namespace dagpool {

// The longest path from each row down to a leaf. The edges are sorted by parent.
std::vector<int64_t> row_heights(int64_t num_rows, const std::vector<int64_t>& edge_parent,
                                 const std::vector<int64_t>& edge_child);

// Puts a job's importance, slack and age into one row of the extended features.
void put_terms(const Observation& packed, int64_t job, FeatureScales scales, std::span<float> x);

// For each row, its last features. GraphBatch puts Decima's first three before them, as far as they
// fit.
std::vector<std::vector<double>> last_features(const GraphObservation& graph,
                                               const Observation& packed,
                                               const ClusterView& cluster,
                                               const Architecture& architecture);

}  // namespace dagpool
