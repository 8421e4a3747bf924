// A shard of Rollouts: it knows which episodes its environments are to play, and records their
// steps.
#pragma once

#include <optional>
#include <vector>

#include "host/batch/shard.hpp"
#include "host/cluster/job_loads.hpp"
#include "host/heuristics/heuristics.hpp"
#include "host/learning/experience.hpp"

namespace dagpool {

// Rollout r belongs to sequence r / num_rollouts. The rollouts of a sequence meet the same episodes
// in the same order, and differ only in the draws that their scheduler gets.
struct RolloutPlan {
  int32_t num_sequences = 1;
  int32_t num_rollouts = 1;
  uint64_t seed = 0;
  // Without it a rollout is one new episode. With it, a rollout is this much simulated time: it
  // goes on from where the last one stopped, through as many episodes as it takes.
  std::optional<Time> duration = std::nullopt;
  int64_t first_sequence = 0;  // to play a long list of sequences in parts
  Recording recording = Recording::kNothing;
  // No rollout follows this one, so its duration can be a time limit, up to which Totals count.
  bool is_only_rollout = false;
};

class alignas(64) RolloutShard {
 public:
  RolloutShard(const EnvConfig& config, const RolloutPlan& plan, int first_rollout, int count);

  // Begins the next rollout in every environment.
  void begin();

  void show_facts(int32_t num_columns = 0) { shard_.simulator().show_facts(num_columns); }
  // From now on, a recorded step has the critic's features. `times` must outlive the shard.
  void record_critic_features(const StageTimes& times) { stage_times_ = &times; }

  // A step is observe(), then a scheduler's decisions, then advance(). Their arrays have an entry
  // for each environment that is still playing.
  [[nodiscard]] int num_playing() const { return static_cast<int>(playing_.size()); }
  [[nodiscard]] size_t observation_bytes() const;
  // Packs the observations back to back into `memory`, which holds observation_bytes().
  void observe(std::byte* memory, Observation** observations, uint64_t* draws) const;
  void decide(Scheduler& scheduler, const ClusterView& cluster,
              std::span<Observation* const> observations, std::span<const uint64_t> draws,
              int worker) const {
    shard_.decide(scheduler, cluster, playing_, observations, draws, worker);
  }
  // Records what a teacher that plans would decide, and leaves the observations' decisions alone.
  void note_lessons(Scheduler& teacher, std::span<Observation* const> observations, int worker);
  // If `stored` is given, the step is recorded with it. It is never read: it may point into a GPU.
  // The cache `is_cold` if many other shards have had their turn since this one's last step.
  void advance(const Decision* decisions, const Observation* const* stored, bool is_cold);
  // Worth calling before observing, if the cache is cold.
  void prefetch() const;
  // Or, with no observations: so many steps of one environment, then of the next.
  void play(const Heuristic& heuristic, const ClusterView& cluster, int64_t num_steps);
  Simulator& simulator() { return shard_.simulator(); }

  [[nodiscard]] int size() const { return shard_.size(); }
  [[nodiscard]] Totals totals(int env) const;
  // The recorded steps of its rollout.
  [[nodiscard]] int64_t num_steps(int env) const { return std::ssize(rollouts_[env].steps); }
  void write_steps(int env, Step* out) const;
  [[nodiscard]] const std::vector<CriticFeatures>& features(int env) const {
    return rollouts_[env].features;
  }
  [[nodiscard]] const std::vector<Decision>& lessons(int env) const {
    return rollouts_[env].lessons;
  }
  [[nodiscard]] const History& history(int env) const { return shard_.simulator().history(env); }

  // Between rollouts: all that the coming ones depend on.
  void save(StateWriter& out) const;
  void load(StateReader& in);

 private:
  struct RecordedStep {
    const Observation* observation;
    Time elapsed;
    double reward;
  };

  struct Rollout {
    int64_t num_episodes = 0;  // begun so far
    // Adding the present episode's totals to these gives the rollout's.
    Totals others;
    std::vector<RecordedStep> steps;
    std::vector<CriticFeatures> features;
    std::vector<Decision> lessons;
  };

  // Whether its next rollout takes up the present episode.
  [[nodiscard]] bool keeps_episode(int env) const {
    return plan_.duration && shard_.simulator().status(env) == Status::kRunning;
  }
  bool goes_on_after(int env, const Transition& transition);
  void start_episode(int env);
  void add_critic_features(int env);

  RolloutPlan plan_;
  int first_rollout_;
  Shard shard_;
  std::vector<Rollout> rollouts_;
  std::vector<int> playing_;
  const StageTimes* stage_times_ = nullptr;
  JobLoads job_loads_;
};

}  // namespace dagpool
