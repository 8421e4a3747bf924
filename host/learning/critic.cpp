#include "host/learning/critic.hpp"

#include <algorithm>
#include <array>

namespace dagpool {

void Critic::follow(std::span<const double> returns, const SumOverRanks& sum_over_ranks) {
  constexpr double kRate = 0.1;
  std::array<double, 3> sums{};
  auto& [sum, sum_of_squares, count] = sums;
  for (const double value : returns) {
    sum += value;
    sum_of_squares += value * value;
    ++count;
  }
  if (sum_over_ranks) sum_over_ranks(sums);
  const double mean = sum / count;
  const double deviation = std::sqrt(std::max(sum_of_squares / count - mean * mean, 0.0));
  const double rate = deviation_ == 0 ? 1 : kRate;
  mean_ += rate * (mean - mean_);
  deviation_ += rate * (std::max(deviation, 1e-6 * std::abs(mean) + 1e-9) - deviation_);
}

void Critic::estimate(const Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                      const SumOverRanks& sum_over_ranks, Estimates& estimates) {
  compute_returns(experience, rule, pool, estimates);
  follow(estimates.returns, sum_over_ranks);

  // The advantages take the returns' place, where the time baseline looks for them.
  std::vector<double>& advantages = estimates.returns;
  resize_tightly(estimates.value_targets, experience.steps.size());
  pool.run(experience.total_rollouts(), [&](int rollout, int /*worker*/) {
    const int64_t end = experience.first_step[rollout + 1];
    double next_value = 0;
    double later = 0;
    for (int64_t k = end; k-- > experience.first_step[rollout];) {
      const Step& step = experience.steps[k];
      const double value = mean_ + deviation_ * step.observation->moment().value;
      const double decay = std::pow(lambda_, static_cast<double>(step.elapsed) / 1000);
      if (k + 1 < end || !rollouts_are_cut_) {
        later = rule.gain(step) + rule.discount(step) * (next_value + decay * later) - value;
      }
      advantages[k] = later;
      estimates.value_targets[k] = static_cast<float>((value + later - mean_) / deviation_);
      next_value = value;
    }
  });

  // No critic can foresee the arrivals, but the other rollouts have met the same.
  if (experience.num_rollouts > 1) return subtract_baselines(experience, pool, estimates);
  estimates.advantages.assign(advantages.begin(), advantages.end());
}

}  // namespace dagpool
