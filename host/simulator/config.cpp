#include "host/simulator/config.hpp"

#include "host/errors.hpp"

namespace dagpool {

void EnvConfig::validate() const {
  if (!workload) reject("a workload is required");
  require_range(num_executors, 1, limits::kExecutors, "num_executors");
  require_range(moving_delay, 0, limits::kDuration, "moving_delay");
  require_range(warmup_delay, 0, limits::kDuration, "warmup_delay");
  require_range(beta, 0, 1e6, "beta");
  require_range(job_arrival_rate, 0, 1e9, "job_arrival_rate");
  const int32_t cap = job_arrival_cap.value_or(limits::kJobsInEpisode);
  require_range(cap, 1, limits::kJobsInEpisode, "job_arrival_cap");
  require_range(num_initial_jobs, 1, cap, "num_initial_jobs, which job_arrival_cap bounds,");
  if (recorded_arrivals && workload->recorded_arrivals().empty()) {
    reject("the workload ", workload->name(), " has no recorded arrivals");
  }
  if (mean_time_limit) {
    require_range(*mean_time_limit, 1, static_cast<double>(limits::kTime), "mean_time_limit");
  }
}

}  // namespace dagpool
