// The settings of an environment, and of one episode in it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "host/scheduler.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {

struct EnvConfig {
  std::shared_ptr<const Workload> workload;
  int32_t num_executors = 50;
  Duration moving_delay = 2000;
  Duration warmup_delay = 1000;
  double beta = 0;  // discount rate, per second

  // How arrivals are drawn, for episodes that are not given theirs.
  double job_arrival_rate = 4e-5;  // per ms; at 0, only the initial jobs arrive
  std::optional<int32_t> job_arrival_cap = 200;
  int32_t num_initial_jobs = 1;
  std::optional<double> mean_time_limit = std::nullopt;
  bool recorded_arrivals = false;  // the workload's, in place of the rate and the drawn templates

  void validate() const;
  // From an event's creation to its time.
  [[nodiscard]] Time longest_delay() const {
    return greater<Time>(moving_delay, Time{workload->longest_duration()} + warmup_delay);
  }
  [[nodiscard]] ClusterView cluster() const {
    return {workload->dags().view(), num_executors, workload->work()};
  }
};

struct EpisodeSpec {
  uint64_t seed = 0;
  std::optional<Time> time_limit = std::nullopt;                // else from mean_time_limit
  std::optional<std::vector<Arrival>> arrivals = std::nullopt;  // else drawn
};

}  // namespace dagpool
