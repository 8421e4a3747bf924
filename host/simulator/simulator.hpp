// A batch of Spark cluster environments. docs/simulator.md defines the words used here.
//
// The methods are in simulator.cpp (episodes, steps and observations), events.cpp, moves.cpp (what
// executors do), jobs.cpp (which stages are schedulable), prefetch.cpp and snapshot.cpp.
#pragma once

#include <vector>

#include "host/observation.hpp"
#include "host/simulator/arrivals.hpp"
#include "host/simulator/durations.hpp"
#include "host/simulator/event_queues.hpp"
#include "host/simulator/history.hpp"
#include "host/simulator/tables.hpp"

namespace dagpool {

struct Transition {
  double reward;
  Time elapsed;
  Status status;
};

// One thread at a time may use a Simulator. Rollouts spreads a large batch over many of them.
class Simulator {
 public:
  Simulator(EnvConfig config, int num_envs, Recording recording = Recording::kNothing);

  // These two throw std::invalid_argument, having changed nothing, on a bad episode or action.
  void reset(int env, EpisodeSpec episode);
  Transition step(int env, Action action);

  [[nodiscard]] size_t observation_bytes(int env) const {
    return Observation::bytes_for(num_active(env), envs_.num_stages[env]);
  }
  // `memory` holds observation_bytes(env), aligned for an Observation.
  Observation* observe(int env, std::byte* memory) const;

  // Thousands of environments do not fit in the cache, and a step's misses would come one after
  // another. These ask for the memory ahead, all at once: before observing, and before a step.
  void prefetch_observations() const;
  void prefetch_step(int env) const;

  [[nodiscard]] const EnvConfig& config() const { return config_; }
  [[nodiscard]] int num_envs() const { return static_cast<int>(arrivals_.size()); }
  [[nodiscard]] Status status(int env) const { return envs_.status[env]; }
  [[nodiscard]] Time now(int env) const { return envs_.now[env]; }
  [[nodiscard]] int32_t num_arrived(int env) const { return arrivals_[env].num_arrived(); }
  [[nodiscard]] int32_t num_completed(int env) const { return envs_.num_completed[env]; }
  // The sum of the job durations so far, in ms.
  [[nodiscard]] double job_time(int env) const { return envs_.job_time[env]; }
  // The ms that executors have spent on tasks so far.
  [[nodiscard]] double busy_time(int env) const {
    return envs_.busy_balance[env] + envs_.num_busy[env] * static_cast<double>(now(env));
  }
  [[nodiscard]] int32_t num_rows(int env) const { return envs_.num_rows[env]; }
  [[nodiscard]] int32_t num_edges(int env) const { return envs_.num_edges[env]; }
  [[nodiscard]] JobFacts job_facts(int env, int32_t position) const {
    const JobRow job = envs_.active[env][position];
    return {jobs_.id[job], jobs_.arrival[job]};
  }
  [[nodiscard]] const History& history(int env) const { return histories_[env]; }

  // An environment that is loaded goes on exactly as the saved one would have.
  void save(int env, WordWriter& out) const;
  void load(int env, WordReader& in);

 private:
  // simulator.cpp
  [[nodiscard]] StageRow chosen_stage(int env, Action action) const;
  void end_round(int env);
  void clear(int env);

  // snapshot.cpp
  void load_jobs(int env, WordReader& in, std::vector<PoolRow>& pools);
  void load_executors(int env, WordReader& in, const std::vector<PoolRow>& pools);

  // events.cpp
  Status run_until_round(int env);
  void run_continuing_tasks(int env);
  void draw_ahead(StageRow stage);
  void on_job_arrival(int env);
  void on_executor_arrival(int env, ExecutorRow executor);
  void on_task_end(int env, ExecutorRow executor);
  void mark(int env, ExecutorRow executor, Mark::Activity activity, StageRow stage);
  void accrue(int env);
  void charge(int env, double milliseconds);

