// Arrivals as Python gives them.
#pragma once

#include <tuple>
#include <vector>

#include "host/workload/workload.hpp"

namespace dagpool {

using GivenArrivals =
    std::vector<std::tuple<Time, TemplateId, std::optional<double>, std::optional<Time>>>;

inline std::vector<Arrival> arrivals_of(const GivenArrivals& given) {
  std::vector<Arrival> arrivals;
  arrivals.reserve(given.size());
  for (const auto& [time, dag, importance, deadline] : given) {
    arrivals.push_back({time, dag, {importance, deadline}});
  }
  return arrivals;
}

}  // namespace dagpool
