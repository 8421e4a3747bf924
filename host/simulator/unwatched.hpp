// Keeping the active jobs in order of arrival makes a job's end linear in their number. That is no
// more than a look at them costs, but an order of Spark's rules never looks.
#pragma once

#include <algorithm>

#include "host/simulator/simulator.hpp"

namespace dagpool {

// While it lives, the last active job takes the place of one that ends. So the simulator may only
// be reset, asked for totals, and stepped with an Order.
class Unwatched {
 public:
  explicit Unwatched(Simulator& simulator) : simulator_(simulator) {
    // The other objectives add up the jobs' costs, and would round otherwise in another order.
    const Objective objective = simulator.config_.objective;
    simulator.is_unwatched_ =
        objective == Objective::kDuration || objective == Objective::kMakespan;
    for (const Env& env : simulator.envs_) {
      simulator.indices_[env.index].forget_weights();
      int32_t position = 0;
      for (const JobRow job : env.active) simulator.drivers_.queries[job].position = position++;
    }
  }
  ~Unwatched() {
    simulator_.is_unwatched_ = false;
    for (Env& env : simulator_.envs_) {
      std::ranges::sort(env.active, {}, [&](JobRow job) { return simulator_.jobs_[job].id; });
    }
  }
  Unwatched(const Unwatched&) = delete;
  Unwatched& operator=(const Unwatched&) = delete;

 private:
  Simulator& simulator_;
};

}  // namespace dagpool
