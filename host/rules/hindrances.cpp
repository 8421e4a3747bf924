#include "host/rules/hindrances.hpp"

#include <algorithm>

namespace dagpool {
namespace {

// A machine counts as full if its tasks' CPU times would fill it at this factor, because they leave
// out the kernel and the JVM's other threads.
constexpr double kUncountedCpu = 1.25;
// At its busiest, a driver plans in one thread and compiles in another.
constexpr double kMostDriverThreads = 2;

// On a full machine, tasks are taken to have waited for a core whenever they neither computed nor
// fetched, as far as their number explains that. The neighbours are taken to be like them.
Unhindered without_contention(const Usage& recorded, double cores, double driver) {
  const bool was_full = kUncountedCpu * recorded.cpu * recorded.crowd + driver > cores;
  if (!was_full || recorded.cpu == 0 || recorded.crowd == 0) return {1, recorded.cpu};
  const double threads = recorded.crowd + (driver > 0 ? kMostDriverThreads : 0);
  const double runnable = std::min(recorded.cpu * threads / cores, 1 - recorded.fetch);
  const double alone = 1 - std::max(runnable - recorded.cpu, 0.0);
  return {alone, std::min(recorded.cpu / alone, 1.0)};
}

}  // namespace

std::vector<Unhindered> unhindered_stages(const EnvConfig& config, double driver) {
  std::vector<Unhindered> stages(config.workload->dags().stages().size());
  for (int32_t stage = 0; Unhindered & own : stages) {
    const Usage recorded = config.workload->usage(stage++);
    own = without_contention(recorded, config.machine_cores.value_or(limits::kTime), driver);
    own.factor *= 1 - recorded.warmup;
  }
  return stages;
}

// Only stages that left no core free can tell. Without any, it is half.
double driver_cpu(const EnvConfig& config) {
  if (!config.machine_cores || config.machines > 1) return 0;
  const double cores = *config.machine_cores;
  const Workload& workload = *config.workload;
  double left_over = 0;
  double stretch = 0;
  double work = 0;
  for (int32_t stage = 0; stage < std::ssize(workload.dags().stages()); ++stage) {
    const Usage own = workload.usage(stage);
    if (own.cpu == 0 || own.crowd == 0 || own.crowd + 0.5 < cores) continue;
    const double weight = workload.num_tasks(stage) * workload.initial_estimate(stage) * own.cpu;
    left_over += weight * std::clamp(cores - own.crowd * own.cpu, -1.0, 1.0);
    stretch +=
        weight * std::clamp((1 - own.fetch) / own.cpu, 1.0, std::max((own.crowd + 1) / cores, 1.0));
    work += weight;
  }
  if (work == 0) return 0.5;
  return left_over <= 0 ? 0 : 1 / std::max(work / left_over - stretch / work + 1, 1.0);
}

}  // namespace dagpool
