#include "host/learning/critic.hpp"

#include <algorithm>
#include <array>

namespace dagpool {

void NetworkCritic::follow(const Experience& experience, const SumOverRanks& sum_over_ranks) {
  constexpr double kRate = 0.1;
  std::array<double, 6> sums{};
  auto& [sum, sum_of_squares, count, of_values, of_squared_values, of_products] = sums;
  for (size_t k = 0; k < experience.steps.size(); ++k) {
    const double own = scratch_.returns[k];
    const double value = experience.steps[k].observation->cluster_facts().value;
    sum += own;
    sum_of_squares += own * own;
    ++count;
    of_values += value;
    of_squared_values += value * value;
    of_products += own * value;
  }
  if (sum_over_ranks) sum_over_ranks(sums);
  const double mean = sum / count;
  const double deviation = std::sqrt(std::max(sum_of_squares / count - mean * mean, 0.0));
  const double rate = deviation_ == 0 ? 1 : kRate;
  mean_ += rate * (mean - mean_);
  deviation_ += rate * (std::max(deviation, 1e-6 * std::abs(mean) + 1e-9) - deviation_);

  const double mean_value = of_values / count;
  const double covariance = deviation_ * (of_products / count - mean * mean_value);
  const double variance =
      deviation_ * deviation_ * (of_squared_values / count - mean_value * mean_value);
  explained_variance_ = deviation == 0 ? NAN : (2 * covariance - variance) / deviation / deviation;
}

ReturnRule NetworkCritic::reshape(Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                                  const SumOverRanks& sum_over_ranks) {
  compute_returns(experience, rule, pool, scratch_);
  follow(experience, sum_over_ranks);

  // No critic can foresee the arrivals, but any other rollouts have met the same.
  const ReturnRule reshaped{.beta = rule.beta + decay_rate_,
                            .has_baseline = experience.num_rollouts > 1};
  resize_tightly(experience.value_targets, experience.steps.size());
  pool.run(experience.total_rollouts(), [&](int rollout, int /*worker*/) {
    const int64_t end = experience.first_step[rollout + 1];
    double next_value = 0;
    double estimate = 0;
    for (int64_t k = end; k-- > experience.first_step[rollout];) {
      Step& step = experience.steps[k];
      const double value = mean_ + deviation_ * step.observation->cluster_facts().value;
      const bool is_cut = k + 1 == end && rollouts_are_cut_;
      step.reward = is_cut ? 0 : rule.gain(step) + rule.discount(step) * next_value - value;
      estimate = step.reward + reshaped.discount(step) * estimate;
      experience.value_targets[k] = static_cast<float>((value + estimate - mean_) / deviation_);
      next_value = value;
    }
  });
  return reshaped;
}

}  // namespace dagpool
