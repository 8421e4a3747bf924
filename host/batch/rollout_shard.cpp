#include "host/batch/rollout_shard.hpp"

#include <numeric>
#include <utility>

#include "host/cluster/live_jobs.hpp"

namespace dagpool {

RolloutShard::RolloutShard(const EnvConfig& config, const RolloutPlan& plan, int first_rollout,
                           int count)
    : plan_(plan),
      first_rollout_(first_rollout),
      shard_(config, count, plan.recording),
      rollouts_(count) {}

void RolloutShard::begin() {
  playing_.resize(size());
  std::iota(playing_.begin(), playing_.end(), 0);
  for (const int env : playing_) {
    Rollout& rollout = rollouts_[env];
    rollout.steps.clear();
    rollout.features.clear();
    rollout.lessons.clear();
    rollout.others = {};
    if (keeps_episode(env)) {
      rollout.others.add(shard_.totals(env), -1);  // that much belongs to earlier rollouts
    } else {
      start_episode(env);
    }
  }
}

void RolloutShard::start_episode(int env) {
  const int index = first_rollout_ + env;
  const int64_t sequence = plan_.first_sequence + index / plan_.num_rollouts;
  const uint64_t seed = episode_seed(plan_.seed, sequence, rollouts_[env].num_episodes++);
  EpisodeSpec episode{.seed = seed};
  if (plan_.duration && plan_.is_only_rollout) {
    episode.latest_limit = *plan_.duration - rollouts_[env].others.elapsed;
  }
  shard_.start(env, std::move(episode), index % plan_.num_rollouts);
}

void RolloutShard::prefetch() const {
  for (const Rollout& rollout : rollouts_) {
    __builtin_prefetch(&rollout.others.elapsed);
    __builtin_prefetch(&rollout.steps);
  }
  shard_.prefetch();
}

size_t RolloutShard::observation_bytes() const {
  size_t bytes = 0;
  for (const int env : playing_) bytes += shard_.simulator().observation_bytes(env);
  return bytes;
}

void RolloutShard::observe(std::byte* memory, Observation** observations, uint64_t* draws) const {
  for (const int env : playing_) {
    *observations++ = shard_.simulator().observe(env, memory);
    *draws++ = shard_.next_draw(env);
    memory += shard_.simulator().observation_bytes(env);
  }
}

void RolloutShard::note_lessons(Scheduler& teacher, std::span<Observation* const> observations,
                                int worker) {
  for (int index = 0; index < num_playing(); ++index) {
    const int env = playing_[index];
    Observation& seen = *observations[index];
    const Decision own = seen.decision;
    teacher.plan(shard_.simulator(), env, seen, stream(shard_.next_draw(env), Use::kTeacher),
                 worker);
    rollouts_[env].lessons.push_back(std::exchange(seen.decision, own));
  }
}

void RolloutShard::advance(const Decision* decisions, const Observation* const* stored,
                           bool is_cold) {
  size_t still_playing = 0;
  for (int index = 0; index < num_playing(); ++index) {
    if (is_cold) {
      shard_.simulator().prefetch_steps(index, num_playing(), [&](int turn) {
        return Simulator::ComingStep{playing_[turn], decisions[turn]};
      });
    }
    const int env = playing_[index];
    if (stage_times_ != nullptr && stored != nullptr) add_critic_features(env);
    const Transition transition = shard_.step(env, decisions[index]);
    if (stored != nullptr) {
      // Doubling would leave a third of the memory unused.
      std::vector<RecordedStep>& steps = rollouts_[env].steps;
      if (steps.size() == steps.capacity()) steps.reserve(steps.size() + steps.size() / 8 + 32);
      steps.push_back({stored[index], transition.elapsed, transition.reward});
    }
    if (goes_on_after(env, transition)) playing_[still_playing++] = env;
  }
  playing_.resize(still_playing);
}

void RolloutShard::add_critic_features(int env) {
  Rollout& rollout = rollouts_[env];
  if (!rollout.steps.empty() && rollout.steps.back().elapsed == 0) {
    return rollout.features.push_back(rollout.features.back());
  }
  const Simulator& simulator = shard_.simulator();
  const std::span<JobLoad> jobs =
      job_loads_.of(simulator.cluster(), env, *stage_times_, simulator.now(env));
  CriticFeatures features =
      critic_features_of(jobs, simulator.cluster(), env, simulator.config().beta);
  features.num_arrived =
      static_cast<int32_t>(rollout.others.jobs_arrived + simulator.arrivals(env).num_arrived());
  rollout.features.push_back(features);
}

void RolloutShard::play(const Heuristic& heuristic, const ClusterView& cluster, int64_t num_steps) {
  std::erase_if(playing_, [&](int env) {
    for (int64_t step = 0; step < num_steps; ++step) {
      LiveJobs jobs(shard_.simulator().cluster(), env);
      const Pick pick = heuristic.pick(cluster, jobs, shard_.next_draw(env));
      if (!goes_on_after(env, shard_.step(env, pick))) return true;
    }
    return false;
  });
}

// Returns whether the rollout goes on, in a new episode if need be.
bool RolloutShard::goes_on_after(int env, const Transition& transition) {
  const bool episode_over = transition.status != Status::kRunning;
  if (!plan_.duration) return !episode_over;

  Totals& others = rollouts_[env].others;
  if (others.elapsed + shard_.simulator().now(env) >= *plan_.duration) return false;
  if (episode_over && shard_.simulator().arrivals(env).is_cut_short()) {
    // The next job would come after the rollout, so the cluster is idle for the rest of that.
    const Totals last = shard_.totals(env);
    others.elapsed = *plan_.duration - last.elapsed;
    others.counted_elapsed = *plan_.duration - last.counted_elapsed;
    return false;
  }
  if (episode_over) {
    others.add(shard_.totals(env));
    start_episode(env);
  }
  return true;
}

void RolloutShard::write_steps(int env, Step* out) const {
  Time time = 0;
  for (const RecordedStep& step : rollouts_[env].steps) {
    *out++ = {step.observation, time, step.elapsed, step.reward};
    time += step.elapsed;
  }
}

Totals RolloutShard::totals(int env) const {
  Totals totals = rollouts_[env].others;
  totals.add(shard_.totals(env));
  return totals;
}

void RolloutShard::save(StateWriter& out) const {
  for (int env = 0; env < size(); ++env) {
    out.section("rollout", [&] {
      out.write(rollouts_[env].num_episodes);
      if (keeps_episode(env)) shard_.save(env, out);
    });
  }
}

void RolloutShard::load(StateReader& in) {
  for (int env = 0; env < size(); ++env) {
    in.section("rollout", [&] {
      in.read(rollouts_[env].num_episodes);
      if (in.has("episode")) shard_.load(env, in);
      if (in.is_tagged()) return;
      Shard::Account account;
      in.read(account.action_key, account.decisions);
      if (in.next<bool>()) shard_.load(env, account, in);
    });
  }
}

}  // namespace dagpool
