// What lies behind the public Policy.
#pragma once

#include "dagpool/dagpool.hpp"
#include "host/observation/scheduler.hpp"
#include "host/support/thread_pool.hpp"

namespace dagpool {

// A network keeps working memory for each thread, so every pool gets a scheduler of its own.
struct Policy::Factory {
  std::function<std::unique_ptr<Scheduler>(ThreadPool&)> make;
};

ClusterState state_of(const Observation& observation, const ClusterView& cluster);

}  // namespace dagpool
