// The environments behind dagpool.VectorEnv and dagpool.Env: a batch that its user steps, with
// Gymnasium's rules for seeds and resets. It falls into parts that can be stepped separately.
//
// One thread at a time may use it, with one exception: while a part is being stepped, another
// part may accept() actions and have its reports, totals and observations read.
#pragma once

#include <optional>

#include "host/batch/frames.hpp"
#include "host/batch/shard.hpp"
#include "host/support/thread_pool.hpp"

namespace dagpool {

enum class Autoreset : uint8_t { kNextStep, kSameStep, kDisabled };

struct EnvBatchOptions {
  std::vector<int32_t> part_sizes{1};
  int32_t num_rollouts = 1;  // neighbours that share their episodes; they differ in act()'s draws
  Autoreset autoreset = Autoreset::kDisabled;
  bool allow_decline = true;
  bool clip = false;  // make an illegal action legal, instead of refusing it
  bool job_info = false;
  std::optional<Padding> padding = std::nullopt;
  Recording recording = Recording::kNothing;
  std::optional<int64_t> max_episode_steps = std::nullopt;  // after which an episode is truncated
  bool extended = false;  // the extended features and the raw fields; they need job_info
};

ActionSpace action_space_of(const EnvConfig& config, const EnvBatchOptions& options);

// An environment's last step or reset. With kSameStep, that is the step before the reset.
struct Report {
  double reward;
  Time wall_time;
  bool terminated;
  bool truncated;
  bool stalled;
  bool overflow;     // of the padding
  bool unfit_start;  // the episode that has just begun overflows it already, and so has ended
};

class EnvBatch {
 public:
  // The environments [begin, end): one part, or all.
  struct Range {
    int32_t begin;
    int32_t end;

    [[nodiscard]] int32_t size() const { return end - begin; }
  };

  // An environment without a seed of its own takes its sequence's draw of `entropy`.
  EnvBatch(const EnvConfig& config, EnvBatchOptions options, ThreadPool& pool, uint64_t entropy);

  // Those that are not in `mask` go on. One with no seed takes its next episode; a sequence that
  // is reset together takes the next that none of its rollouts has played.
  void reset(std::span<const bool> mask, std::span<const std::optional<uint64_t>> seeds,
             const EpisodeSpec& episode);

  // Makes each environment of this new batch a fork of one of `source`, whose settings it has.
  // `origins` names those, with equal ones side by side.
  void fork(const EnvBatch& source, std::span<const int32_t> origins,
            std::span<const uint64_t> seeds);
  // Ends each episode `horizon` from its present at the latest, and returns what it costs until
  // then. With `has_actions`, the accepted ones come first, and the scheduler makes all others.
  std::vector<double> play(Scheduler& scheduler, uint64_t seed, Time horizon, bool has_actions);

  void require_started() const {
    if (!started_) reject("no episode is under way: call reset first");
  }

  // Notes the action for the next step, or throws if it is illegal. Neither changes an episode, so
  // all actions can be checked before any is taken. They ignore an environment that is to be reset.
  void accept(int32_t env, int64_t stage_idx, int64_t num_exec, int64_t class_idx = kNone);
  void accept_flat(int32_t env, int64_t action);
  void step(Range range);

  // The scheduler's decisions, with {0, 1} for environments whose episodes have ended.
  std::vector<Decision> act(Range range, Scheduler& scheduler, uint64_t seed);
  [[nodiscard]] Action action(int32_t env, Decision decision) const;
  [[nodiscard]] int64_t flat_action(int32_t env, Decision decision) const;

  [[nodiscard]] Frame frame(int32_t env) const;
  // With kSameStep, for an episode that the last step ended.
  [[nodiscard]] Frame final_frame(int32_t env) const;
  [[nodiscard]] GraphSize size_of(Range range) const;
  // In the padded form if there is a padding, and otherwise for size_of(range).
  void write(Range range, const GraphArrays& arrays);
  void write(const Frame& frame, const GraphArrays& arrays) const;

  [[nodiscard]] std::span<const Report> reports(Range range) const;
  // The jobs that the last step completed, environment by environment.
  [[nodiscard]] std::vector<EndedJob> ended_jobs(Range range) const;
  // The totals of the last episode that ended.
  [[nodiscard]] Totals totals(int32_t env) const { return slots_[env].final_totals; }
  [[nodiscard]] const History& history(int32_t env) const;
  [[nodiscard]] Time now(int32_t env) const;
  // The values of the episode's signal at those times. It must have one.
  [[nodiscard]] std::vector<double> signal_at(int32_t env, std::span<const Time> times) const;
  [[nodiscard]] int32_t num_envs() const { return static_cast<int32_t>(slots_.size()); }
  [[nodiscard]] const ClusterView& cluster() const { return cluster_; }
  [[nodiscard]] const ActionSpace& actions() const { return actions_; }
  [[nodiscard]] const EnvBatchOptions& options() const { return options_; }

  // `load` is for a new batch with the same configuration and options.
  [[nodiscard]] std::vector<int64_t> save() const;
  void load(std::span<const int64_t> words);

 private:
  // A shard with its environments' latest observations.
  struct alignas(64) ObservedShard : Shard {
    int32_t first_env;
    Frames frames = {};
    Frames final_frames = {};
    GraphSize graph_size = {};  // of `frames`
    GraphSize place = {};       // in the arrays being written
    // For a scheduler's call, kept for their capacity.
    std::vector<int> awaiting_envs = {};
    std::vector<Observation*> awaiting = {};
    std::vector<uint64_t> draws = {};
  };

  struct Slot {
    int32_t shard = 0;
    int32_t final_frame = 0;
    bool ended = false;
    Decision decision{};
    uint64_t seed = 0;         // the last that the user gave
    int64_t num_unseeded = 0;  // episodes since
    Totals final_totals{};
  };

  std::span<ObservedShard> shards_of(Range range);
  template <class Work>
  void for_each_shard(Range range, const Work& work, bool on_this_thread = false);
  [[nodiscard]] const Observation* awaiting_action(int32_t env) const;
  void realign_sequences(std::span<const bool> mask);
  void start_episode(ObservedShard& shard, int32_t env, std::optional<uint64_t> seed,
                     EpisodeSpec episode);
  void show_facts(Range range);
  void decide(std::span<ObservedShard> shards, Scheduler& scheduler, uint64_t seed, int worker);
  void step_env(ObservedShard& shard, int32_t env);
  void end_episode(ObservedShard& shard, int32_t env);
  void add_frame(ObservedShard& shard, int32_t env) const;
  [[nodiscard]] bool overflows(const ObservedShard& shard, int32_t env) const;
  void write_at(const Frame& frame, const GraphArrays& arrays, const GraphSize& total,
                const GraphSize& at) const;
  void load_slot(int32_t env, bool started, StateReader& in);

  EnvBatchOptions options_;
  ThreadPool& pool_;
  std::vector<ObservedShard> shards_;
  ClusterView cluster_{};
  ActionSpace actions_;
  std::vector<Slot> slots_;
  std::vector<Report> reports_;
  bool started_ = false;
};

}  // namespace dagpool
