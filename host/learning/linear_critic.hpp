// The critic of the built-in networks.
//
// The time baseline knows what the coming arrivals will cost, but not that one rollout has fallen
// behind the others. This adds that: a state's value is the time baseline plus a weighted sum of
// its features. The weights come from least squares, so there is nothing to tune and no second
// network.
//
// Before each update, V is fitted to the differences between a sequence's rollouts at equal times,
// with earlier iterations fading by 0.9 each. A step of dt seconds then has the reward and discount
//
//   r'(k) = r(k) + exp(-beta dt) V(k + 1) - V(k),    beta' = beta - ln(gae_lambda)
//
// less the mean jump of V at each arrival.
#pragma once

#include <bitset>

#include "host/learning/critic.hpp"

namespace dagpool {

class LinearCritic final : public Critic {
 public:
  explicit LinearCritic(double lambda);

  ReturnRule reshape(Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                     const SumOverRanks& sum_over_ranks) override;

  using Weights = std::array<double, kNumCriticFeatures>;
  [[nodiscard]] Weights weights() const { return solve({}); }
  // The best fit by which no job's work is ever a gain, and where executors are counts for nothing.
  // A search would exploit what the free fit owes to mere correlations, and leave executors idle.
  [[nodiscard]] Weights monotone_weights() const;

  void save(StateWriter& out) const override;
  void load(StateReader& in) override;

  // The normal equations: a row for each feature, of its products with the features and the return.
  // The return's square comes last, and is not saved.
  using Products = std::array<double, size_t{kNumCriticFeatures} * (kNumCriticFeatures + 1) + 1>;

 private:
  using LeftOut = std::bitset<kNumCriticFeatures>;
  [[nodiscard]] Weights solve(LeftOut left_out) const;

  double decay_rate_;  // of an estimate's terms, per second
  Products products_{};
  Estimates scratch_;
};

}  // namespace dagpool
