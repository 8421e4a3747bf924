// PPO and VPG, an iteration at a time. docs/training.md describes the algorithm.
#pragma once

#include <deque>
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
  // [setting, rollout]. They used the weights before the update.
  std::vector<std::vector<Outcome>> outcomes;
  LossTerms loss;  // means over the batches
  int64_t num_updates = 0;
  double collect_seconds = 0;
  double update_seconds = 0;
};

class Trainer {
 public:
  // The learners and the pool must outlive it.
  Trainer(TrainerConfig config, const std::vector<float>& weights, Learner& learner,
          ThreadPool& pool);

  // These two come before all else. Each batch then has its share of every setting's steps, whose
  // advantages are normalised apart; and of every rank's, which are normalised together. Each
  // of a setting's steps counts `weight` times.
  void add_setting(const EnvConfig& env, const RolloutPlan& plan, Learner& learner,
                   double weight = 1);
  void join_ranks(SumOverRanks sum) { sum_over_ranks_ = std::move(sum); }

  // With these shares of the configuration's learning rate and entropy coefficient. If it throws,
  // the trainer is of no more use.
  IterationReport iterate(double lr_share = 1, double entropy_share = 1);

  [[nodiscard]] std::span<const float> weights() const { return optimizer_.weights(); }
  Rollouts& rollouts() { return settings_.front().rollouts; }

  // Between iterations. A new trainer that loads it goes on exactly as this one would.
  [[nodiscard]] std::vector<int64_t> save() const;
  void load(std::span<const int64_t> words);

 private:
  struct Setting {
    Setting(const EnvConfig& env, const RolloutPlan& plan, Learner& own, ThreadPool& pool,
            size_t window)
        : learner(own),
          rollouts(env, plan, pool, own.network().preferred_batch()),
          job_counts(window),
          experience{1, {}, std::pmr::vector<Step>(own.step_memory())},
          beta(env.beta) {}

    Learner& learner;
    Rollouts rollouts;
    JobCountWindow job_counts;
    Experience experience;
    double beta;
    double weight = 1;
  };

  // A setting's steps in one epoch's order.
  struct Epoch {
    Batch steps;
    std::vector<Normaliser> normalisers;  // [batch], if there are other ranks
  };

  ReturnRule return_rule(Setting& setting);
  void update_ppo(const LossSpec& loss, IterationReport& report);
  void update_vpg(const LossSpec& loss, IterationReport& report);
  int64_t num_batches();
  std::vector<Epoch> shuffle(int64_t epoch, int64_t num_batches);
  std::vector<Normaliser> agree_on_normalisers(Setting& setting, const Batch& steps,
                                               int64_t num_batches);

  // A gradient is gathered as a weighted sum over batches, and then over ranks.
  void add_gradient(Setting& setting, const Batch& batch, const LossSpec& loss, double weight);
  // Leaves the sum or the mean in gradient_, and returns the mean terms.
  LossTerms finish_gradient(bool mean);
  void apply(IterationReport& report);
  void sum_over_ranks(std::span<double> values) const {
    if (sum_over_ranks_) sum_over_ranks_(values);
  }

  TrainerConfig config_;
  ThreadPool& pool_;
  std::deque<Setting> settings_;
  SumOverRanks sum_over_ranks_;
  Optimizer optimizer_;
  std::vector<float> gradient_;
  std::vector<double> sums_;  // of the gradient, then of the three terms and of the weights
  int64_t iteration_ = 0;
};

}  // namespace dagpool
