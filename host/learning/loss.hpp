// The losses of one sample, with their derivatives, for the SIMD and CUDA kernels.
#pragma once

#include <array>
#include <cmath>
#include <utility>

#include "host/learning/batch.hpp"
#include "host/learning/experience.hpp"

namespace dagpool {

enum class Algorithm : uint8_t { kPpo, kVpg, kImitation };  // settings name the first two

// Arrays with an entry for each step of an iteration, in the memory of the network that reads them.
struct Samples {
  const Step* steps = nullptr;
  const float* advantages = nullptr;
  // If given, they receive the values under the present weights.
  float* log_probs = nullptr;
  float* entropies = nullptr;
  const float* value_targets = nullptr;  // if there is a critic
};

// Sums over samples inside a network, means over the batch outside it.
struct LossTerms {
  double policy = 0;
  double entropy = 0;
  double kl = 0;
  double clipped = 0;  // 1 for a sample whose ratio lies outside PPO's range

  DAGPOOL_SHARED void add(const LossTerms& other, double weight = 1) {
    policy += weight * other.policy;
    entropy += weight * other.entropy;
    kl += weight * other.kl;
    clipped += weight * other.clipped;
  }
};

// The terms by name, for sums over ranks and for Python.
inline constexpr std::array kLossTerms{
    std::pair("policy", &LossTerms::policy), std::pair("entropy", &LossTerms::entropy),
    std::pair("kl", &LossTerms::kl), std::pair("clipped", &LossTerms::clipped)};

// Sums of a batch's advantages, taken about one of them so that the variance keeps its precision.
struct Moments {
  double sum = 0;
  double sum_of_squares = 0;

  DAGPOOL_SHARED void add(double deviation) {
    sum += deviation;
    sum_of_squares += deviation * deviation;
  }
  DAGPOOL_SHARED void add(const Moments& other) {
    sum += other.sum;
    sum_of_squares += other.sum_of_squares;
  }
};

struct Normaliser {
  float mean = 0;
  float scale = 0;

  DAGPOOL_SHARED static Normaliser from(const Moments& moments, double origin, int64_t size) {
    if (size < 2) return {0, 0};
    const auto count = static_cast<double>(size);
    const double mean = moments.sum / count;
    const double variance = (moments.sum_of_squares - moments.sum * mean) / (count - 1);
    return {static_cast<float>(origin + mean),
            static_cast<float>(1 / (sqrt(greater(variance, 0.0)) + 1e-8))};
  }
  DAGPOOL_SHARED float operator()(float advantage) const { return (advantage - mean) * scale; }
};

struct LossSpec {
  Algorithm algorithm = Algorithm::kPpo;
  float clip_range = 0.2F;
  float entropy_coeff = 0;
  // For a batch that is one rank's share of a larger one. Otherwise the batch normalises itself.
  bool normaliser_given = false;
  Normaliser normaliser = {};
};

// These two are for advantages in host memory.
inline Moments moments_of(const float* advantages, const Batch& batch, double origin) {
  Moments moments;
  batch.for_each_run([&](std::span<const int64_t> steps) {
    for (const int64_t step : steps) moments.add(advantages[step] - origin);
  });
  return moments;
}

inline Normaliser normaliser_of(const float* advantages, const Batch& batch, const LossSpec& loss) {
  if (loss.normaliser_given) return loss.normaliser;
  const double origin = advantages[batch.order(batch.begin)];
  return Normaliser::from(moments_of(advantages, batch, origin), origin, batch.size());
}

struct SampleLoss {
  float policy;
  float d_log_prob;  // of `policy`
  float kl;
  bool is_clipped = false;
};

DAGPOOL_SHARED SampleLoss sample_loss(const LossSpec& spec, float advantage, float log_prob,
                                      float old_log_prob) {
  if (spec.algorithm == Algorithm::kImitation) return {-log_prob, -1, 0};
  const float log_ratio = log_prob - old_log_prob;
  const float excess = expm1f(log_ratio);  // the ratio minus 1, exact near 0
  const float kl = excess - log_ratio;
  if (spec.algorithm == Algorithm::kVpg) return {-advantage * log_prob, -advantage, kl};

  const float surrogate = advantage * (1 + excess);
  const float clipped =
      advantage * (1 + lesser(greater(excess, -spec.clip_range), spec.clip_range));
  if (clipped < surrogate) return {-clipped, 0, kl, true};
  return {-surrogate, -surrogate, kl, fabsf(excess) > spec.clip_range};
}

// The factor that brings an action's entropy into [0, 1].
DAGPOOL_SHARED float entropy_scale(int32_t num_executors, int32_t num_rows) {
  const float choices = static_cast<float>(num_executors) * static_cast<float>(num_rows);
  return choices > 1 ? 1 / logf(choices) : 0;
}

}  // namespace dagpool
