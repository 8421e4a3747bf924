#include "host/batch/search_critic.hpp"

#include <numeric>

#include "host/batch/rollouts.hpp"

namespace dagpool {
namespace {

constexpr int32_t kMostJobs = 200;          // in one of its episodes
constexpr double kDurationsInDiscount = 8;  // the best in training is near that
constexpr int kIterations = 10;
constexpr int kRollouts = 8;
constexpr double kStepsInIteration = 30'000;

// The critic learns from how an episode's rollouts differ, and those of a rule would not.
class Explorer final : public Scheduler {
 public:
  Explorer(Scheduler& inner, int worker) : inner_(inner), worker_(worker) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int /*worker*/) override {
    constexpr double kChance = 0.02;
    inner_.decide(cluster, observations, draws, worker_);
    for (size_t at = 0; at < observations.size(); ++at) {
      RandomStream random(draws[at]);
      Observation& seen = *observations[at];
      if (!random.chance(kChance)) continue;
      seen.decision = {random.between(0, seen.num_schedulable - 1), 1};
      seen.decision.count = random.between(1, std::max(cap_of_decision(seen, cluster.dags), 1));
    }
  }
  [[nodiscard]] bool needs_facts() const override { return inner_.needs_facts(); }

 private:
  Scheduler& inner_;
  int worker_;
};

}  // namespace

SearchCritic::SearchCritic(const EnvConfig& config, Scheduler& scheduler, int worker)
    : times_(config) {
  EnvConfig own = config;
  own.job_arrival_cap = std::max(std::min(config.job_arrival_cap.value_or(kMostJobs), kMostJobs),
                                 own.num_initial_jobs);
  own.mean_time_limit.reset();
  Explorer explorer(scheduler, worker);
  ThreadPool pool(1);
  RolloutPlan plan{.num_sequences = kRollouts, .seed = stream(0, Use::kForks)};
  Totals trial;
  for (const Totals& each : play_once(own, plan, explorer, pool)) trial.add(each);
  job_duration_ = std::max(trial.job_time / static_cast<double>(trial.jobs_arrived), 1.0);
  own.beta = beta_ = 1000 / (kDurationsInDiscount * job_duration_);

  plan.num_rollouts = kRollouts;
  plan.num_sequences = static_cast<int32_t>(
      std::clamp(kStepsInIteration / static_cast<double>(trial.decisions), 1.0, 16.0));
  Rollouts rollouts(own, plan, pool, scheduler.preferred_batch());
  rollouts.record_critic_features(own);
  HostStore store(1, SIZE_MAX);
  Experience experience;
  LinearCritic critic(1);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    store.clear();
    rollouts.begin();
    rollouts.play(explorer, &store);
    rollouts.gather(experience);
    critic.reshape(experience, {.beta = beta_}, pool, {});
  }
  weights_ = critic.monotone_weights();
}

// A value is a discounted reward, and so it is negative and in seconds.
double SearchCritic::cost_to_go(const Cluster& cluster, int env, Time time, JobLoads& loads) const {
  const CriticFeatures features =
      critic_features_of(loads.of(cluster, env, times_, time), cluster, env, beta_);
  return -1000 * std::inner_product(weights_.begin(), weights_.end(), features.values.begin(), 0.0);
}

}  // namespace dagpool
