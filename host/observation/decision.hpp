// What a scheduler answers. Users know it by numbers, which only action_space.hpp understands.
//
// To add a kind, handle it in the `take` of each set of rules that has it. If it picks no stage,
// add it to the end of those rules' lists in rule_sets.cpp. ActionSpace then numbers, checks and
// masks it, and Gymnasium's spaces grow by one.
#pragma once

#include "host/support/types.hpp"

namespace dagpool {

struct Decision {
  enum Kind : uint8_t {
    kAssign,    // `count` of the committable executors go to the stage
    kDeclined,  // the round ends, or with classes one of those is released
    kOrder,     // the round ends, and stages that were not picked get slots in `order`
    kWaiting,   // `count` of them stay idle until the next round or change of the signal
  };

  Decision() = default;
  DAGPOOL_SHARED constexpr Decision(int32_t schedulable_stage, int32_t executors,
                                    Kind of_kind = kAssign, Order in_order = Order::kFair)
      : stage(schedulable_stage),
        count(static_cast<uint16_t>(executors)),
        kind(of_kind),
        order(in_order) {}

  // `count` is what users are shown beside it.
  static constexpr Decision decline(int32_t count = 1) { return {kNone, count, kDeclined}; }
  DAGPOOL_SHARED static constexpr Decision wait(int32_t count) { return {kNone, count, kWaiting}; }
  static constexpr Decision follow(Order order) { return {kNone, 1, kOrder, order}; }

  bool operator==(const Decision&) const = default;

  // Its place among the candidates, which are the pairs, or without classes the schedulable stages.
  // In declining it is the class, if one is named.
  int32_t stage;
  uint16_t count;
  Kind kind;
  Order order;
};
static_assert(limits::kExecutors <= UINT16_MAX);

}  // namespace dagpool
