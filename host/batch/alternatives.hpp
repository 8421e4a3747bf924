// The decisions that a search tries besides its scheduler's own.
#pragma once

#include <vector>

#include "host/observation/scheduler.hpp"

namespace dagpool {

// At most `most` different ones, the most promising first. `seen` has the scheduler's decision.
std::vector<Decision> alternatives_to(const Observation& seen, const ClusterView& cluster,
                                      Scheduler& scheduler, size_t most, uint64_t draw, int worker);

}  // namespace dagpool
