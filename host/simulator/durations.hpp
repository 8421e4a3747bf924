// Turns a task's 64-bit draw into its duration.
#pragma once

#include <vector>

#include "host/random.hpp"
#include "host/simulator/config.hpp"

namespace dagpool {

// What an executor did before it launches a task.
enum class Warmth : uint8_t { kCold, kOtherStage, kSameStage };

class DurationSampler {
 public:
  explicit DurationSampler(const EnvConfig& config);

  // `stage` is its number in the workload; `attached` counts the executors attached to its job.
  [[nodiscard]] Duration sample(int32_t stage, int32_t attached, Warmth warmth,
                                uint64_t bits) const {
    const RungChoice choice = choices_[attached];
    const int32_t rung = choice.upper - static_cast<int32_t>(high_half(bits) < choice.lower_below);
    const RungLists& lists = workload_->lists(stage)[rung];
    if (warmth == Warmth::kCold) {
      return pick(lists.cold, bits) + (lists.cold_needs_warmup ? warmup_delay_ : 0);
    }
    return pick(warmth == Warmth::kSameStage ? lists.rest : lists.first, bits);
  }

 private:
  // The rung under `upper` is used when the draw's high half is less than `lower_below`.
  struct RungChoice {
    int32_t upper;
    uint32_t lower_below;
  };

  [[nodiscard]] Duration pick(DurationList list, uint64_t bits) const {
    return workload_->durations()[list.offset + uniform_index(low_half(bits), list.length)];
  }

  const Workload* workload_;
  Duration warmup_delay_;
  std::vector<RungChoice> choices_;  // [executors attached]
};

}  // namespace dagpool
