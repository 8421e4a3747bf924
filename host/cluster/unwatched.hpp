// Keeping the active jobs in order of arrival makes a job's end linear in their number. That is no
// more than a look at them costs, but an order of Spark's rules never looks.
#pragma once

#include <algorithm>

#include "host/cluster/cluster.hpp"

namespace dagpool {

// While it lives, the last active job takes the place of one that ends. So the simulator may only
// be reset, asked for totals, and given an order.
class Unwatched {
 public:
  explicit Unwatched(Cluster& cluster) : cluster_(cluster) {
    // A signal and the other objectives add up the jobs' costs, and would round otherwise in
    // another order.
    const Objective objective = cluster.config.objective;
    cluster.is_unwatched =
        !cluster.signal && (objective == Objective::kDuration || objective == Objective::kMakespan);
    for (const Env& env : cluster.envs) {
      cluster.indices[env.index].forget_weights();
      int32_t position = 0;
      for (const JobRow job : env.active) cluster.jobs[job].position = position++;
    }
  }
  ~Unwatched() {
    cluster_.is_unwatched = false;
    for (Env& env : cluster_.envs) {
      std::ranges::sort(env.active, {}, [&](JobRow job) { return cluster_.jobs[job].id; });
    }
  }
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;

 private:
  Cluster& cluster_;
};

}  // namespace dagpool
