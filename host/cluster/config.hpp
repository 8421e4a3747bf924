// What follows from an environment's settings, and the settings of one episode in it.
#pragma once

#include <optional>
#include <vector>

#include "dagpool/settings.hpp"
#include "host/cluster/rule_set.hpp"
#include "host/observation/scheduler.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {

// Throws std::invalid_argument, naming the setting, unless a simulator can run with these.
void validate(const EnvConfig& config);

// The rate of drawn arrivals, in jobs per ms. Where episodes draw their own, it is the highest.
double arrival_rate(const EnvConfig& config);

// What an episode with this seed draws from the settings' ranges.
int32_t executors_of_episode(const EnvConfig& config, uint64_t seed);
double arrival_rate_of_episode(const EnvConfig& config, uint64_t seed);

// The least ms that a job could take alone in the cluster, going by the true estimates.
double ideal_duration(const Workload& workload, TemplateId dag, int32_t num_executors);

// How many classes decisions choose among, or 0 if they name none. One class is as good as none,
// but for rules that always offer pairs of a stage and a class.
inline int32_t classes_on_offer(const EnvConfig& config) {
  const auto count = static_cast<int32_t>(config.classes.size());
  return count > 1 ? count : row_of(config.rules).offers_pairs ? 1 : 0;
}

// Whether episodes have the recorded durations, slots and callers, besides the recorded arrivals.
inline bool replays(const EnvConfig& config) {
  return config.rules == Rules::kSpark && config.arrivals == ArrivalMode::kRecorded;
}

// Whether slots belong to executors: see Fleet.
inline bool has_fleet(const EnvConfig& config) {
  return config.dynamic_allocation || config.machine_cores;
}

// Whether a replay's slots come and go as they were recorded.
bool follows_recorded_slots(const EnvConfig& config);

// Whether tasks lose the warm-up or the contention that they were recorded with: see Unhindered.
inline bool takes_hindrances_out(const EnvConfig& config) {
  return has_fleet(config) ||
         (replays(config) && config.workload->has_warmups() && !follows_recorded_slots(config));
}

// Whether the cost is more than the jobs' durations, a signal aside.
inline bool has_own_cost(const EnvConfig& config) {
  return config.objective != Objective::kDuration || config.slot_weight > 0;
}

// Never kAuto.
inline Knowledge knowledge_of(const EnvConfig& config) {
  if (config.knowledge != Knowledge::kAuto) return config.knowledge;
  return row_of(config.rules).has_driver ? Knowledge::kDriver : Knowledge::kAll;
}

// The workload whose templates the observations name.
inline const std::shared_ptr<const Workload>& shown_workload(const EnvConfig& config) {
  return knowledge_of(config) == Knowledge::kDriver ? config.workload->unknown() : config.workload;
}

inline ActionSpace actions_of(const EnvConfig& config) {
  return actions_of(config.rules, config.signal != nullptr);
}

inline ClusterView cluster_of(const EnvConfig& config) {
  const Workload& shown = *shown_workload(config);
  WorkView work = shown.work(config.hide_estimates);
  if (knowledge_of(config) == Knowledge::kDriver) work.first_unknown = 0;
  return {shown.dags().view(), config.num_executors, work, actions_of(config),
          classes_on_offer(config)};
}

struct EpisodeSpec {
  uint64_t seed = 0;
  std::optional<Time> time_limit = std::nullopt;                // else from mean_time_limit
  std::optional<std::vector<Arrival>> arrivals = std::nullopt;  // else drawn
  Time latest_limit = kNever;  // the time limit is no later than this
};

}  // namespace dagpool
