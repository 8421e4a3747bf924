// The critic of the built-in networks. docs/training.md has its equations.
//
// The time baseline knows what the coming arrivals will cost, but not that one rollout has fallen
// behind the others. This adds that: a state's value is the time baseline plus a weighted sum of
// its gauges. The weights come from least squares, so there is nothing to tune and no second
// network.
#pragma once

#include "host/learning/advantages.hpp"

namespace dagpool {

class LinearCritic {
 public:
  explicit LinearCritic(double lambda);

  // Learns from the experience, and then replaces each reward by the step's temporal difference.
  // Under the returned rule, returns less the time baseline are generalised advantage estimates.
  ReturnRule reshape(Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                     const SumOverRanks& sum_over_ranks);

  using Weights = std::array<double, kNumGauges>;
  [[nodiscard]] Weights weights() const;

  void save(StateWriter& out) const;
  void load(StateReader& in);

  // The normal equations: a row for each gauge, of its products with the gauges and the return.
  using Products = std::array<double, size_t{kNumGauges} * (kNumGauges + 1)>;

 private:
  double decay_rate_;  // of an estimate's terms, per second
  Products products_{};
  Estimates scratch_;
};

}  // namespace dagpool
