// A few rollouts that one thread plays together: a Simulator, the episodes that it is to play, and
// the record of what happened.
#pragma once

#include <optional>
#include <vector>

#include "host/heuristics.hpp"
#include "host/learning/experience.hpp"
#include "host/simulator/simulator.hpp"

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
};

// The seed of a sequence's episode number `episode`.
constexpr uint64_t episode_seed(uint64_t seed, int64_t sequence, int64_t episode) {
  return draw(draw(stream(seed, Use::kEpisodes), sequence), episode);
}

// The stream of a scheduler's draws in one play of an episode, a draw for each step.
constexpr uint64_t action_key(uint64_t episode_seed, int rollout) {
  return draw(stream(episode_seed, Use::kActions), rollout);
}

// Totals over one rollout.
struct Outcome {
  int64_t decisions;
  int64_t observation_bytes;
  Time elapsed;
  double job_time;   // ms that jobs spent in the system
  double busy_time;  // ms that executors spent on tasks
  int64_t jobs_arrived;
  int64_t jobs_completed;
  int64_t stalls;
  int64_t truncations;  // by the time limit
};

class alignas(64) Shard {
 public:
  Shard(const EnvConfig& config, const RolloutPlan& plan, int first_rollout, int count);

  // Begins the next rollout in every environment.
  void begin();

  // Cold if many other shards have had their turn since this one's last step.
  enum class Cache : uint8_t { kWarm, kCold };

  // A step is observe(), then a scheduler's decisions, then advance(). Their arrays have an entry
  // for each environment that is still playing.
  [[nodiscard]] int num_playing() const { return static_cast<int>(playing_.size()); }
  [[nodiscard]] size_t observation_bytes() const;
  // Packs the observations back to back into `memory`, which holds observation_bytes().
  void observe(std::byte* memory, Observation** observations, uint64_t* draws) const;
  // If `stored` is given, the step is recorded with it. It is never read: it may point into a GPU.
  void advance(const Action* actions, const Observation* const* stored, Cache cache);
  // Worth calling before observing, if the cache is cold.
  void prefetch() const;
  // Or, with no observations: so many steps of one environment, then of the next.
  void play(const Heuristic& heuristic, const ClusterView& cluster, int64_t num_steps);

  [[nodiscard]] int size() const { return simulator_.num_envs(); }
  [[nodiscard]] Outcome outcome(int env) const;
  // The recorded steps of its rollout.
  [[nodiscard]] int64_t num_steps(int env) const { return std::ssize(rollouts_[env].steps); }
  void write_steps(int env, Step* out) const;
  [[nodiscard]] const History& history(int env) const { return simulator_.history(env); }

  // Between rollouts: all that the coming ones depend on.
  void save(WordWriter& out) const;
  void load(WordReader& in);

 private:
  struct RecordedStep {
    const Observation* observation;
    Time elapsed;
    double reward;
  };

  struct Rollout {
    int64_t num_episodes = 0;  // begun so far
    uint64_t action_key = 0;
    int64_t episode_steps = 0;
    Outcome outcome{};  // without the jobs of the present episode
    std::vector<RecordedStep> steps;
  };

  // Whether its next rollout takes up the present episode.
  [[nodiscard]] bool goes_on(int env) const {
    return plan_.duration && simulator_.status(env) == Status::kRunning;
  }
  [[nodiscard]] uint64_t next_draw(int env) const {
    return draw(rollouts_[env].action_key, rollouts_[env].episode_steps);
  }
  bool count_step(int env, size_t observation_bytes, const Transition& transition);
  void start_episode(int env);
  void add_jobs(int env, int sign, Outcome& outcome) const;

  RolloutPlan plan_;
  int first_rollout_;
  Simulator simulator_;
  std::vector<Rollout> rollouts_;
  std::vector<int> playing_;
};

}  // namespace dagpool
