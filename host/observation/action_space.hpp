// The numbers by which users know decisions. Nothing else checks them, masks them or maps them.
//
//   an Action      stage_idx, num_exec and class_idx. Those without a stage have a stage_idx of
//                  -1, -2 and so on, and waiting has kWait.
//   a flat action  row * executors + the class's first executor + num_exec - 1. The decisions
//                  without a stage follow the rows, and waiting comes last.
//
// An observation with classes must have facts too.
#pragma once

#include <array>
#include <span>

#include "host/observation/packed.hpp"

namespace dagpool {

inline constexpr std::array kOnlyDecline{Decision::decline()};

class ActionSpace {
 public:
  struct Options {
    bool allows_stageless = true;
    bool clips = false;  // makes an illegal action legal, instead of refusing it
    // For flat actions.
    int32_t max_rows = 0;
    int32_t num_executors = 0;
  };

  // `stageless` lists what a set of rules can decide without a stage, and must outlive this.
  explicit ActionSpace(std::span<const Decision> stageless, bool waits = false)
      : stageless_(stageless.data()), num_known_(static_cast<int32_t>(stageless.size())) {
    for (const Decision decision : stageless) kinds_ |= 1U << decision.kind;
    if (waits) kinds_ |= 1U << Decision::kWaiting;
  }
  ActionSpace() : ActionSpace(kOnlyDecline) {}
  [[nodiscard]] ActionSpace with(Options options) const {
    ActionSpace space = *this;
    space.options_ = options;
    return space;
  }

  // Whether the rules know that kind, even if the options rule it out.
  [[nodiscard]] DAGPOOL_SHARED bool has(Decision::Kind kind) const {
    return (kinds_ >> kind & 1U) != 0;
  }
  [[nodiscard]] DAGPOOL_SHARED int32_t num_stageless() const {
    return options_.allows_stageless ? num_known_ : 0;
  }
  [[nodiscard]] bool is_flat() const { return options_.max_rows > 0; }
  [[nodiscard]] DAGPOOL_SHARED int64_t num_flat() const {
    return first_stageless() + num_without_stage();
  }

  // These two throw std::invalid_argument for an illegal action.
  [[nodiscard]] Decision from_action(const Observation& seen, int64_t stage_idx, int64_t num_exec,
                                     int64_t class_idx = kNone) const;
  [[nodiscard]] Decision from_flat(const Observation& seen, int64_t action) const;
  [[nodiscard]] Action to_action(const Observation& seen, Decision decision) const;
  [[nodiscard]] int64_t to_flat(const Observation& seen, Decision decision) const;

  // Sets the legal flat actions in a mask that is all false. graph_writer.hpp describes the Team.
  // `is_offered` is [rows, classes].
  template <class Team>
  DAGPOOL_KERNEL void write_mask(const Observation& seen, const bool* is_schedulable,
                                 const bool* is_offered, int32_t num_rows, bool* mask) const {
    const int32_t executors = options_.num_executors;
    const int32_t classes = seen.num_classes;
    Team::for_each(num_rows, [&](int32_t row) {
      if (!is_schedulable[row]) return;
      bool* own = mask + int64_t{row} * executors;
      if (!seen.has_classes()) return Team::write_prefix(own, executors, seen.committable);
      for (ClassId id = 0; id < classes; ++id) {
        if (!is_offered[int64_t{row} * classes + id]) continue;
        const ClassFacts facts = seen.class_facts()[id];
        Team::write_prefix(own + facts.first, facts.size, facts.most_executors());
      }
    });
    Team::fill(mask + first_stageless(), num_without_stage(), true);
  }

 private:
  [[nodiscard]] DAGPOOL_SHARED int64_t first_stageless() const {
    return int64_t{options_.max_rows} * options_.num_executors;
  }
  // Waiting cannot stall an episode, so the options never rule it out.
  [[nodiscard]] DAGPOOL_SHARED int32_t num_without_stage() const {
    return num_stageless() + (has(Decision::kWaiting) ? 1 : 0);
  }
  [[nodiscard]] int32_t place_of(Decision stageless) const;
  [[nodiscard]] Decision with_class(const Observation& seen, int32_t stage_idx, int64_t num_exec,
                                    int64_t class_idx) const;

  const Decision* stageless_;  // in host memory: a kernel has a copy, but must not follow it
  int32_t num_known_;
  uint32_t kinds_ = 1U << Decision::kAssign;
  Options options_;
};

// The row of a candidate's stage.
int32_t row_of_candidate(const Observation& observation, int32_t candidate);

// The pair that a schedulable stage gets when no class is named. It is the one that starts first,
// then the fastest, then the one with the least memory, and then the first.
int32_t usual_pair(const Observation& observation, int32_t stage_idx);

// Those of one stage, by its `stage_idx` or its `slot`.
std::span<const Pair> pairs_of(const Observation& observation, int32_t stage,
                               int32_t Pair::*key = &Pair::stage_idx);

}  // namespace dagpool
