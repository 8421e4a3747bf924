// The networks' features, written plainly and apart from the kernels, which are tested against
// them. Unlike the kernels, this reads all the stages and none of the workload's sums.
#pragma once

#include <vector>

#include "host/network/architecture.hpp"
#include "host/observation/scheduler.hpp"

namespace dagpool {

// An observation with a row for each unfinished stage.
struct ReferenceGraph {
  ReferenceGraph(const Observation& seen, const ClusterView& cluster,
                 const Architecture& architecture);

  std::vector<float> x;  // [rows, the architecture's features and then the user's]; not if flat
  std::vector<int64_t> job;
  std::vector<int64_t> height;                     // edges on the longest path down to a leaf
  std::vector<std::pair<int64_t, int64_t>> edges;  // parent and child, sorted
  // The candidates are the pairs, or without classes the schedulable stages. Waiting follows them.
  std::vector<int64_t> candidate_row;
  std::vector<int64_t> candidate_cap;
  std::vector<float> candidate_x;
};

}  // namespace dagpool
