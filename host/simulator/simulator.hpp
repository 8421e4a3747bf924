// A batch of environments: a Cluster under the set of rules that its settings name.
//
// The methods are in simulator.cpp (episodes, steps and observations), prefetch.cpp and
// snapshot.cpp (saving, loading and forking).
#pragma once

#include <algorithm>
#include <memory>

#include "host/cluster/cluster.hpp"

namespace dagpool {

struct Transition {
  double reward;
  Time elapsed;
  Status status;
  double signal_reward = 0;  // the signal's part of the reward
};

// An environment at one of its decisions, from which copies can be forked.
struct ForkPoint {
  StateWriter state;
  Time now;
  bool has_ended;
  LookAlikes look_alikes;
};

// Throws std::invalid_argument if a fork would have to keep something that schedulers cannot know.
void require_forkable(const EnvConfig& config);

// One thread at a time may use a Simulator. A large batch is spread over many of them.
class Simulator {
 public:
  Simulator(EnvConfig config, int num_envs, Recording recording = Recording::kNothing,
            const EventLoops& loops = event_loops());

  // These two throw std::invalid_argument, having changed nothing, on a bad episode or decision.
  void reset(int index, EpisodeSpec episode);
  Transition step(int index, Decision decision);
  // For a heuristic's choice among the environment's LiveJobs, which needs no checks. Those know
  // no classes.
  Transition step(int index, Pick pick);

  [[nodiscard]] size_t observation_bytes(int index) const {
    const Shown size = shown(index);
    const size_t bytes = Observation::bytes_for(size.jobs, size.stages, detail_, num_columns_);
    if (num_classes_ == 0) return bytes;
    const size_t num_pairs = cluster_->offers[index].pairs.size();
    return bytes + Observation::class_bytes(num_classes_, num_pairs, size.stages, detail_);
  }
  [[nodiscard]] Shown shown(int index) const { return rules_->shown(state(index)); }
  // From now on, observations have facts, and room for so many columns.
  void show_facts(int32_t num_columns = 0) {
    detail_ = std::max(detail_, Detail::kFacts);
    num_columns_ = static_cast<uint8_t>(num_columns);
  }
  [[nodiscard]] bool shows_facts() const { return detail_ != Detail::kPlain; }
  // `memory` holds observation_bytes(index), aligned for an Observation.
  Observation* observe(int index, std::byte* memory) const;

  // More environments than this do not stay in the cache, and a step's misses would come one after
  // another. These ask for the memory ahead, all at once; with fewer, that only costs time.
  static constexpr int kEnvsInCache = 64;
  void prefetch_observations() const;
  // For each turn of making the steps step_at(0), ..., step_at(count - 1). A step's state is asked
  // for two turns ahead, because it tells which durations to ask for in the turn after.
  struct ComingStep {
    int index;
    Decision decision;
  };
  template <class StepAt>
  void prefetch_steps(int turn, int count, const StepAt& step_at) {
    for (int ahead = turn == 0 ? 0 : turn + 2; ahead <= lesser(turn + 2, count); ++ahead) {
      if (ahead > 0) prefetch_durations();
      if (ahead < count) prefetch_state(step_at(ahead));
    }
  }

  [[nodiscard]] const EnvConfig& config() const { return cluster_->config; }
  [[nodiscard]] const Cluster& cluster() const { return *cluster_; }
  Cluster& cluster() { return *cluster_; }
  RuleSet& rules() { return *rules_; }
  [[nodiscard]] int num_envs() const { return static_cast<int>(cluster_->envs.size()); }
  [[nodiscard]] const Env& state(int index) const { return cluster_->envs[index]; }
  [[nodiscard]] Status status(int index) const { return state(index).status; }
  [[nodiscard]] Time now(int index) const { return state(index).now; }
  [[nodiscard]] const Arrivals& arrivals(int index) const { return cluster_->arrivals[index]; }
  [[nodiscard]] const History& history(int index) const { return cluster_->histories[index]; }
  // These two are the CostMeter's.
  [[nodiscard]] double cost(int index) const {
    return cluster_->costs.cost(state(index), stall(index));
  }
  [[nodiscard]] Times counted_times(int index) const {
    return cluster_->costs.counted_times(state(index), stall(index));
  }

  // From the first call on, it lists the jobs that end, until the next call.
  void restart_ended_jobs() {
    cluster_->lists_ended_jobs = true;
    cluster_->ended_jobs.clear();
  }

  // An environment that is loaded goes on exactly as the saved one would have.
  void save(int index, StateWriter& out) const;
  void load(int index, StateReader& in);

  // A fork has no history, and draws from `future` all that no scheduler could know. The two
  // simulators must have the same settings.
  [[nodiscard]] ForkPoint fork_point(int index) const;
  void fork(int index, const ForkPoint& point, uint64_t future);
  // The episode is truncated at that time, which must be to come, at the latest.
  void end_by(int index, Time limit) { cluster_->arrivals[index].end_by(limit); }

 private:
  [[nodiscard]] StageRow stage_of(const Env& env, Decision decision) const;
  Transition take_wait(Env& env, Decision decision);
  Transition take(Env& env, Decision decision, StageRow stage);
  [[nodiscard]] double stall(int index) const {
    return status(index) == Status::kStalled ? cluster_->work_left(state(index)) : 0;
  }
  void prefetch_state(ComingStep step);
  void prefetch_durations() const;
  void save_present(int index, StateWriter& out) const;
  void load_present(Env& env, StateReader& in, std::span<const TemplateId> guesses);
  void save_signal(const Env& env, StateWriter& out) const;
  SignalMeter::Reading load_signal(Env& env, StateReader& in);
  void load_history(const Env& env, StateReader& in);

  std::unique_ptr<Cluster> cluster_;
  std::unique_ptr<RuleSet> rules_;
  Detail detail_;
  uint8_t num_columns_ = 0;
  uint8_t num_classes_;  // on offer

  // From prefetch_state to prefetch_durations: the stages that have tasks to launch.
  struct Launching {
    static constexpr int32_t kMost = 32;

    StageRow stage;
    bool picked;
    const RungLists* lower;
    const RungLists* upper;
  };
  std::array<Launching, Launching::kMost> launching_{};
  int32_t num_launching_ = 0;
};

}  // namespace dagpool
