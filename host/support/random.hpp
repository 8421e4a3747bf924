// Counter-based random numbers. Every draw is a pure function of a key and an index, so results do
// not depend on threads, batch sizes or the device.
#pragma once

#include "host/support/types.hpp"

namespace dagpool {

inline constexpr uint64_t kGoldenGamma = 0x9E3779B97F4A7C15;

// The output function of SplitMix64.
DAGPOOL_SHARED constexpr uint64_t mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// Draw number `index` of the stream `key`. A draw can be the key of a further stream.
DAGPOOL_SHARED constexpr uint64_t draw(uint64_t key, uint64_t index) {
  return mix(key + kGoldenGamma * (index + 1));
}

// The uses of one seed. An episode's jobs take the indices from 0 up, so these count from the top.
enum class Use : uint8_t {
  kArrivalGaps,
  kTemplates,
  kTimeLimit,
  kEpisodes,
  kActions,
  kShuffles,
  kWeights,
  kTraining,
  kValidation,
  kTuning,
  kClusterSize,
  kLoad,
  kEstimates,
  kTeacher,
  kMemory,
  kSignal,
  kOffers,
  kForks,
  kRunningTasks,
  kHiddenStages,
};

DAGPOOL_SHARED constexpr uint64_t stream(uint64_t seed, Use use) {
  return draw(seed, ~uint64_t{1} - static_cast<uint64_t>(use));
}

DAGPOOL_SHARED constexpr uint32_t high_half(uint64_t bits) {
  return static_cast<uint32_t>(bits >> 32);
}

DAGPOOL_SHARED constexpr uint32_t low_half(uint64_t bits) {
  return static_cast<uint32_t>(bits);
}

// Uniform in [0, count).
DAGPOOL_SHARED constexpr int32_t uniform_index(uint32_t bits, int32_t count) {
  return static_cast<int32_t>((uint64_t{bits} * static_cast<uint32_t>(count)) >> 32);
}

// Uniform in [0, 1).
DAGPOOL_SHARED constexpr float uniform_float(uint32_t bits) {
  return static_cast<float>(bits >> 8) * 0x1p-24F;
}

// Exponential with mean 1, the same to the last bit on every platform.
double exponential(uint64_t bits);

// Normal with mean 0 and variance 1. Its last bits may differ between C libraries.
double normal(uint64_t bits);

// The next draws of one stream, for code that runs in sequence.
class RandomStream {
 public:
  explicit RandomStream(uint64_t key) : key_(key) {}

  uint64_t bits() { return draw(key_, next_++); }
  int between(int low, int high) { return low + uniform_index(low_half(bits()), high - low + 1); }
  double uniform(double low, double high) {
    return low + (high - low) * uniform_float(low_half(bits()));
  }
  bool chance(double probability) { return uniform(0, 1) < probability; }

 private:
  uint64_t key_;
  uint64_t next_ = 0;
};

}  // namespace dagpool
