// Arrivals as Python gives them.
#pragma once

#include <utility>
#include <vector>

#include "host/workload/workload.hpp"

namespace dagpool {

using ArrivalPairs = std::vector<std::pair<Time, TemplateId>>;

inline std::vector<Arrival> arrivals_of(const ArrivalPairs& pairs) {
  std::vector<Arrival> arrivals;
  arrivals.reserve(pairs.size());
  for (const auto& [time, dag] : pairs) arrivals.push_back({time, dag});
  return arrivals;
}

}  // namespace dagpool
