// What follows from an environment's settings, and the settings of one episode in it.
#pragma once

#include <optional>
#include <vector>

#include "dagpool/settings.hpp"
#include "host/observation/scheduler.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {

// Throws std::invalid_argument, naming the setting, unless a simulator can run with these.
void validate(const EnvConfig& config);

// The rate of drawn arrivals, in jobs per ms.
double arrival_rate(const EnvConfig& config);

// The most that can pass from an event's creation to its time.
inline Time longest_delay(const EnvConfig& config) {
  return greater<Time>(config.moving_delay,
                       Time{config.workload->longest_duration()} + config.warmup_delay);
}

inline ClusterView cluster_of(const EnvConfig& config) {
  return {config.workload->dags().view(), config.num_executors, config.workload->work()};
}

struct EpisodeSpec {
  uint64_t seed = 0;
  std::optional<Time> time_limit = std::nullopt;                // else from mean_time_limit
  std::optional<std::vector<Arrival>> arrivals = std::nullopt;  // else drawn
  Time latest_limit = kNever;  // the time limit is no later than this
};

}  // namespace dagpool
