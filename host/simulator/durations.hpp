// Turns a task's 64-bit draw into its duration.
#pragma once

#include <array>
#include <bit>
#include <vector>

#include "host/random.hpp"
#include "host/simulator/config.hpp"

namespace dagpool {

// What an executor did before it launches a task.
enum class Warmth : uint8_t { kCold, kOtherStage, kSameStage };

// A stage's draws are counted back from its last task's, so that `remaining` alone says which is
// next.
constexpr uint64_t last_draw_counter(uint64_t stage_key, int32_t num_tasks) {
  return stage_key + kGoldenGamma * num_tasks;
}

// The draw of the task whose launch leaves `left` remaining.
constexpr uint64_t task_draw(uint64_t last_counter, int32_t left) {
  return mix(last_counter - kGoldenGamma * left);
}

// The durations of a stage's coming tasks. Drawn one at a time, each would make the event loop wait
// for a hash and a cache miss; drawn together, those overlap.
struct alignas(64) DrawnAhead {
  static constexpr int kCount = 16;

  Duration& at(int32_t left) { return durations[static_cast<uint32_t>(left) % kCount]; }

  std::array<Duration, kCount> durations;
};

class DurationSampler {
 public:
  explicit DurationSampler(const EnvConfig& config);

  // `stage` is its number in the workload; `attached` counts the executors attached to its job.
  [[nodiscard]] Duration sample(int32_t stage, int32_t attached, Warmth warmth,
                                uint64_t bits) const {
    const RungLists& lists = workload_->lists(stage)[choices_[attached].rung(bits)];
    if (warmth == Warmth::kCold) {
      return pick(lists.cold, bits) + (lists.cold_needs_warmup ? warmup_delay_ : 0);
    }
    return pick(warmth == Warmth::kSameStage ? lists.rest : lists.first, bits);
  }

  // The same, with Warmth::kSameStage, for the tasks whose launches leave `left`, `left` - 1, ...
  // remaining, down to the multiple of DrawnAhead::kCount that it returns.
  int32_t sample_ahead(int32_t stage, int32_t attached, uint64_t last_counter, int32_t left,
                       DrawnAhead& out) const {
    const RungChoice choice = choices_[attached];
    const RungLists* lists = workload_->lists(stage);
    const DurationList upper = lists[choice.upper].rest;
    const DurationList lower = lists[choice.rung(0)].rest;
    const int32_t lowest = left - left % DrawnAhead::kCount;
    for (int32_t at = left - lowest; at >= 0; --at) {
      const uint64_t bits = task_draw(last_counter, lowest + at);
      // A mask, because compilers make a branch of the choice, and it is a coin toss.
      const uint64_t if_lower = high_half(bits) < choice.lower_below ? ~uint64_t{0} : 0;
      const auto both = std::bit_cast<uint64_t>(upper) ^ std::bit_cast<uint64_t>(lower);
      const auto list =
          std::bit_cast<DurationList>(std::bit_cast<uint64_t>(upper) ^ (both & if_lower));
      out.durations[at] = pick(list, bits);
    }
    return lowest;
  }

 private:
  // The rung under `upper` is used when the draw's high half is less than `lower_below`.
  struct RungChoice {
    int32_t upper;
    uint32_t lower_below;

    [[nodiscard]] int32_t rung(uint64_t bits) const {
      return upper - static_cast<int32_t>(high_half(bits) < lower_below);
    }
  };

  [[nodiscard]] Duration pick(DurationList list, uint64_t bits) const {
    return workload_->durations()[list.offset + uniform_index(low_half(bits), list.length)];
  }

  const Workload* workload_;
  Duration warmup_delay_;
  std::vector<RungChoice> choices_;  // [executors attached]
};

}  // namespace dagpool
