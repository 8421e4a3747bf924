// Generalised advantage estimation over elapsed time, from the values in an experience's
// observations. docs/networks.md has the equations.
#pragma once

#include "host/learning/advantages.hpp"

namespace dagpool {

class Critic {
 public:
  // With `rollouts_are_cut`, a rollout's last step is not an episode's, so its own value stands for
  // all that follows.
  Critic(double lambda, bool rollouts_are_cut)
      : lambda_(lambda), rollouts_are_cut_(rollouts_are_cut) {}

  void estimate(const Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                const SumOverRanks& sum_over_ranks, Estimates& estimates);

  void save(StateWriter& out) const { out.write(mean_, deviation_); }
  void load(StateReader& in) { in.read(mean_, deviation_); }

 private:
  void follow(std::span<const double> returns, const SumOverRanks& sum_over_ranks);

  double lambda_;
  bool rollouts_are_cut_;
  // Running averages over the returns. A network's value is in these units, so that it can stay
  // near 0 whatever the objective.
  double mean_ = 0;
  double deviation_ = 0;  // 0 until the first iteration
};

}  // namespace dagpool
