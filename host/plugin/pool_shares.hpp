// Lets a policy order stages across Spark's pools, while each pool keeps its share over a window.
//
// A pool's *share* is what weighted fair sharing would give it now, and its *lag* the slot time by
// which it has had less. Once the lag is a whole window of that share, Spark's order holds for it.
#pragma once

#include <unordered_map>
#include <vector>

#include "host/rules/plugin.hpp"

namespace dagpool {

class PoolShares {
 public:
  // With a window of 0 ms, every pool keeps its place in every offer.
  explicit PoolShares(Time window) : window_(window) {}

  // `positions` has the policy's order of the task sets, which are in Spark's. This moves to the
  // front the pools that are owed slots.
  void keep(std::span<const TaskSet> task_sets, int32_t slots, Time now,
            std::vector<int32_t>& positions);

 private:
  struct Account {
    double lag = 0;  // slots times ms
    Time seen = kNone;
    // The rest is as of the latest offer.
    int32_t place = kNone;  // in Spark's order, or kNone if it had no stage
    PoolTerms terms = {};
    double demand = 0;
    double share = 0;
    double held = 0;
  };

  void settle(Time now);
  void divide(int32_t slots);
  [[nodiscard]] bool is_owed(const Account& pool) const;

  Time window_;
  Time next_sweep_ = 0;
  std::unordered_map<int64_t, Account> accounts_;
  std::vector<Account*> present_;
  std::vector<Account*> of_task_set_;
};

}  // namespace dagpool
