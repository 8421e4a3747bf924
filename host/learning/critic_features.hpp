// The few numbers by which the linear critic knows a state. They are the number of jobs, the sums
// of their true remaining work, longest paths and stages, the time that they would queue if the
// smallest came first, and products and roots of those. With a weighed signal, five of them are the
// deposits and the work at present and coming values.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace dagpool {

class Cluster;
struct JobLoad;

inline constexpr int kNumCriticFeatures = 15;
// From here on, they also say where the executors are.
inline constexpr int kFirstExecutorFeature = 13;

struct CriticFeatures {
  std::array<float, kNumCriticFeatures> values;
  int32_t num_arrived;  // in the rollout so far
};

// It sorts the jobs. Times that lie beyond the horizon of the discount `beta` count for less.
CriticFeatures critic_features_of(std::span<JobLoad> jobs, int32_t num_executors, double beta);
// The same for the jobs of that environment. Where a signal has a weight, its features take the
// place of the five that tell least.
CriticFeatures critic_features_of(std::span<JobLoad> jobs, const Cluster& cluster, int env,
                                  double beta);

}  // namespace dagpool
