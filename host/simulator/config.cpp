#include "host/simulator/config.hpp"

#include "host/support/settings.hpp"

namespace dagpool {

void validate(const EnvConfig& config) {
  if (!config.workload) reject("a workload is required");
  check_ranges(config);
  if (config.job_arrival_cap && config.num_initial_jobs > *config.job_arrival_cap) {
    reject("num_initial_jobs (", config.num_initial_jobs, ") is more than job_arrival_cap (",
           *config.job_arrival_cap, "): raise that too");
  }
  if (config.arrivals == ArrivalMode::kRecorded && config.workload->recorded_arrivals().empty()) {
    reject("the workload ", config.workload->name(), " has no recorded arrivals");
  }
}

double arrival_rate(const EnvConfig& config) {
  if (config.load) {
    return *config.load * config.num_executors / greater(config.workload->mean_work(), 1.0);
  }
  return config.job_arrival_rate.value_or(*EnvConfig().job_arrival_rate);
}

}  // namespace dagpool
