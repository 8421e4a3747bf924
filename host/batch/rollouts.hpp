// A large batch of environments, cut into shards that threads play independently. What each
// environment does depends on the plan alone, not on the shards or the threads.
#pragma once

#include <atomic>
#include <limits>
#include <vector>

#include "host/batch/rollout_shard.hpp"
#include "host/support/arena.hpp"
#include "host/support/stopwatch.hpp"
#include "host/support/thread_pool.hpp"

namespace dagpool {

// Stops an iteration whose observations outgrow the estimate, before the system stops the process.
class MemoryBudget {
 public:
  explicit MemoryBudget(size_t bytes) : limit_(bytes) {}
  void clear() { spent_ = 0; }
  [[nodiscard]] size_t limit() const { return limit_; }
  // Any thread may call it. Throws std::runtime_error past the limit.
  void spend(size_t observation_bytes, int num_steps);

 private:
  size_t limit_;
  std::atomic<size_t> spent_ = 0;
};

// The observations of an iteration, in host memory.
class HostStore {
 public:
  HostStore(int num_workers, size_t budget_bytes) : budget_(budget_bytes), workers_(num_workers) {}
  void clear() {
    budget_.clear();
    for (Worker& worker : workers_) worker.arena.clear();
  }
  std::byte* allocate(size_t bytes, int num_observations, int worker) {
    budget_.spend(bytes, num_observations);
    return workers_[worker].arena.allocate(bytes);
  }

 private:
  struct alignas(64) Worker {
    Arena<HostPage> arena{size_t{1} << 20};
  };

  MemoryBudget budget_;
  std::vector<Worker> workers_;
};

class Rollouts {
 public:
  static constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

  // Shards hold `shard_size` environments, or fewer if threads would otherwise go idle.
  Rollouts(const EnvConfig& config, const RolloutPlan& plan, ThreadPool& pool, int shard_size);
  Rollouts(const Rollouts&) = delete;

  // Begins the next rollout in every environment.
  void begin();

  // Plays each shard on one thread, which also runs the scheduler, until its rollouts are over or
  // have taken `max_steps` more steps. With a store, the steps are recorded. Without one, a
  // heuristic reads the simulator itself, and no observations are made.
  void play(Scheduler& scheduler, HostStore* store = nullptr, int64_t max_steps = kToTheEnd);
  // The same, but with observations for any scheduler.
  void play_observed(Scheduler& scheduler, HostStore* store, int64_t max_steps);
  // The same, but the scheduler decides for all at once, on the caller's thread.
  void play_in_lockstep(Scheduler& scheduler, HostStore* store, int64_t max_steps);

  // Gives observations their facts from now on, if the scheduler needs them. Playing does it too.
  void prepare_for(const Scheduler& scheduler);
  // From now on, recorded steps have the lessons of this teacher, which plans; or none, if null.
  void consult(Scheduler* teacher) { teacher_ = teacher; }
  // From now on, recorded steps have the critic's features.
  void record_critic_features(const EnvConfig& config);

  [[nodiscard]] std::vector<Totals> outcomes() const;
  // If the plan records them: the jobs of each environment's present episode, one after another.
  [[nodiscard]] std::vector<JobRecord> jobs() const;
  [[nodiscard]] const History& history(int rollout) const;
  // Overwrites `experience` with the recorded steps.
  void gather(Experience& experience) const;

  // Between rollouts. They load into new Rollouts of the same plan, whatever the threads.
  void save(StateWriter& out) const;
  void load(StateReader& in);

  // Between these two, whoever plays the rollouts times the phases. A GPU's then do not overlap.
  void start_timing() {
    for (Scratch& scratch : scratch_) scratch.times = {};
    timing_ = true;
  }
  PhaseTimes stop_timing();
  Stopwatch stopwatch(int worker) { return Stopwatch(timing_ ? &scratch_[worker].times : nullptr); }

  [[nodiscard]] ClusterView cluster() const { return cluster_; }
  std::span<RolloutShard> shards() { return shards_; }

 private:
  struct alignas(64) Scratch {
    std::vector<std::byte> memory;
    std::vector<Observation*> observations;
    std::vector<uint64_t> draws;
    std::vector<Decision> decisions;
    PhaseTimes times;
  };

  // Calls task(index of the shard, worker).
  template <class Task>
  void for_each_shard(const Task& task, bool on_this_thread = false) const;
  [[nodiscard]] bool teaches_in_lockstep() const {
    return teacher_ != nullptr && teacher_->decides_in_lockstep();
  }
  [[nodiscard]] bool fits_in_cache() const {
    return std::ssize(shards_) * shards_.front().size() <= Simulator::kEnvsInCache;
  }
  std::byte* memory_for(size_t bytes, int count, HostStore* store, int worker);
  void play_step(RolloutShard& shard, Scheduler& scheduler, HostStore* store, bool is_cold,
                 int worker);

  ThreadPool& pool_;
  int32_t num_rollouts_;
  Scheduler* teacher_ = nullptr;
  std::optional<StageTimes> stage_times_;
  std::vector<RolloutShard> shards_;
  // The shards, dealt out to the threads in turn. Neighbours play the same episode, so each thread
  // then has its share of the long ones.
  std::vector<int> dealt_;
  ClusterView cluster_{};
  std::vector<Scratch> scratch_;  // [worker]
  bool timing_ = false;
};

// Plays the plan's first rollouts, or only their first steps, without recording them.
std::vector<Totals> play_once(const EnvConfig& config, RolloutPlan plan, Scheduler& scheduler,
                              ThreadPool& pool, int64_t max_steps = Rollouts::kToTheEnd);

}  // namespace dagpool
