#include "trainers/checkpoints.hpp"

#include <cmath>
#include <utility>

namespace dagpool {

bool Candidate::beats(const Candidate& other) const {
  const auto cost = [](const Candidate& candidate) {
    std::pair<int64_t, double> total;
    for (const std::vector<Outcome>& setting : candidate.outcomes) {
      double durations = 0;
      for (const Outcome& outcome : setting) {
        total.first += outcome.stalls;
        durations += outcome.job_time / static_cast<double>(outcome.jobs_arrived);
      }
      total.second += std::log1p(durations);
    }
    return total;
  };
  return cost(*this) < cost(other);
}

CheckpointJudge::CheckpointJudge(std::vector<EnvConfig> settings, const RolloutPlan& plan,
                                 std::unique_ptr<Network> network, ThreadPool& pool)
    : settings_(std::move(settings)), plan_(plan), network_(std::move(network)), pool_(pool) {}

std::vector<std::vector<Outcome>> CheckpointJudge::play(Scheduler& scheduler) {
  std::vector<std::vector<Outcome>> outcomes;
  outcomes.reserve(settings_.size());
  for (const EnvConfig& env : settings_)
    outcomes.push_back(play_once(env, plan_, scheduler, pool_));
  return outcomes;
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
