// Turns a task's 64-bit draw into its duration.
#pragma once

#include <vector>

#include "host/cluster/classes.hpp"
#include "host/cluster/config.hpp"
#include "host/cluster/records.hpp"
#include "host/support/random.hpp"

namespace dagpool {

// A stage's draws are counted back from its last task's, so that `remaining` alone says which is
// next.
constexpr uint64_t last_draw_counter(uint64_t stage_key, int32_t num_tasks) {
  return stage_key + kGoldenGamma * num_tasks;
}

// The draw of the task whose launch leaves `left` remaining.
DAGPOOL_SHARED constexpr uint64_t task_draw(uint64_t last_counter, int32_t left) {
  return mix(last_counter - kGoldenGamma * left);
}

// The rung under `upper` is used when the draw's high half is less than `lower_below`.
struct RungChoice {
  int32_t upper;
  uint32_t lower_below;

  [[nodiscard]] DAGPOOL_SHARED int32_t rung(uint64_t bits) const {
    return upper - static_cast<int32_t>(high_half(bits) < lower_below);
  }
};

// One for each number of executors that can be attached to a job.
std::vector<RungChoice> rung_choices(const EnvConfig& config);

// A view of a workload's durations and of its rung_choices().
struct DurationSampler {
  DurationSampler(const EnvConfig& config, const RungChoice* rung_choices,
                  const Classes* classes = nullptr);

  // `stage` is its number in the workload.
  [[nodiscard]] DAGPOOL_SHARED const RungLists* lists_of(int32_t stage) const {
    return lists + ptrdiff_t{stage} * num_rungs;
  }

  // In a replay, its attempts in the order of their launches. If that is empty, they are drawn.
  [[nodiscard]] DAGPOOL_SHARED DurationList recorded(int32_t stage) const {
    return replayed == nullptr ? DurationList{} : replayed[stage].recorded;
  }

  static DurationList list_of(const RungLists& rung, Warmth warmth) {
    return warmth == Warmth::kCold        ? rung.cold
           : warmth == Warmth::kSameStage ? rung.rest
                                          : rung.first;
  }
  // `attached` counts the executors attached to the stage's job.
  [[nodiscard]] Duration sample(int32_t stage, int32_t attached, Warmth warmth,
                                uint64_t bits) const {
    const RungLists& rung = lists_of(stage)[choices[attached].rung(bits)];
    const bool cold = warmth == Warmth::kCold;
    const DurationList list = list_of(rung, warmth);
    return durations[list.offset + uniform_index(low_half(bits), list.length)] +
           (cold && rung.cold_needs_warmup ? warmup_delay : 0);
  }

  // Whether sample() gives the same for all bits.
  [[nodiscard]] bool is_certain(int32_t stage, int32_t attached, Warmth warmth) const;

  // What a task of that duration takes on an executor of a class that it fits. It needs `scaling`.
  [[nodiscard, gnu::cold, gnu::noinline]] Duration scaled(Duration duration, int32_t stage,
                                                          ClassId of_class) const;

  DurationView durations;
  const RungLists* lists;     // [stage, rung]
  const RungChoice* choices;  // [executors attached]
  int32_t num_rungs;
  Duration warmup_delay;
  const StageTiming* replayed;  // [stage] in a replay, and else null
  const Classes* scaling;       // null if all factors are 1
  bool depends_on_executor;     // so that the innermost loop must leave launches to the rules
};

}  // namespace dagpool
