#include "host/batch/shard.hpp"

#include <numeric>

#include "host/simulator/live_jobs.hpp"

namespace dagpool {

Shard::Shard(const EnvConfig& config, const RolloutPlan& plan, int first_rollout, int count)
    : plan_(plan),
      first_rollout_(first_rollout),
      simulator_(config, count, plan.recording),
      rollouts_(count) {}

void Shard::begin() {
  playing_.resize(size());
  std::iota(playing_.begin(), playing_.end(), 0);
  for (const int env : playing_) {
    Rollout& rollout = rollouts_[env];
    rollout.steps.clear();
    rollout.outcome = {};
    if (goes_on(env)) {
      add_jobs(env, -1, rollout.outcome);  // those belong to earlier rollouts
    } else {
      start_episode(env);
    }
  }
}

void Shard::start_episode(int env) {
  Rollout& rollout = rollouts_[env];
  const int index = first_rollout_ + env;
  const int64_t sequence = plan_.first_sequence + index / plan_.num_rollouts;
  const uint64_t seed = episode_seed(plan_.seed, sequence, rollout.num_episodes++);
  simulator_.reset(env, {.seed = seed});
  rollout.action_key = action_key(seed, index % plan_.num_rollouts);
  rollout.episode_steps = 0;
}

void Shard::prefetch() const {
  for (const Rollout& rollout : rollouts_) {
    __builtin_prefetch(&rollout);
    __builtin_prefetch(&rollout.steps);
  }
  simulator_.prefetch_observations();
}

size_t Shard::observation_bytes() const {
  size_t bytes = 0;
  for (const int env : playing_) bytes += simulator_.observation_bytes(env);
  return bytes;
}

void Shard::observe(std::byte* memory, Observation** observations, uint64_t* draws) const {
  for (const int env : playing_) {
    *observations++ = simulator_.observe(env, memory);
    *draws++ = next_draw(env);
    memory += simulator_.observation_bytes(env);
  }
}

void Shard::advance(const Action* actions, const Observation* const* stored, Cache cache) {
  size_t still_playing = 0;
  for (int index = 0; index < num_playing(); ++index) {
    if (cache == Cache::kCold) {
      simulator_.prefetch_steps(index, num_playing(), [&](int turn) {
        return Simulator::ComingStep{playing_[turn], actions[turn]};
      });
    }
    const int env = playing_[index];
    const size_t bytes = simulator_.observation_bytes(env);
    const Transition transition = simulator_.step(env, actions[index]);
    if (stored != nullptr) {
      // Doubling would leave a third of the memory unused.
      std::vector<RecordedStep>& steps = rollouts_[env].steps;
      if (steps.size() == steps.capacity()) steps.reserve(steps.size() + steps.size() / 8 + 32);
      steps.push_back({stored[index], transition.elapsed, transition.reward});
    }
    if (count_step(env, bytes, transition)) playing_[still_playing++] = env;
  }
  playing_.resize(still_playing);
}

void Shard::play(const Heuristic& heuristic, const ClusterView& cluster, int64_t num_steps) {
  std::erase_if(playing_, [&](int env) {
    for (int64_t step = 0; step < num_steps; ++step) {
      LiveJobs jobs(simulator_, env);
      const Pick pick = heuristic.pick(cluster, jobs, next_draw(env));
      const size_t bytes = simulator_.observation_bytes(env);
      if (!count_step(env, bytes, simulator_.step_to(env, pick))) return true;
    }
    return false;
  });
}

// Returns whether the rollout goes on, in a new episode if need be.
bool Shard::count_step(int env, size_t observation_bytes, const Transition& transition) {
  Outcome& outcome = rollouts_[env].outcome;
  ++rollouts_[env].episode_steps;
  ++outcome.decisions;
  outcome.observation_bytes += static_cast<int64_t>(observation_bytes);
  outcome.elapsed += transition.elapsed;
  outcome.stalls += transition.status == Status::kStalled ? 1 : 0;
  outcome.truncations += transition.status == Status::kTruncated ? 1 : 0;

  const bool episode_over = transition.status != Status::kRunning;
  if (plan_.duration ? outcome.elapsed >= *plan_.duration : episode_over) return false;
  if (episode_over) {
    add_jobs(env, +1, outcome);
    start_episode(env);
  }
  return true;
}

void Shard::write_steps(int env, Step* out) const {
  Time time = 0;
  for (const RecordedStep& step : rollouts_[env].steps) {
    *out++ = {step.observation, time, step.elapsed, step.reward};
    time += step.elapsed;
  }
}

Outcome Shard::outcome(int env) const {
  Outcome outcome = rollouts_[env].outcome;
  add_jobs(env, +1, outcome);
  return outcome;
}

void Shard::save(WordWriter& out) const {
  for (int env = 0; env < size(); ++env) {
    const Rollout& rollout = rollouts_[env];
    out.write(rollout.num_episodes, rollout.action_key, rollout.episode_steps, goes_on(env));
    if (goes_on(env)) simulator_.save(env, out);
  }
}

void Shard::load(WordReader& in) {
  for (int env = 0; env < size(); ++env) {
    Rollout& rollout = rollouts_[env];
    in.read(rollout.num_episodes, rollout.action_key, rollout.episode_steps);
    if (in.next<bool>()) simulator_.load(env, in);
  }
}

void Shard::add_jobs(int env, int sign, Outcome& outcome) const {
  outcome.job_time += sign * simulator_.job_time(env);
  outcome.busy_time += sign * simulator_.busy_time(env);
  outcome.jobs_arrived += int64_t{sign} * simulator_.num_arrived(env);
  outcome.jobs_completed += int64_t{sign} * simulator_.num_completed(env);
}

}  // namespace dagpool
