// PPO, VPG and imitation, an iteration at a time. docs/training.md describes the algorithm.
//
// Each scenario has its own rollouts, store and Critic. All share one network, their gradients are
// added up, and ranks are one more sum. The optimiser always runs on the CPU, because the gradient
// is small and PPO must wait for each batch's KL anyway. Python takes the saved state after every
// iteration, so that an interruption can save at once, without waiting for the one under way.
#pragma once

#include <deque>
#include <optional>

#include "host/learning/critic.hpp"
#include "trainers/learner.hpp"
#include "trainers/optimizer.hpp"

namespace dagpool {

// A setting to train in. Each batch has its share of every scenario's steps, whose advantages are
// normalised apart.
struct TrainingScenario {
  EnvConfig env;  // its beta is also the returns'
  RolloutPlan plan;
  Learner* learner;                                 // a sibling of the others'
  double weight = 1;                                // of each of its steps
  std::optional<double> gae_lambda = std::nullopt;  // else the algorithm's
};

struct TrainerConfig {
  AlgorithmSettings algorithm = {};
  OptimizerSettings optimizer = {};
  TensorShapes shapes = {};  // of the weights, if the optimiser needs them
};

struct IterationReport {
  // [scenario, rollout]. They used the weights before the update.
  std::vector<std::vector<Totals>> outcomes;
  LossTerms loss;  // means over the batches
  int64_t num_updates = 0;
  double lr = 0;
  // These are NaN where they do not apply.
  double gradient_norm = NAN;       // before clipping, as a mean over the updates
  double explained_variance = NAN;  // by the first scenario's critic
  double agreement = NAN;           // the share of the lessons whose stage the network had chosen
  double collect_seconds = 0;
  double update_seconds = 0;
};

class Trainer {
 public:
  // The learners and the pool must outlive it.
  Trainer(TrainerConfig config, const std::vector<float>& weights,
          const std::vector<TrainingScenario>& scenarios, ThreadPool& pool);

  // Due before the first iteration or load. Each batch then has its share of every rank's steps,
  // whose advantages are normalised together.
  void join_ranks(SumOverRanks sum) {
    if (sum) sum_over_ranks_ = std::move(sum);
  }

  // Collects and learns, with these shares of the configuration's learning rate and entropy
  // coefficient. With a teacher, it learns that one's actions instead of from the rewards. If it
  // throws, the trainer is of no more use.
  IterationReport iterate(double lr_share = 1, double entropy_share = 1,
                          Scheduler* teacher = nullptr);

  [[nodiscard]] std::span<const float> weights() const { return optimizer_.weights(); }
  Rollouts& rollouts(size_t scenario) { return scenarios_.at(scenario).rollouts; }

  // The state between iterations. A new trainer that loads it goes on exactly as this one would.
  [[nodiscard]] std::vector<int64_t> save();
  void load(std::span<const int64_t> words);

 private:
  // An iteration's rollouts in one scenario, with the learner that stores them.
  struct Collection {
    explicit Collection(Learner& own)
        : learner(own), experience{1, {}, std::pmr::vector<Step>(own.step_memory())} {}

    Learner& learner;
    Experience experience;
    std::vector<Totals> outcomes;
    int64_t num_agreed = 0;  // with a teacher
  };

  struct Scenario : TrainingScenario {
    Scenario(const TrainingScenario& given, const AlgorithmSettings& algorithm, ThreadPool& pool);

    Rollouts rollouts;
    // If it overlaps on a GPU, the learner and its twin take turns at collecting the next
    // iteration.
    std::unique_ptr<Learner> twin;  // it must outlive both collections
    std::unique_ptr<Collection> present;
    std::unique_ptr<Collection> next;
    StateWriter rollouts_before_next;
    JobCountWindow job_counts;
    std::unique_ptr<Critic> critic;  // with gae_lambda
  };

  // A scenario's steps in one epoch's order.
  struct Epoch {
    Batch steps;
    std::vector<Normaliser> normalisers;  // [batch]
  };

  using Which = std::unique_ptr<Collection> Scenario::*;

  void collect(Which which, Scheduler* teacher);
  double agreement();
  void update_while_collecting(const LossSpec& loss, IterationReport& report);
  void update(const LossSpec& loss, IterationReport& report);
  void estimate_advantages(Scenario& scenario);
  void update_vpg(const LossSpec& loss, IterationReport& report);
  int64_t num_batches();
  Epoch plan_epoch(Scenario& scenario, int64_t number, int64_t num_batches);

  // A gradient is gathered as a weighted sum over batches, and then over ranks.
  void add_gradient(Scenario& scenario, const Batch& batch, const LossSpec& loss, double weight);
  // Leaves the sum or the mean in gradient_, and returns the mean terms.
  LossTerms finish_gradient(bool mean);
  void apply(IterationReport& report);
  void share_weights(std::span<const float> weights, Which which = &Scenario::present);

  TrainerConfig config_;
  ThreadPool& pool_;
  std::deque<Scenario> scenarios_;
  SumOverRanks sum_over_ranks_ = [](std::span<double> /*alone*/) {};
  Optimizer optimizer_;
  std::vector<float> gradient_;
  std::vector<double> sums_;  // of the gradient, then of the loss's terms and of the weights
  int64_t iteration_ = 0;

  // With overlap: the weights that play the next iteration, which are those before the last update.
  std::vector<float> lagging_weights_;
  bool has_next_ = false;       // that iteration has been collected
  bool is_lagging_ = false;     // the present one was played so
  ThreadPool caller_alone_{1};  // for the optimiser, while the pool collects
  ThreadPool* optimizer_pool_ = &pool_;
};

}  // namespace dagpool
