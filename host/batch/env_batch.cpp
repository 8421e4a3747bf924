#include "host/batch/env_batch.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "host/batch/playout.hpp"

namespace dagpool {
namespace {

constexpr int32_t kShardSize = 64;

}  // namespace

ActionSpace action_space_of(const EnvConfig& config, const EnvBatchOptions& options) {
  const int32_t max_rows = options.padding ? options.padding->max_rows : 0;
  return actions_of(config).with(
      {options.allow_decline, options.clip, max_rows, config.num_executors});
}

EnvBatch::EnvBatch(const EnvConfig& config, EnvBatchOptions options, ThreadPool& pool,
                   uint64_t entropy)
    : options_(std::move(options)), pool_(pool) {
  const std::vector<int32_t>& parts = options_.part_sizes;
  require_range(std::accumulate(parts.begin(), parts.end(), int64_t{0}), 1, limits::kEnvironments,
                "num_envs");
  for (const int32_t part_size : parts) {
    const int32_t shard_size = shard_size_for(part_size, pool.size(), 4, kShardSize);
    for (int32_t left = part_size; left > 0; left -= shard_size) {
      const int32_t count = std::min(shard_size, left);
      const auto index = static_cast<int32_t>(shards_.size());
      shards_.push_back({Shard(config, count, options_.recording), num_envs()});
      if (options_.job_info || classes_on_offer(config) > 0)
        shards_.back().simulator().show_facts();
      slots_.resize(slots_.size() + count, {.shard = index});
    }
  }
  for (int32_t env = 0; env < num_envs(); ++env) {
    slots_[env].seed = draw(entropy, env / options_.num_rollouts);
  }
  reports_.resize(slots_.size());
  cluster_ = cluster_of(config);
  actions_ = action_space_of(config, options_);
}

std::span<EnvBatch::ObservedShard> EnvBatch::shards_of(Range range) {
  const int32_t first = slots_[range.begin].shard;
  return std::span(shards_).subspan(first, slots_[range.end - 1].shard + 1 - first);
}

template <class Work>
void EnvBatch::for_each_shard(Range range, const Work& work, bool on_this_thread) {
  const std::span<ObservedShard> shards = shards_of(range);
  if (on_this_thread) {
    for (ObservedShard& shard : shards) work(shard, 0);
    return;
  }
  pool_.run(static_cast<int>(shards.size()),
            [&](int index, int worker) { work(shards[index], worker); });
}

void EnvBatch::reset(std::span<const bool> mask, std::span<const std::optional<uint64_t>> seeds,
                     const EpisodeSpec& episode) {
  if (!started_ && std::find(mask.begin(), mask.end(), false) != mask.end()) {
    reject("the first reset must be of all environments");
  }
  const Arrivals checked(shards_.front().simulator().config(), episode);
  realign_sequences(mask);
  for_each_shard({0, num_envs()}, [&](ObservedShard& shard, int /*worker*/) {
    for (int32_t own = 0; own < shard.size(); ++own) {
      const int32_t env = shard.first_env + own;
      if (mask[env]) {
        start_episode(shard, env, seeds[env], episode);
        reports_[env] = {};
        reports_[env].unfit_start = slots_[env].ended;
      }
      add_frame(shard, env);
    }
  });
  started_ = true;
}

void EnvBatch::fork(const EnvBatch& source, std::span<const int32_t> origins,
                    std::span<const uint64_t> seeds) {
  source.require_started();
  require_forkable(source.shards_.front().simulator().config());
  for_each_shard({0, num_envs()}, [&](ObservedShard& shard, int /*worker*/) {
    ForkPoint point{};
    for (int32_t env = shard.first_env; env < shard.first_env + shard.size(); ++env) {
      const Slot& origin = source.slots_[origins[env]];
      const ObservedShard& from = source.shards_[origin.shard];
      const int32_t place = origins[env] - from.first_env;
      if (env == shard.first_env || origins[env] != origins[env - 1]) {
        point = from.simulator().fork_point(place);
      }
      // Users give one seed to reset() and to this, so the two must not come to the same future.
      slots_[env].seed = stream(seeds[env], Use::kForks);
      slots_[env].ended = origin.ended;
      shard.fork(env - shard.first_env, point, slots_[env].seed, from.account(place));
      add_frame(shard, env);
      if (env > shard.first_env || origins[env] != origins[env + shard.size() - 1]) continue;
      StageTable& stages = shard.simulator().cluster().stages;  // all will need as many rows
      stages.reserve((stages.rows().size() - shard.size() + 1) * shard.size());
    }
  });
  started_ = true;
}

std::vector<double> EnvBatch::play(Scheduler& scheduler, uint64_t seed, Time horizon,
                                   bool has_actions) {
  require_started();
  if (std::ranges::all_of(slots_, &Slot::ended)) {
    reject("all episodes have ended, as they do in play: fork or reset again");
  }
  std::vector<double> costs(num_envs());
  const auto play_shard = [&](ObservedShard& shard, int worker) {
    const std::span slots = std::span(slots_).subspan(shard.first_env, shard.size());
    shard.final_frames.clear();
    shard.simulator().restart_ended_jobs();
    std::vector<int> playing;
    for (int own = 0; own < shard.size(); ++own) {
      if (slots[own].ended) continue;
      playing.push_back(own);
      costs[shard.first_env + own] = -shard.totals(own).counted_cost;
      if (horizon != kNever) shard.simulator().end_by(own, shard.simulator().now(own) + horizon);
      if (has_actions) shard.step(own, slots[own].decision);
    }
    Playout().run(shard, playing, scheduler, seed, worker);
    for (const int own : playing) {
      costs[shard.first_env + own] += shard.totals(own).counted_cost;
      reports_[shard.first_env + own] = {};
      end_episode(shard, shard.first_env + own);
    }
    for (int own = 0; own < shard.size(); ++own) add_frame(shard, shard.first_env + own);
  };
  for_each_shard({0, num_envs()}, play_shard, scheduler.decides_in_lockstep());
  return costs;
}

// Rollouts end at different times, so resetting themselves has left them at different episodes.
void EnvBatch::realign_sequences(std::span<const bool> mask) {
  const size_t size = options_.num_rollouts;
  for (size_t first = 0; first + size <= slots_.size(); first += size) {
    const std::span own_mask = mask.subspan(first, size);
    if (std::find(own_mask.begin(), own_mask.end(), false) != own_mask.end()) continue;
    const std::span sequence = std::span(slots_).subspan(first, size);
    int64_t furthest = 0;
    for (const Slot& slot : sequence) furthest = std::max(furthest, slot.num_unseeded);
    for (Slot& slot : sequence) slot.num_unseeded = furthest;
  }
}

void EnvBatch::start_episode(ObservedShard& shard, int32_t env, std::optional<uint64_t> seed,
                             EpisodeSpec episode) {
  Slot& slot = slots_[env];
  if (seed) {
    slot.seed = *seed;
    slot.num_unseeded = 0;
  }
  episode.seed = seed ? *seed : episode_seed(slot.seed, 0, slot.num_unseeded++);
  shard.start(env - shard.first_env, std::move(episode), env % options_.num_rollouts);
  slot.ended = overflows(shard, env);
}

bool EnvBatch::overflows(const ObservedShard& shard, int32_t env) const {
  if (!options_.padding) return false;
  const Shown size = shard.simulator().shown(env - shard.first_env);
  return !options_.padding->holds(size.jobs, size.rows);
}

// A shard's environments come here in order.
void EnvBatch::add_frame(ObservedShard& shard, int32_t env) const {
  const int32_t own = env - shard.first_env;
  if (own == 0) {
    shard.frames.clear();
    shard.graph_size = {};
  }
  shard.frames.add(shard.simulator(), own);
  shard.graph_size.add(GraphSize::of(shard.frames[own]));
}

// Null if its action is to be ignored.
const Observation* EnvBatch::awaiting_action(int32_t env) const {
  if (started_ && !slots_[env].ended) return frame(env).observation;
  if (started_ && options_.autoreset == Autoreset::kNextStep) return nullptr;
  reject("no episode is under way: call reset first");
}

void EnvBatch::accept(int32_t env, int64_t stage_idx, int64_t num_exec, int64_t class_idx) {
  if (const Observation* seen = awaiting_action(env)) {
    slots_[env].decision = actions_.from_action(*seen, stage_idx, num_exec, class_idx);
  }
}

void EnvBatch::accept_flat(int32_t env, int64_t action) {
  if (const Observation* seen = awaiting_action(env)) {
    slots_[env].decision = actions_.from_flat(*seen, action);
  }
}

Action EnvBatch::action(int32_t env, Decision decision) const {
  return slots_[env].ended ? Action{0, 1} : actions_.to_action(*frame(env).observation, decision);
}

int64_t EnvBatch::flat_action(int32_t env, Decision decision) const {
  return slots_[env].ended ? 0 : actions_.to_flat(*frame(env).observation, decision);
}

void EnvBatch::step(Range range) {
  const bool cold = std::ssize(slots_) > Simulator::kEnvsInCache;
  for_each_shard(range, [&](ObservedShard& shard, int /*worker*/) {
    const int32_t count = shard.size();
    shard.final_frames.clear();
    shard.simulator().restart_ended_jobs();
    const auto step_at = [&](int own) {
      return Simulator::ComingStep{own, slots_[shard.first_env + own].decision};
    };
    if (cold) shard.prefetch();
    for (int32_t own = 0; own < count; ++own) {
      if (cold) shard.simulator().prefetch_steps(own, count, step_at);
      step_env(shard, shard.first_env + own);
      add_frame(shard, shard.first_env + own);  // while its state is in the cache
    }
  });
}

void EnvBatch::step_env(ObservedShard& shard, int32_t env) {
  Slot& slot = slots_[env];
  Report& report = reports_[env];
  report = {};
  if (slot.ended) {
    start_episode(shard, env, std::nullopt, {});
    report.unfit_start = slot.ended;
    return;
  }
  const int32_t own = env - shard.first_env;
  const Transition transition = shard.step(own, slot.decision);
  report.reward = transition.reward;
  report.wall_time = shard.simulator().now(own);
  report.overflow = overflows(shard, env);
  if (transition.status != Status::kRunning || report.overflow ||
      shard.num_decisions(own) == options_.max_episode_steps) {
    end_episode(shard, env);
  }
}

void EnvBatch::end_episode(ObservedShard& shard, int32_t env) {
  Slot& slot = slots_[env];
  Report& report = reports_[env];
  const int32_t own = env - shard.first_env;
  report.terminated = shard.simulator().status(own) == Status::kTerminated;
  report.truncated = !report.terminated;
  report.stalled = shard.simulator().status(own) == Status::kStalled;
  slot.ended = true;
  slot.final_totals = shard.totals(own);
  if (options_.autoreset != Autoreset::kSameStep) return;
  slot.final_frame = shard.final_frames.size();
  shard.final_frames.add(shard.simulator(), own);
  start_episode(shard, env, std::nullopt, {});
  report.unfit_start = slot.ended;
}

std::vector<Decision> EnvBatch::act(Range range, Scheduler& scheduler, uint64_t seed) {
  require_started();
  if (scheduler.needs_facts()) show_facts(range);
  if (scheduler.decides_in_lockstep() && !scheduler.plans()) {
    decide(shards_of(range), scheduler, seed, 0);
  } else {
    const auto decide_in = [&](ObservedShard& shard, int worker) {
      decide({&shard, 1}, scheduler, seed, worker);
    };
    for_each_shard(range, decide_in, scheduler.decides_in_lockstep());
  }
  std::vector<Decision> decisions(range.size());
  for (int32_t env = range.begin; env < range.end; ++env) {
    decisions[env - range.begin] = frame(env).observation->decision;
  }
  return decisions;
}

// One that plans is given one shard at a time.
void EnvBatch::decide(std::span<ObservedShard> shards, Scheduler& scheduler, uint64_t seed,
                      int worker) {
  std::vector<Observation*>& observations = shards.front().awaiting;
  std::vector<uint64_t>& draws = shards.front().draws;
  std::vector<int>& envs = shards.front().awaiting_envs;
  observations.clear();
  draws.clear();
  envs.clear();
  for (ObservedShard& shard : shards) {
    for (int32_t own = 0; own < shard.size(); ++own) {
      shard.frames.observation(own)->decision = {0, 1};
      if (slots_[shard.first_env + own].ended) continue;
      observations.push_back(shard.frames.observation(own));
      draws.push_back(shard.next_draw(own, seed));
      envs.push_back(own);
    }
  }
  if (!envs.empty()) shards.front().decide(scheduler, cluster_, envs, observations, draws, worker);
}

void EnvBatch::show_facts(Range range) {
  for (ObservedShard& shard : shards_of(range)) {
    if (shard.simulator().shows_facts()) continue;
    shard.simulator().show_facts();
    for (int32_t own = 0; own < shard.size(); ++own) add_frame(shard, shard.first_env + own);
  }
}

Frame EnvBatch::frame(int32_t env) const {
  const ObservedShard& shard = shards_[slots_[env].shard];
  return shard.frames[env - shard.first_env];
}

Frame EnvBatch::final_frame(int32_t env) const {
  return shards_[slots_[env].shard].final_frames[slots_[env].final_frame];
}

GraphSize EnvBatch::size_of(Range range) const {
  require_started();
  GraphSize total;
  for (int32_t shard = slots_[range.begin].shard; shard <= slots_[range.end - 1].shard; ++shard) {
    total.add(shards_[shard].graph_size);
  }
  return total;
}

void EnvBatch::write(Range range, const GraphArrays& arrays) {
  GraphSize total;
  for (int32_t shard = slots_[range.begin].shard; shard <= slots_[range.end - 1].shard; ++shard) {
    shards_[shard].place = total;
    total.add(shards_[shard].graph_size);
  }
  if (!options_.padding) arrays.job_ptr[0] = arrays.env_ptr[0] = 0;
  for_each_shard(range, [&](ObservedShard& shard, int /*worker*/) {
    GraphSize at = shard.place;
    for (int32_t own = 0; own < shard.frames.size(); ++own) {
      write_at(shard.frames[own], arrays, total, at);
      at.add(GraphSize::of(shard.frames[own]));
    }
  });
}

void EnvBatch::write(const Frame& frame, const GraphArrays& arrays) const {
  if (!options_.padding) arrays.job_ptr[0] = arrays.env_ptr[0] = 0;
  write_at(frame, arrays, GraphSize::of(frame), {});
}

void EnvBatch::write_at(const Frame& frame, const GraphArrays& arrays, const GraphSize& total,
                        const GraphSize& at) const {
  if (options_.padding) {
    write_padded(frame, cluster_, *options_.padding, actions_, arrays, at.envs);
  } else {
    write_packed(frame, cluster_, arrays, total, at);
  }
}

std::span<const Report> EnvBatch::reports(Range range) const {
  return std::span(reports_).subspan(range.begin, range.size());
}

std::vector<EndedJob> EnvBatch::ended_jobs(Range range) const {
  std::vector<EndedJob> jobs;
  for (int32_t shard = slots_[range.begin].shard; shard <= slots_[range.end - 1].shard; ++shard) {
    for (const EndedJob& job : shards_[shard].simulator().cluster().ended_jobs) {
      jobs.push_back({shards_[shard].first_env + job.env, job.id, job.record});
    }
  }
  return jobs;
}

const History& EnvBatch::history(int32_t env) const {
  const ObservedShard& shard = shards_[slots_[env].shard];
  return shard.simulator().history(env - shard.first_env);
}

Time EnvBatch::now(int32_t env) const {
  const ObservedShard& shard = shards_[slots_[env].shard];
  return shard.simulator().now(env - shard.first_env);
}

std::vector<double> EnvBatch::signal_at(int32_t env, std::span<const Time> times) const {
  const ObservedShard& shard = shards_[slots_[env].shard];
  const Env& state = shard.simulator().state(env - shard.first_env);
  std::vector<double> values(times.size());
  std::ranges::transform(times, values.begin(), [&](Time time) {
    return shard.simulator().cluster().signal->value_at(state, time);
  });
  return values;
}

std::vector<int64_t> EnvBatch::save() const {
  StateWriter out;
  out.section("environments", [&] {
    out.write(num_envs(), started_);
    for (int32_t env = 0; env < num_envs(); ++env) {
      const Slot& slot = slots_[env];
      const ObservedShard& shard = shards_[slot.shard];
      out.section("environment", [&] {
        out.write(slot.seed, slot.num_unseeded, slot.ended);
        if (started_) shard.save(env - shard.first_env, out);
      });
    }
  });
  return out.words();
}

void EnvBatch::load(std::span<const int64_t> words) {
  StateReader in(words);
  if (!in.is_tagged() && in.next<int64_t>() != 1) {
    reject("the saved environment has a format that needs a newer dagpool");
  }
  in.section("environments", [&] {
    in.between(num_envs(), num_envs());
    const bool started = in.next<bool>();
    for (int32_t env = 0; env < num_envs(); ++env) {
      in.section("environment", [&] { load_slot(env, started, in); });
    }
    started_ = started;
  });
}

void EnvBatch::load_slot(int32_t env, bool started, StateReader& in) {
  Slot& slot = slots_[env];
  ObservedShard& shard = shards_[slot.shard];
  in.read(slot.seed, slot.num_unseeded);
  if (in.is_tagged()) {
    in.read(slot.ended);
    if (started) shard.load(env - shard.first_env, in);
  } else {
    Shard::Account account{action_key(in.next<uint64_t>(), env % options_.num_rollouts)};
    in.read(slot.ended, account.decisions, account.reward);
    if (started) shard.load(env - shard.first_env, account, in);
  }
  if (started) add_frame(shard, env);
}

}  // namespace dagpool