  // moves.cpp
  void commit(PoolRow from, StageRow to, int32_t count);
  void take_commitment(int env, ExecutorRow executor);
  void dispatch(int env, ExecutorRow executor, StageRow stage);
  void send(int env, ExecutorRow executor, StageRow stage);
  void launch(int env, ExecutorRow executor, StageRow stage, Warmth warmth);
  void release(int env, ExecutorRow executor);
  void release_idle(int env, PoolRow pool);
  void enter_pool(ExecutorRow executor, PoolRow pool);
  void leave_pool(ExecutorRow executor);
  void mark_idle(ExecutorRow executor);

  // jobs.cpp
  void add_job(int env, int32_t id, TemplateId dag);
  void recycle_finished_jobs(int env);
  void recycle_job(JobRow job);
  bool finish_stage(int env, StageRow stage);
  void on_demand_flipped(StageRow stage);
  void change_blockers(StageRow stage, int32_t change);
  [[nodiscard]] bool any_schedulable(int env) const;
  [[nodiscard]] StageRow schedulable_stage(int env, int32_t index) const;
  [[nodiscard]] StageRow other_work(int env, JobRow attached) const;
  [[nodiscard]] StageRow open_stage(JobRow job, int32_t index) const;
  [[nodiscard]] double work_left(int env) const;

  [[nodiscard]] static PoolRow common_pool(int env) { return env; }
  [[nodiscard]] ExecutorRow first_executor(int env) const { return env * config_.num_executors; }
  [[nodiscard]] int32_t num_active(int env) const {
    return static_cast<int32_t>(envs_.active[env].size());
  }
  [[nodiscard]] JobRow source_job(int env) const {
    return envs_.source[env] == kNone ? kNone : stages_.job[envs_.source[env]];
  }
  [[nodiscard]] int32_t committable(int env) const {
    const PoolRow source = envs_.source[env];
    return source == kNone ? 0 : stages_.size[source] - stages_.committed[source];
  }
  [[nodiscard]] int32_t demand(StageRow stage) const {
    return stages_.remaining[stage] - stages_.inbound[stage];
  }
  [[nodiscard]] int32_t num_schedulable(JobRow job, JobRow exempt) const {
    return job == exempt || jobs_.supply[job] < config_.num_executors ? jobs_.open[job] : 0;
  }
  // For an executor that starts on a stage, is sent off, or ends its last task there.
  void note_activity(int env, ExecutorRow executor, Mark::Activity activity, StageRow stage) {
    const int change = activity == Mark::kBusy ? 1 : activity == Mark::kIdle ? -1 : 0;
    envs_.num_busy[env] += change;
    envs_.busy_balance[env] -= static_cast<double>(change * now(env));
    if (recording_ == Recording::kExecutors) [[unlikely]]
      mark(env, executor, activity, stage);
  }
  void change_demand(StageRow stage, int32_t remaining_change, int32_t inbound_change) {
    const bool had_demand = demand(stage) > 0;
    stages_.remaining[stage] += remaining_change;
    stages_.inbound[stage] += inbound_change;
    jobs_.inbound[stages_.job[stage]] += inbound_change;
    if ((demand(stage) > 0) != had_demand) on_demand_flipped(stage);
  }

  EnvConfig config_;
  DagView dags_;
  DurationSampler durations_;
  std::vector<Arrivals> arrivals_;
  EventQueues events_;
  EnvTable envs_;
  ExecutorTable executors_;
  JobTable jobs_;
  StageTable stages_;
  CommitmentTable commitments_;
  Recording recording_;
  std::vector<History> histories_;

  // The step under way.
  struct Charge {
    Time until = 0;       // jobs have been charged up to here
    double cost = 0;      // minus the reward
    double discount = 1;  // at `until`
  } charge_;
  std::vector<ExecutorRow> idle_;
  std::vector<StageRow> picked_;
};

}  // namespace dagpool
