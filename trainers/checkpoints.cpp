#include "trainers/checkpoints.hpp"

#include <utility>

namespace dagpool {

bool Candidate::beats(const Candidate& other) const {
  const auto cost = [](const Candidate& candidate) {
    std::pair<int64_t, double> total;
    for (const Outcome& outcome : candidate.outcomes) {
      total.first += outcome.stalls;
      total.second += outcome.job_time / static_cast<double>(outcome.jobs_arrived);
    }
    return total;
  };
  return cost(*this) < cost(other);
}

CheckpointJudge::CheckpointJudge(EnvConfig env, const RolloutPlan& plan,
                                 std::unique_ptr<Network> network, ThreadPool& pool)
    : env_(std::move(env)), plan_(plan), network_(std::move(network)), pool_(pool) {}

std::vector<Outcome> CheckpointJudge::play(Scheduler& scheduler) {
  return play_once(env_, plan_, scheduler, pool_);
}

Candidate CheckpointJudge::judge(int64_t iteration, std::span<const float> weights) {
  network_->set_weights(weights);
  Candidate candidate{iteration, {weights.begin(), weights.end()}, play(*network_)};
  for (auto* best : {&best_since_checkpoint_, &best_of_run_}) {
    if (!*best || candidate.beats(**best)) *best = candidate;
  }
  return candidate;
}

std::optional<Candidate> CheckpointJudge::take_checkpoint() {
  return std::exchange(best_since_checkpoint_, std::nullopt);
}

}  // namespace dagpool
