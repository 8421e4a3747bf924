#include "host/rules/hindrances.hpp"

#include <algorithm>

namespace dagpool {
namespace {

// A log's CPU times are trusted within this factor. They leave out the JVM's other threads.
constexpr double kCpuTolerance = 1.25;

// It solves SharedCores::stretch_of for a machine whose recorded tasks were all like these.
Unhindered without_contention(const Usage& recorded, double cores, double driver) {
  if (recorded.crowd == 0 || recorded.cpu == 0) return {1, recorded.cpu};
  const double not_fetching = 1 - recorded.fetch;
  const double if_all_compute =
      std::min((recorded.crowd + driver) / cores, kCpuTolerance * not_fetching / recorded.cpu);
  const double cpu = kCpuTolerance * recorded.cpu;
  const double spare = cores - recorded.crowd * cpu;
  const double stretch =
      std::max(spare > 0 ? std::min(driver / spare, if_all_compute) : if_all_compute, 1.0);
  const double runnable = std::min(cpu * stretch, not_fetching);
  const double alone = 1 - runnable + runnable / stretch;
  return {alone, runnable / stretch / alone};
}

}  // namespace

std::vector<Unhindered> unhindered_stages(const EnvConfig& config, double driver_threads) {
  std::vector<Unhindered> stages(config.workload->dags().stages().size());
  for (int32_t stage = 0; Unhindered & own : stages) {
    const Usage recorded = config.workload->usage(stage++);
    own =
        without_contention(recorded, config.machine_cores.value_or(limits::kTime), driver_threads);
    own.factor *= 1 - recorded.warmup;
  }
  return stages;
}

// Only stages that left no core free can tell. Without any, it is the most: one thread.
double driver_threads(const EnvConfig& config) {
  if (!config.machine_cores || config.machines > 1) return 0;
  const Workload& workload = *config.workload;
  double threads = 0;
  double work = 0;
  for (int32_t stage = 0; stage < std::ssize(workload.dags().stages()); ++stage) {
    const Usage own = workload.usage(stage);
    if (own.cpu == 0 || own.crowd == 0 || own.crowd + 0.5 < *config.machine_cores) continue;
    const double weight = workload.num_tasks(stage) * workload.initial_estimate(stage) * own.cpu;
    const double others = *config.machine_cores * (1 - own.fetch) / own.cpu - own.crowd;
    threads += weight * std::clamp(others, -1.0, 2.0);
    work += weight;
  }
  return work == 0 ? 1 : std::clamp(threads / work, 0.0, 1.0);
}

}  // namespace dagpool
