// PPO and VPG, an iteration at a time. docs/training.md describes the algorithm.
#pragma once

#include <optional>

#include "trainers/learner.hpp"
#include "trainers/optimizer.hpp"

namespace dagpool {

struct TrainerConfig {
  EnvConfig env;  // its beta is also the returns'
  RolloutPlan plan;
  std::optional<int64_t> reward_buff_cap;  // if given, returns are differential
  LossSpec loss;
  OptimizerSpec optimizer;

  // PPO only.
  int32_t num_epochs = 10;
  int32_t num_batches = 3;
  std::optional<double> target_kl = 0.01;
};

struct IterationReport {
  std::vector<Outcome> outcomes;  // of the rollouts, which used the weights before the update
  LossTerms loss;                 // means over the batches
  int64_t num_updates = 0;
  double collect_seconds = 0;
  double update_seconds = 0;
};

class Trainer {
 public:
  // The learner and the pool must outlive it.
  Trainer(TrainerConfig config, const std::vector<float>& weights, Learner& learner,
          ThreadPool& pool);

  IterationReport iterate();

  [[nodiscard]] std::span<const float> weights() const { return optimizer_.weights(); }
  Rollouts& rollouts() { return rollouts_; }

 private:
  ReturnRule return_rule();
  void update_ppo(IterationReport& report);
  void update_vpg(IterationReport& report);
  LossTerms compute_gradient(const Batch& batch);
  void apply(std::span<const float> gradient, IterationReport& report);

  TrainerConfig config_;
  Learner& learner_;
  Rollouts rollouts_;
  Optimizer optimizer_;
  JobCountWindow job_counts_;
  Experience experience_;
  std::vector<float> gradient_;
  int64_t iteration_ = 0;
};

}  // namespace dagpool
