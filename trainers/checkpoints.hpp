// Picks the weights that go into checkpoints. A training iteration's own score mostly tells how
// easy its episodes were, so weights are judged on one fixed set of validation episodes instead.
#pragma once

#include <optional>

#include "host/batch/rollouts.hpp"
#include "host/network/network.hpp"

namespace dagpool {

struct Candidate {
  int64_t iteration;  // whose update gave these weights, from 0
  std::vector<float> weights;
  std::vector<std::vector<Outcome>> outcomes;  // [setting, validation episode]

  // Fewer stalls, or as many and a lower mean job duration: over settings, its geometric mean.
  [[nodiscard]] bool beats(const Candidate& other) const;
};

class CheckpointJudge {
 public:
  // `network` is the judge's own, for it changes the weights.
  CheckpointJudge(std::vector<EnvConfig> settings, const RolloutPlan& plan,
                  std::unique_ptr<Network> network, ThreadPool& pool);

  // Plays the validation episodes.
  std::vector<std::vector<Outcome>> play(Scheduler& scheduler);
  // Plays them with these weights, which it keeps if they are the best since the last checkpoint.
  Candidate judge(int64_t iteration, std::span<const float> weights);

  // The best since the last call, if any were judged.
  std::optional<Candidate> take_checkpoint();
  [[nodiscard]] const std::optional<Candidate>& best_since_checkpoint() const {
    return best_since_checkpoint_;
  }
  [[nodiscard]] const std::optional<Candidate>& best_of_run() const { return best_of_run_; }

 private:
  std::vector<EnvConfig> settings_;
  RolloutPlan plan_;
  std::unique_ptr<Network> network_;
  ThreadPool& pool_;
  std::optional<Candidate> best_since_checkpoint_;
  std::optional<Candidate> best_of_run_;
};

}  // namespace dagpool
