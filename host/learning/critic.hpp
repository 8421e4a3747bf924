// A critic estimates the values of states, so that advantages can be generalised estimates over
// elapsed time.
#pragma once

#include "host/learning/advantages.hpp"

namespace dagpool {

class Critic {
 public:
  virtual ~Critic() = default;

  // Learns from the experience, and then replaces each reward by the step's temporal difference.
  // Under the returned rule, the usual advantages are generalised estimates.
  virtual ReturnRule reshape(Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                             const SumOverRanks& sum_over_ranks) = 0;

  // The share of the variance in the latest returns that the values account for.
  [[nodiscard]] double explained_variance() const { return explained_variance_; }

  // Each writes a section of its own.
  virtual void save(StateWriter& out) const = 0;
  virtual void load(StateReader& in) = 0;

 protected:
  double explained_variance_ = NAN;
};

// It takes the values that a network has written into the observations, and gives that its targets.
// docs/networks.md has the equations.
class NetworkCritic final : public Critic {
 public:
  // With `rollouts_are_cut`, a rollout's last step is not an episode's, so its own value stands for
  // all that follows.
  NetworkCritic(double lambda, bool rollouts_are_cut)
      : decay_rate_(-std::log(lambda)), rollouts_are_cut_(rollouts_are_cut) {}

  ReturnRule reshape(Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                     const SumOverRanks& sum_over_ranks) override;
  void save(StateWriter& out) const override {
    out.section("critic", [&] { out.write(mean_, deviation_); });
  }
  void load(StateReader& in) override {
    in.section("critic", [&] { in.read(mean_, deviation_); });
  }

 private:
  void follow(const Experience& experience, const SumOverRanks& sum_over_ranks);

  double decay_rate_;  // of an estimate's terms, per second
  bool rollouts_are_cut_;
  // Running averages over the returns. A network's value is in these units, so that it can stay
  // near 0 whatever the objective.
  double mean_ = 0;
  double deviation_ = 0;  // 0 until the first iteration
  Estimates scratch_;
};

}  // namespace dagpool
