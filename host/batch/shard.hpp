// A shard is a few environments that one thread steps together: a Simulator, and the account of
// each environment's present episode. Rollouts and EnvBatch both cut their batches into shards, so
// that a table can grow without stopping other threads.
#pragma once

#include <algorithm>
#include <vector>

#include "host/simulator/simulator.hpp"
#include "host/support/random.hpp"

namespace dagpool {

// The seed of a sequence's episode number `episode`.
constexpr uint64_t episode_seed(uint64_t seed, int64_t sequence, int64_t episode) {
  return draw(draw(stream(seed, Use::kEpisodes), sequence), episode);
}

// The stream of a scheduler's draws in one play of an episode, a draw for each step.
constexpr uint64_t action_key(uint64_t episode_seed, int rollout) {
  return draw(stream(episode_seed, Use::kActions), rollout);
}

// Environments differ in cost, so with several threads each gets a few shards to balance.
constexpr int shard_size_for(int num_envs, int num_threads, int shards_per_thread, int largest) {
  return std::clamp(num_envs / (num_threads == 1 ? 1 : shards_per_thread * num_threads), 1,
                    largest);
}

class Shard {
 public:
  // What is known of an episode besides the simulator's state.
  struct Account {
    uint64_t action_key = 0;
    int64_t decisions = 0;
    int64_t observation_bytes = 0;
    double reward = 0;
  };

  Shard(const EnvConfig& config, int num_envs, Recording recording)
      : simulator_(config, num_envs,
                   config.cost_function ? std::max(recording, Recording::kJobs) : recording),
        accounts_(num_envs) {}

  // Plays of one episode with different numbers `rollout` differ only in the scheduler's draws.
  void start(int env, EpisodeSpec episode, int rollout) {
    const uint64_t key = action_key(episode.seed, rollout);
    simulator_.reset(env, std::move(episode));
    accounts_[env] = {.action_key = key};
  }

  // Forks with one future also share their scheduler's draws.
  void fork(int env, const ForkPoint& point, uint64_t future, Account account) {
    simulator_.fork(env, point, future);
    account.action_key = action_key(future, 0);
    accounts_[env] = account;
  }
  [[nodiscard]] const Account& account(int env) const { return accounts_[env]; }

  // Has any scheduler decide in the observations of these environments.
  void decide(Scheduler& scheduler, const ClusterView& cluster, std::span<const int> envs,
              std::span<Observation* const> observations, std::span<const uint64_t> draws,
              int worker) const {
    if (!scheduler.plans()) return scheduler.decide(cluster, observations, draws, worker);
    for (size_t at = 0; at < envs.size(); ++at) {
      scheduler.plan(simulator_, envs[at], *observations[at], draws[at], worker);
    }
  }

  // All the randomness that the next decision may use. A scheduler may have a seed of its own.
  [[nodiscard]] uint64_t next_draw(int env, uint64_t scheduler_seed = 0) const {
    return draw(accounts_[env].action_key + mix(scheduler_seed), accounts_[env].decisions);
  }

  // `choice` is a Decision or a Pick.
  template <class Choice>
  Transition step(int env, Choice choice) {
    const auto bytes = static_cast<int64_t>(simulator_.observation_bytes(env));
    Transition transition = simulator_.step(env, choice);
    if (simulator_.config().cost_function) [[unlikely]] {
      const bool is_over = transition.status != Status::kRunning;
      transition.reward = transition.signal_reward - (is_over ? cost_by_function(env) : 0);
    }
    Account& account = accounts_[env];
    ++account.decisions;
    account.observation_bytes += bytes;
    account.reward += transition.reward;
    return transition;
  }

  // The totals of the present episode so far.
  [[nodiscard]] Totals totals(int env) const {
    const Times counted = simulator_.counted_times(env);
    const bool by_function = simulator_.config().cost_function != nullptr;
    const SignalMeter* signal = simulator_.cluster().signal.get();
    const Env& state = simulator_.state(env);
    return {.decisions = accounts_[env].decisions,
            .observation_bytes = accounts_[env].observation_bytes,
            .elapsed = simulator_.now(env),
            .reward = accounts_[env].reward,
            .job_time = state.job_time,
            .busy_time = state.busy_time(),
            .jobs_arrived = simulator_.arrivals(env).num_arrived(),
            .jobs_completed = state.num_completed,
            .stalls = simulator_.status(env) == Status::kStalled ? 1 : 0,
            .truncations = simulator_.status(env) == Status::kTruncated ? 1 : 0,
            .cost = by_function ? -accounts_[env].reward : simulator_.cost(env),
            .num_executors = state.num_executors,
            .counted_elapsed = counted.elapsed,
            .counted_job_time = counted.job_time,
            .counted_busy_time = counted.busy_time,
            .counted_cost = by_function ? -accounts_[env].reward : counted.cost,
            .signal_cost = signal == nullptr ? 0 : signal->cost(state),
            .counted_signal_cost = signal == nullptr ? 0 : signal->counted_cost(state),
            .counted_slot_time = counted.slot_time};
  }

  void prefetch() const {
    for (const Account& account : accounts_) __builtin_prefetch(&account);
    simulator_.prefetch_observations();
  }

  void save(int env, StateWriter& out) const {
    out.section("episode", [&] {
      const Account& account = accounts_[env];
      out.write(account.action_key, account.decisions, account.observation_bytes, account.reward);
      simulator_.save(env, out);
    });
  }
  void load(int env, StateReader& in) {
    in.section("episode", [&] {
      Account account;
      in.read(account.action_key, account.decisions, account.observation_bytes, account.reward);
      load(env, account, in);
    });
  }
  // In format 1, each kind of batch wrote its own part of the account ahead of the simulator's
  // state.
  void load(int env, const Account& account, StateReader& in) {
    accounts_[env] = account;
    simulator_.load(env, in);
  }

  [[nodiscard]] int64_t num_decisions(int env) const { return accounts_[env].decisions; }
  [[nodiscard]] int size() const { return simulator_.num_envs(); }
  [[nodiscard]] const Simulator& simulator() const { return simulator_; }
  // For prefetching, its cluster and what it records. Episodes start and step through the shard
  // alone.
  Simulator& simulator() { return simulator_; }

 private:
  [[nodiscard]] double cost_by_function(int env) const {
    return simulator_.config().cost_function(simulator_.history(env).jobs,
                                             simulator_.counted_times(env).elapsed);
  }

  Simulator simulator_;
  std::vector<Account> accounts_;
};

}  // namespace dagpool
