#include "host/batch/rollouts.hpp"

#include <algorithm>

#include "host/batch/playout.hpp"
#include "host/cluster/unwatched.hpp"
#include "host/support/errors.hpp"

namespace dagpool {

void MemoryBudget::spend(size_t observation_bytes, int num_steps) {
  const size_t spent = spent_ += observation_bytes + num_steps * kBytesPerStep;
  if (spent <= limit_) return;
  throw std::runtime_error(concat(
      "the rollouts of this iteration have outgrown the ", limit_ >> 20,
      " MiB that are free: ", "resume the run with more memory, or start a new one from its model ",
      "(agent.state_dict_path) with a lower trainer.num_sequences or trainer.num_rollouts"));
}

Rollouts::Rollouts(const EnvConfig& config, const RolloutPlan& plan, ThreadPool& pool,
                   int shard_size)
    : pool_(pool), num_rollouts_(plan.num_rollouts), scratch_(pool.size()) {
  require_range(plan.num_sequences, 1, limits::kEnvironments, "num_sequences");
  require_range(plan.num_rollouts, 1, limits::kEnvironments / plan.num_sequences, "num_rollouts");
  if (plan.duration) require_range(*plan.duration, 1, kNever, "rollout_duration");
  if (plan.duration && config.cost_function) {
    reject("a cost_function needs whole episodes: leave out rollout_duration");
  }

  const int num_envs = plan.num_sequences * plan.num_rollouts;
  shard_size = shard_size_for(num_envs, pool.size(), 2, shard_size);
  shards_.reserve((num_envs + shard_size - 1) / shard_size);
  for (int first = 0; first < num_envs; first += shard_size) {
    shards_.emplace_back(config, plan, first, std::min(shard_size, num_envs - first));
  }
  for (int worker = 0; worker < pool.size(); ++worker) {
    for (int index = worker; index < std::ssize(shards_); index += pool.size()) {
      dealt_.push_back(index);
    }
  }
  cluster_ = cluster_of(config);
  for (Scratch& scratch : scratch_) {
    scratch.observations.resize(shard_size);
    scratch.draws.resize(shard_size);
    scratch.decisions.resize(shard_size);
  }
}

template <class Task>
void Rollouts::for_each_shard(const Task& task, bool on_this_thread) const {
  if (on_this_thread) {
    return pool_.run(1, [&](int /*only*/, int worker) {
      for (int index = 0; index < std::ssize(shards_) && !pool_.abandoned(worker); ++index) {
        task(index, worker);
      }
    });
  }
  pool_.run(
      static_cast<int>(shards_.size()), [&](int turn, int worker) { task(dealt_[turn], worker); },
      /*is_divisible=*/shards_.front().size() > 1);
}

void Rollouts::begin() {
  for_each_shard([&](int index, int /*worker*/) { shards_[index].begin(); });
}

void Rollouts::play(Scheduler& scheduler, HostStore* store, int64_t max_steps) {
  const Heuristic* heuristic = as_looking_heuristic(scheduler, cluster_);
  if (heuristic == nullptr || store != nullptr) return play_observed(scheduler, store, max_steps);
  prepare_for(scheduler);  // so that the totals count the same bytes either way
  constexpr int64_t kStepsInTurn = 256;
  for_each_shard([&](int index, int worker) {
    RolloutShard& shard = shards_[index];
    std::optional<Unwatched> unwatched;
    if (heuristic->is_order(cluster_)) unwatched.emplace(shard.simulator().cluster());
    for (int64_t left = max_steps; left > 0 && shard.num_playing() > 0; left -= kStepsInTurn) {
      shard.play(*heuristic, cluster_, std::min(left, kStepsInTurn));
      if (pool_.abandoned(worker)) return;
    }
  });
}

void Rollouts::prepare_for(const Scheduler& scheduler) {
  if (!scheduler.needs_facts()) return;
  for (RolloutShard& shard : shards_) shard.show_facts(scheduler.num_columns());
}

void Rollouts::record_critic_features(const EnvConfig& config) {
  const StageTimes& times = stage_times_.emplace(config);
  for (RolloutShard& shard : shards_) shard.record_critic_features(times);
}

void Rollouts::play_observed(Scheduler& scheduler, HostStore* store, int64_t max_steps) {
  const bool is_in_lockstep = scheduler.decides_in_lockstep();
  if (is_in_lockstep && !scheduler.plans()) return play_in_lockstep(scheduler, store, max_steps);
  prepare_for(scheduler);
  const bool many = !fits_in_cache();
  const auto play_shard = [&](int index, int worker) {
    RolloutShard& shard = shards_[index];
    for (int64_t step = 1; step <= max_steps && shard.num_playing() > 0; ++step) {
      play_step(shard, scheduler, store, /*is_cold=*/many && step == 1, worker);
      if (step % 8 == 0 && pool_.abandoned(worker)) return;
    }
  };
  for_each_shard(play_shard, is_in_lockstep || teaches_in_lockstep());
}

void Rollouts::play_in_lockstep(Scheduler& scheduler, HostStore* store, int64_t max_steps) {
  prepare_for(scheduler);
  struct Place {
    size_t byte = 0;
    int env = 0;
  };
  std::vector<Place> places(shards_.size());
  std::vector<Observation*> observations;
  std::vector<uint64_t> draws;
  std::vector<Decision> decisions;
  const bool is_cold = !fits_in_cache();
  Stopwatch watch = stopwatch(0);
  for (int64_t step = 0; step < max_steps; ++step) {
    Place end;
    for (size_t index = 0; index < shards_.size(); ++index) {
      places[index] = end;
      end = {end.byte + shards_[index].observation_bytes(), end.env + shards_[index].num_playing()};
    }
    if (end.env == 0) return;
    observations.resize(end.env);
    draws.resize(end.env);
    decisions.resize(end.env);
    std::byte* memory = memory_for(end.byte, end.env, store, 0);
    for_each_shard([&](int index, int /*worker*/) {
      const Place at = places[index];
      shards_[index].observe(memory + at.byte, observations.data() + at.env, draws.data() + at.env);
    });
    watch.lap(&PhaseTimes::observation);
    const bool decides_by_shard = scheduler.num_columns() > 0;
    decides_by_shard ? scheduler.fill_columns(cluster_, observations)
                     : scheduler.decide(cluster_, observations, draws, 0);
    watch.lap(&PhaseTimes::policy);
    const auto advance = [&](int index, int worker) {
      RolloutShard& shard = shards_[index];
      const int first = places[index].env;
      const auto own = std::span(observations).subspan(first, shard.num_playing());
      if (decides_by_shard) {
        scheduler.decide_filled(cluster_, own, std::span(draws).subspan(first, own.size()), worker);
      }
      std::ranges::transform(own, decisions.begin() + first, &Observation::decision);
      if (teacher_ != nullptr) shard.note_lessons(*teacher_, own, worker);
      shard.advance(decisions.data() + first, store == nullptr ? nullptr : own.data(), is_cold);
    };
    for_each_shard(advance, teaches_in_lockstep());
    watch.lap(&PhaseTimes::simulation);
  }
}

std::byte* Rollouts::memory_for(size_t bytes, int count, HostStore* store, int worker) {
  if (store != nullptr) return store->allocate(bytes, count, worker);
  std::vector<std::byte>& memory = scratch_[worker].memory;
  if (memory.size() < bytes) memory.resize(2 * bytes);
  return memory.data();
}

void Rollouts::play_step(RolloutShard& shard, Scheduler& scheduler, HostStore* store, bool is_cold,
                         int worker) {
  Scratch& scratch = scratch_[worker];
  Stopwatch watch = stopwatch(worker);
  if (is_cold) shard.prefetch();
  const int count = shard.num_playing();
  std::byte* memory = memory_for(shard.observation_bytes(), count, store, worker);

  const std::span observations(scratch.observations.data(), count);
  shard.observe(memory, observations.data(), scratch.draws.data());
  watch.lap(&PhaseTimes::observation);
  shard.decide(scheduler, cluster_, observations, std::span(scratch.draws).first(count), worker);
  if (teacher_ != nullptr) shard.note_lessons(*teacher_, observations, worker);
  for (int index = 0; index < count; ++index)
    scratch.decisions[index] = observations[index]->decision;
  watch.lap(&PhaseTimes::policy);
  shard.advance(scratch.decisions.data(), store == nullptr ? nullptr : observations.data(),
                is_cold);
  watch.lap(&PhaseTimes::simulation);
}

void Rollouts::save(StateWriter& out) const {
  out.section("rollouts", [&] {
    for (const RolloutShard& shard : shards_) shard.save(out);
  });
}

void Rollouts::load(StateReader& in) {
  in.section("rollouts", [&] {
    for (RolloutShard& shard : shards_) shard.load(in);
  });
}

PhaseTimes Rollouts::stop_timing() {
  timing_ = false;
  PhaseTimes total;
  for (const Scratch& scratch : scratch_) {
    for (const auto phase : {&PhaseTimes::simulation, &PhaseTimes::observation,
                             &PhaseTimes::transfer, &PhaseTimes::policy}) {
      total.*phase += scratch.times.*phase;
    }
  }
  return total;
}

std::vector<Totals> Rollouts::outcomes() const {
  std::vector<Totals> outcomes;
  for (const RolloutShard& shard : shards_) {
    for (int env = 0; env < shard.size(); ++env) outcomes.push_back(shard.totals(env));
  }
  return outcomes;
}

std::vector<JobRecord> Rollouts::jobs() const {
  std::vector<JobRecord> jobs;
  for (const RolloutShard& shard : shards_) {
    for (int env = 0; env < shard.size(); ++env) {
      jobs.insert(jobs.end(), shard.history(env).jobs.begin(), shard.history(env).jobs.end());
    }
  }
  return jobs;
}

const History& Rollouts::history(int rollout) const {
  const int shard_size = shards_.front().size();
  return shards_.at(rollout / shard_size).history(rollout % shard_size);
}

void Rollouts::gather(Experience& experience) const {
  experience.num_rollouts = num_rollouts_;
  experience.first_step.assign(1, 0);
  for (const RolloutShard& shard : shards_) {
    for (int env = 0; env < shard.size(); ++env) {
      experience.first_step.push_back(experience.first_step.back() + shard.num_steps(env));
    }
  }
  resize_tightly(experience.steps, experience.first_step.back());
  if (stage_times_) resize_tightly(experience.features, experience.steps.size());
  experience.lessons.resize(teacher_ == nullptr ? 0 : experience.steps.size());
  for_each_shard([&](int index, int /*worker*/) {
    const int first_rollout = index * shards_.front().size();
    for (int env = 0; env < shards_[index].size(); ++env) {
      const int64_t first = experience.first_step[first_rollout + env];
      shards_[index].write_steps(env, experience.steps.data() + first);
      if (teacher_ != nullptr) {
        std::ranges::copy(shards_[index].lessons(env), experience.lessons.data() + first);
      }
      if (!stage_times_) continue;
      std::ranges::copy(shards_[index].features(env), experience.features.data() + first);
    }
  });
}

std::vector<Totals> play_once(const EnvConfig& config, RolloutPlan plan, Scheduler& scheduler,
                              ThreadPool& pool, int64_t max_steps) {
  plan.is_only_rollout = true;
  Rollouts rollouts(config, plan, pool, scheduler.preferred_batch());
  rollouts.begin();
  rollouts.play(scheduler, nullptr, max_steps);
  return rollouts.outcomes();
}

}  // namespace dagpool
