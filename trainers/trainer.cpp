#include "trainers/trainer.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "host/errors.hpp"

namespace dagpool {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

LossTerms mean_of(const LossTerms& sum, int64_t count) {
  LossTerms mean;
  mean.add(sum, 1 / static_cast<double>(count));
  return mean;
}

}  // namespace

Trainer::Trainer(TrainerConfig config, const std::vector<float>& weights, Learner& learner,
                 ThreadPool& pool)
    : config_(std::move(config)),
      learner_(learner),
      rollouts_(config_.env, config_.plan, pool, learner.network().preferred_batch()),
      optimizer_(config_.optimizer, weights),
      job_counts_(config_.reward_buff_cap.value_or(0)),
      gradient_(weights.size()) {
  require_range(config_.num_epochs, 1, INT32_MAX, "num_epochs");
  require_range(config_.num_batches, 1, INT32_MAX, "num_batches");
  if (config_.reward_buff_cap && config_.env.beta != 0) {
    reject("differential returns (reward_buff_cap) need beta = 0");
  }
  learner_.network().set_weights(weights);
}

IterationReport Trainer::iterate() {
  IterationReport report;
  const auto start = Clock::now();
  rollouts_.begin();
  learner_.collect(rollouts_, Rollouts::kToTheEnd);
  rollouts_.gather(experience_);
  report.outcomes = rollouts_.outcomes();
  report.collect_seconds = seconds_since(start);

  learner_.estimate_advantages(experience_, return_rule());
  if (config_.loss.algorithm == Algorithm::kPpo) {
    update_ppo(report);
  } else {
    update_vpg(report);
  }
  report.update_seconds = seconds_since(start) - report.collect_seconds;
  ++iteration_;
  return report;
}

ReturnRule Trainer::return_rule() {
  if (!config_.reward_buff_cap) return {.beta = config_.env.beta};
  job_counts_.add(experience_);
  return {.avg_num_jobs = job_counts_.average()};
}

void Trainer::update_ppo(IterationReport& report) {
  const int64_t num_steps = std::ssize(experience_.steps);
  const int64_t num_batches = std::min<int64_t>(config_.num_batches, num_steps);
  const uint64_t shuffles = draw(stream(config_.plan.seed, Use::kShuffles), iteration_);

  LossTerms sum;
  int64_t done = 0;
  while (done < config_.num_epochs * num_batches) {
    const Batch epoch{Shuffle(num_steps, draw(shuffles, done / num_batches)), 0, num_steps};
    const LossTerms loss = compute_gradient(epoch.part(done % num_batches, num_batches));
    sum.add(loss);
    ++done;
    if (config_.target_kl && loss.kl > 1.5 * *config_.target_kl) break;
    apply(gradient_, report);
  }
  report.loss = mean_of(sum, done);
}

void Trainer::update_vpg(IterationReport& report) {
  LossTerms sum;
  std::vector<float> total(gradient_.size());
  for (int rollout = 0; rollout < experience_.total_rollouts(); ++rollout) {
    sum.add(compute_gradient(
        {Shuffle(), experience_.first_step[rollout], experience_.first_step[rollout + 1]}));
    std::transform(total.begin(), total.end(), gradient_.begin(), total.begin(), std::plus());
  }
  apply(total, report);
  report.loss = mean_of(sum, experience_.total_rollouts());
}

LossTerms Trainer::compute_gradient(const Batch& batch) {
  return learner_.gradient(rollouts_.cluster(), batch, config_.loss, gradient_, nullptr);
}

void Trainer::apply(std::span<const float> gradient, IterationReport& report) {
  optimizer_.step(gradient);
  learner_.network().set_weights(optimizer_.weights());
  ++report.num_updates;
}

}  // namespace dagpool
