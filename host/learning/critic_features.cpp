#include "host/learning/critic_features.hpp"

#include <algorithm>
#include <cmath>

#include "host/cluster/job_loads.hpp"

namespace dagpool {

CriticFeatures critic_features_of(std::span<JobLoad> jobs, int32_t num_executors, double beta) {
  const auto felt = [rate = static_cast<float>(beta)](float seconds) {
    return seconds / (1 + rate * seconds);
  };
  const float share_of_executor = 1 / static_cast<float>(num_executors);
  std::ranges::sort(jobs, {}, &JobLoad::work);

  float backlog = 0;
  float queueing = 0;  // if the smallest job always came first
  float works = 0;
  float roots = 0;
  float paths = 0;
  float bounds = 0;
  float mixed = 0;
  float stages = 0;
  float busy = 0;
  float paces = 0;
  for (const JobLoad& job : jobs) {
    const float seconds = static_cast<float>(job.work) * 1e-3F * share_of_executor;
    const float work = felt(seconds);
    const float path = felt(static_cast<float>(job.path) * 1e-3F);
    const float share = static_cast<float>(job.executors) * share_of_executor;
    backlog += seconds;
    queueing += felt(backlog);
    works += work;
    roots += std::sqrt(work);
    paths += path;
    bounds += std::max(path, felt(backlog));
    mixed += std::sqrt(path * felt(backlog));
    stages += static_cast<float>(job.stages);
    busy += share;
    paces += std::sqrt(work) * share;
  }
  const auto count = static_cast<float>(jobs.size());
  const float all = felt(backlog);
  return {{count, count * count, all, all * all, all * count, queueing, works, roots, paths, bounds,
           mixed, stages, stages * all, busy, paces},
          0};
}

CriticFeatures critic_features_of(std::span<JobLoad> jobs, const Cluster& cluster, int env,
                                  double beta) {
  const Env& state = cluster.envs[env];
  CriticFeatures features = critic_features_of(jobs, state.num_executors, beta);
  if (cluster.config.signal_weight == 0) return features;
  const SignalFacts signal = cluster.signal->facts(state);
  float seconds = 0;
  for (const JobLoad& job : jobs) seconds += static_cast<float>(job.work) * 1e-3F;
  const float lowest = signal.range(12).low;
  features.values[4] = static_cast<float>(cluster.signal->weighed_deposit(state) * 1e-3);
  features.values[7] = seconds * signal.price(signal.value);
  features.values[10] = seconds * signal.price(signal.mean(3));
  features.values[12] = seconds * signal.price(lowest);
  features.values[14] = static_cast<float>(jobs.size()) * signal.price(signal.value - lowest);
  return features;
}

}  // namespace dagpool
