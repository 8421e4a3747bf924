// What a search adds for the jobs that are left at its horizon: a linear critic of the scheduler
// inside it. Heuristics have no critic and model files keep none, so it is fitted when it is
// needed.
#pragma once

#include "host/cluster/job_loads.hpp"
#include "host/learning/linear_critic.hpp"
#include "host/observation/scheduler.hpp"

namespace dagpool {

class SearchCritic {
 public:
  // It plays episodes of its own, which depend on the settings alone, as that `worker`.
  SearchCritic(const EnvConfig& config, Scheduler& scheduler, int worker);

  // The mean ms that a job stays under the scheduler.
  [[nodiscard]] double job_duration() const { return job_duration_; }
  // What the environment's state at that time will cost, but for a constant.
  [[nodiscard]] double cost_to_go(const Cluster& cluster, int env, Time time,
                                  JobLoads& loads) const;

 private:
  StageTimes times_;
  double job_duration_ = 0;
  double beta_ = 0;
  LinearCritic::Weights weights_{};
};

}  // namespace dagpool
