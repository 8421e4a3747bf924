// What is truly left of each active job, running tasks included. No scheduler may see this: it is
// for a critic, which only judges decisions afterwards.
#pragma once

#include <span>
#include <vector>

#include "host/cluster/cluster.hpp"

namespace dagpool {

struct JobLoad {
  double work;  // ms of executors' time, moves included
  double path;  // the least ms in which it could end, with the cluster to itself
  int32_t stages;
  int32_t executors;  // that run its tasks, or are on their way to it
};

// What a workload's stages will take in one scenario. Unlike the initial estimates, these leave out
// executors' first tasks, whose extra time is the scheduler's doing.
struct StageTimes {
  explicit StageTimes(const EnvConfig& config);

  // For so many tasks of a stage, at least one, on all the executors.
  [[nodiscard]] double span(int32_t stage, int32_t num_tasks) const {
    return task[stage] * (1 + (num_tasks - 1) * share_of_executor);
  }

  double share_of_executor;
  std::vector<double> task;   // [stage], ms
  std::vector<double> after;  // [stage], the least ms from its end to its job's
};

class JobLoads {
 public:
  // In order of arrival. They hold until the next call. No event may lie before `now`.
  std::span<JobLoad> of(const Cluster& cluster, int index, const StageTimes& times, Time now);

 private:
  std::vector<JobLoad> by_row_;
  std::vector<JobLoad> active_;
};

}  // namespace dagpool
