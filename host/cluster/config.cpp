#include "host/cluster/config.hpp"

#include <algorithm>
#include <cmath>

#include "host/cluster/classes.hpp"
#include "host/support/random.hpp"
#include "host/support/settings.hpp"
#include "host/workload/workload_file.hpp"

namespace dagpool {
namespace {

double rate_for(double load, int32_t num_executors, const EnvConfig& config) {
  double speeds = 0;
  for (const ExecutorClass& own : config.classes) speeds += own.count * own.speed;
  const double mean_speed = config.classes.empty() ? 1 : speeds / config.num_executors;
  return load * num_executors * mean_speed / greater(config.workload->mean_work(), 1.0);
}

// That is the standard one, or what load_env gives for a cluster of some size.
bool has_default_rate(const EnvConfig& config) {
  const double size = config.job_arrival_rate.value_or(0) / rate_for(kLoadOfFiles, 1, config);
  return config.job_arrival_rate == EnvConfig().job_arrival_rate ||
         (size > 0.5 && std::abs(size - std::round(size)) < 1e-9);
}

void check_for_spark(const EnvConfig& config) {
  if (config.estimate_noise > 0 && config.knowledge == Knowledge::kAuto) {
    reject("estimate_noise needs estimates: under Spark's rules, set knowledge=history too");
  }
  const int32_t fewest = config.min_executors.value_or(config.num_executors);
  if (const int32_t needed = config.workload->largest_gang(); needed > fewest) {
    reject("the workload ", config.workload->name(), " has a barrier stage or a task that takes ",
           needed, " slots at once, so it cannot run on ", fewest);
  }
}

void check_signal(const EnvConfig& config) {
  if (config.min_signal_weight > config.signal_weight) {
    reject("min_signal_weight needs a signal_weight that is at least as high");
  }
  if (config.signal) return;
  if (config.signal_weight > 0) reject("signal_weight needs a signal");
  if (config.forecast_error > 0) reject("forecast_error needs a signal");
  if (config.wait_limit) reject("wait_limit needs a signal");
}

void check_executors(const EnvConfig& config) {
  const EnvConfig usual;
  const auto needs_allocation = [&](auto field, const char* name) {
    if (!config.dynamic_allocation && config.*field != usual.*field) {
      reject(name, " needs dynamic_allocation=true");
    }
  };
  needs_allocation(&EnvConfig::min_slots, "min_slots");
  needs_allocation(&EnvConfig::initial_slots, "initial_slots");
  needs_allocation(&EnvConfig::allocation_ratio, "allocation_ratio");
  needs_allocation(&EnvConfig::backlog_timeout, "backlog_timeout");
  needs_allocation(&EnvConfig::idle_timeout, "idle_timeout");
  needs_allocation(&EnvConfig::slot_weight, "slot_weight");
  if (config.machines > 1 && !config.machine_cores) reject("machines needs machine_cores");
  if (!has_fleet(config)) return;

  const char* name = config.dynamic_allocation ? "dynamic_allocation" : "machine_cores";
  if (config.rules != Rules::kSpark) reject(name, " needs rules=spark");
  if (config.classes.size() > 1 || config.min_executors) {
    reject(name,
           " works neither with several classes or resource profiles, nor with min_executors");
  }
  if (config.num_executors % config.executor_slots != 0) {
    reject("num_executors (", config.num_executors, ") counts slots, so it must be a multiple of ",
           "executor_slots (", config.executor_slots, ")");
  }
  if (std::max(config.min_slots, config.initial_slots) > config.num_executors) {
    reject("min_slots or initial_slots is more than num_executors (", config.num_executors, ")");
  }
  if (config.dynamic_allocation && !config.startup_delay) {
    reject(
        "dynamic_allocation needs startup_delay: the ms from an executor's request to its start");
  }
  if (config.machine_cores && config.num_executors > config.machines * limits::kSlotsSharingCores) {
    reject("at most ", limits::kSlotsSharingCores, " slots can share the cores of one machine");
  }
}

}  // namespace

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
  if (config.load && config.job_arrival_rate && !has_default_rate(config)) {
    reject("load would override job_arrival_rate: clear one of them");
  }
  if (config.min_executors > config.num_executors) {
    reject("min_executors is more than num_executors (", config.num_executors, ")");
  }
  if (config.min_load > config.load) reject("min_load needs a load that is at least as high");
  if (knowledge_of(config) != Knowledge::kAll && config.rules != Rules::kSpark) {
    reject("knowledge can be limited only under rules=spark");
  }
  if (config.max_wait && config.rules != Rules::kSpark) reject("max_wait needs rules=spark");
  if (config.rules == Rules::kSpark) check_for_spark(config);
  if (config.min_executors && classes_on_offer(config) > 0) {
    reject("min_executors works neither with several classes nor under rules=dispatch");
  }
  const Classes checked(config);
  check_signal(config);
  check_executors(config);
  if (config.hide_estimates && config.estimate_noise > 0) {
    reject("give hide_estimates or estimate_noise, not both");
  }
  if (config.cost_function && (config.beta != 0 || has_own_cost(config))) {
    reject(
        "a cost_function is paid at the end of the episode, so it takes no objective and no "
        "discount (beta, or trainer.beta_discount), nor a slot_weight");
  }
}

// Only if the most slots that the workload has recorded are just the cluster's.
bool follows_recorded_slots(const EnvConfig& config) {
  if (!replays(config) || config.fixed_slots || config.min_executors || has_fleet(config)) {
    return false;
  }
  const Application& application = config.workload->application();
  if (classes_on_offer(config) == 0) return application.most_slots(kNone) == config.num_executors;
  return std::ranges::all_of(config.classes, [&](const ExecutorClass& own) {
    const int32_t name = config.workload->needs().find(own.name);
    return name != kNone && application.most_slots(name) == own.count;
  });
}

double arrival_rate(const EnvConfig& config) {
  if (config.load) return rate_for(*config.load, config.num_executors, config);
  return config.job_arrival_rate.value_or(*EnvConfig().job_arrival_rate);
}

int32_t executors_of_episode(const EnvConfig& config, uint64_t seed) {
  const int32_t fewest = config.min_executors.value_or(config.num_executors);
  return RandomStream(stream(seed, Use::kClusterSize)).between(fewest, config.num_executors);
}

double arrival_rate_of_episode(const EnvConfig& config, uint64_t seed) {
  if (!config.load) return arrival_rate(config);
  const double load = RandomStream(stream(seed, Use::kLoad))
                          .uniform(config.min_load.value_or(*config.load), *config.load);
  return rate_for(load, executors_of_episode(config, seed), config);
}

double ideal_duration(const Workload& workload, TemplateId dag, int32_t num_executors) {
  return std::max(
      {workload.longest_path(dag), workload.work().total_work[dag] / num_executors, 1.0});
}

}  // namespace dagpool
