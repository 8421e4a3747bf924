// A batch of Spark cluster environments. docs/simulator.md defines the words used here.
//
// The methods are in simulator.cpp (episodes, steps and observations), events.cpp, costs.cpp,
// moves.cpp (what executors do), jobs.cpp (which stages are schedulable), live_jobs.cpp,
// prefetch.cpp and snapshot.cpp. Under Spark's rules, a Driver takes the place of events.cpp and
// moves.cpp.
#pragma once

#include <memory>
#include <vector>

#include "host/observation/job_view.hpp"
#include "host/simulator/arrivals.hpp"
#include "host/simulator/driver.hpp"
#include "host/simulator/event_queues.hpp"
#include "host/simulator/history.hpp"
#include "host/simulator/job_index.hpp"
#include "host/simulator/tables.hpp"

namespace dagpool {

struct Transition {
  double reward;
  Time elapsed;
  Status status;
};

// An episode's clock, and what its jobs, its busy executors and its cost have added up to by then.
struct Times {
  Time elapsed = 0;
  double job_time = 0;
  double busy_time = 0;
  double cost = 0;
};

// One thread at a time may use a Simulator. A large batch is spread over many of them.
class Simulator {
 public:
  Simulator(EnvConfig config, int num_envs, Recording recording = Recording::kNothing,
            const EventLoops& loops = event_loops());
  // A copy would point into the original's tables.
  Simulator(Simulator&&) = default;

  // These two throw std::invalid_argument, having changed nothing, on a bad episode or action.
  void reset(int index, EpisodeSpec episode);
  Transition step(int index, Action action);
  // For a heuristic's choice among the environment's LiveJobs, which needs no checks.
  Transition step(int index, Pick pick);

  [[nodiscard]] size_t observation_bytes(int index) const {
    const Shown size = shown(index);
    return Observation::bytes_for(size.jobs, size.stages, shows_facts_, num_columns_);
  }
  // The size of its observation.
  struct Shown {
    int32_t jobs;
    int32_t stages;
    int32_t rows;
    int32_t edges;
  };
  [[nodiscard]] Shown shown(int index) const {
    if (config_.knowledge == Knowledge::kDriver) [[unlikely]] {
      const DriverState& driver = drivers_.envs[index];
      return {driver.num_submitting_jobs, driver.num_submitted, driver.num_submitted, 0};
    }
    const Env& env = envs_[index];
    return {env.num_active(), env.num_stages, env.num_rows, env.num_edges};
  }
  // From now on, observations have facts, and room for so many columns.
  void show_facts(int32_t num_columns = 0) {
    shows_facts_ = true;
    num_columns_ = static_cast<uint16_t>(num_columns);
  }
  [[nodiscard]] bool shows_facts() const { return shows_facts_; }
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
    Action action;
  };
  template <class StepAt>
  void prefetch_steps(int turn, int count, const StepAt& step_at) {
    for (int ahead = turn == 0 ? 0 : turn + 2; ahead <= lesser(turn + 2, count); ++ahead) {
      if (ahead > 0) prefetch_durations();
      if (ahead < count) prefetch_state(step_at(ahead));
    }
  }

  [[nodiscard]] const EnvConfig& config() const { return config_; }
  [[nodiscard]] int num_envs() const { return static_cast<int>(envs_.size()); }
  [[nodiscard]] Status status(int index) const { return envs_[index].status; }
  [[nodiscard]] Time now(int index) const { return envs_[index].now; }
  [[nodiscard]] int32_t num_arrived(int index) const { return arrivals_[index].num_arrived(); }
  [[nodiscard]] bool is_cut_short(int index) const { return arrivals_[index].is_cut_short(); }
  [[nodiscard]] int32_t num_completed(int index) const { return envs_[index].num_completed; }
  // The sum of the job durations so far, in ms.
  [[nodiscard]] double job_time(int index) const { return envs_[index].job_time; }
  // The ms that executors have spent on tasks so far.
  [[nodiscard]] double busy_time(int index) const {
    const Env& env = envs_[index];
    return env.busy_balance + env.num_busy * static_cast<double>(env.now);
  }
  // By the objective: minus the sum of the undiscounted rewards so far.
  [[nodiscard]] double cost(int index) const;
  // Those as a comparison counts them: see Totals.
  [[nodiscard]] Times counted_times(int index) const;
  [[nodiscard]] int32_t num_executors(int index) const { return envs_[index].num_executors; }
  // Under Spark's rules, how many ranks of stages the episode's offers have worked out.
  [[nodiscard]] int64_t num_ranked(int index) const { return drivers_.envs[index].num_ranked; }
  [[nodiscard]] const History& history(int index) const { return histories_[index]; }

  // From the first call on, it lists the jobs that end, until the next call.
  void restart_ended_jobs() {
    lists_ended_jobs_ = true;
    ended_jobs_.clear();
  }
  [[nodiscard]] const std::vector<EndedJob>& ended_jobs() const { return ended_jobs_; }

  // From now on, a plug-in reorders the offers of Spark's rules. The simulator must have one
  // environment, which is then stepped with Spark's own Order and cannot be saved.
  void install(Plugin& plugin) { drivers_.plugin = &plugin; }

  // An environment that is loaded goes on exactly as the saved one would have.
  void save(int index, StateWriter& out) const;
  void load(int index, StateReader& in);

 private:
  friend class Driver;
  friend class JobLoads;
  friend class LiveJobs;
  friend class Unwatched;

  // simulator.cpp
  Transition give(Env& env, StageRow stage, int32_t num_exec);
  [[nodiscard]] StageRow chosen_stage(const Env& env, Action action) const;
  Status follow_decima(Env& env, StageRow stage, int32_t num_exec);
  void end_round(Env& env);
  void clear(Env& env);
  void write_facts(const Env& env, Observation& observation) const;
  [[nodiscard]] StageFacts facts_of(StageRow stage) const;

  // live_jobs.cpp
  JobView view_of(const Env& env, JobRow row, JobRow exempt);
  void unpark(const Env& env, JobRow job);

  // prefetch.cpp
  void prefetch_state(ComingStep step);
  void prefetch_durations() const;

  // snapshot.cpp
  void save_cluster(const Env& env, StateWriter& out) const;
  void load_cluster(Env& env, StateReader& in);
  void load_history(const Env& env, StateReader& in);
  void load_jobs(Env& env, StateReader& in, std::vector<PoolRow>& pools);
  void load_executors(Env& env, StateReader& in, const std::vector<PoolRow>& pools);

  // events.cpp
  Status run_until_round(Env& env);
  void on_job_arrival(Env& env);
  void on_executor_arrival(Env& env, ExecutorId executor);
  void on_task_end(Env& env, ExecutorId executor);
  void mark(const Env& env, ExecutorId executor, Mark::Activity activity, StageRow stage);

  // costs.cpp
  void accrue(Env& env);
  void charge(const Env& env, Time from, double milliseconds);
  void note_times_at(const Env& env, Time limit);
  [[nodiscard]] double cost_over(const Env& env, Time from, double milliseconds,
                                 double beta = 0) const;
  [[nodiscard]] double accrued_cost(const Env& env) const {
    return config_.objective == Objective::kDuration ? env.job_time : env.cost;
  }

  // moves.cpp
  void commit(Env& env, PoolRow from, StageRow to, int32_t count);
  void take_commitment(Env& env, ExecutorId executor);
  void dispatch(Env& env, ExecutorId executor, StageRow stage);
  void send(Env& env, ExecutorId executor, StageRow stage);
  void start_on(Env& env, ExecutorId executor, StageRow stage);
  void launch(ExecutorId executor, StageRow stage, Warmth warmth);
  void release(Env& env, ExecutorId executor);
  void release_idle(Env& env, PoolRow pool);
  void enter_pool(Executor& executor, PoolRow pool);
  void leave_pool(const Executor& executor);
  void rest(Env& env, ExecutorId executor);

  // jobs.cpp
  void add_job(Env& env, int32_t id, TemplateId dag, Time arrival);
  [[nodiscard]] JobRecord record_of(const Env& env, int32_t id, TemplateId dag, Time arrival) const;
  void recycle_finished_jobs(Env& env);
  void recycle_job(JobRow job);
  bool finish_stage(Env& env, StageRow stage);
  void deactivate(Env& env, JobRow job);
  void on_demand_flipped(Env& env, StageRow stage, bool has_demand);
  void change_blockers(Env& env, StageRow stage, int32_t change);
  [[nodiscard]] bool any_schedulable(const Env& env) const;
  [[nodiscard]] StageRow schedulable_stage(const Env& env, int32_t index) const;
  [[nodiscard]] StageRow other_work(const Env& env, JobRow attached) const;
  [[nodiscard]] StageRow open_stage(JobRow job, int32_t index) const;
  [[nodiscard]] double work_left(const Env& env) const;

  [[nodiscard]] JobRow source_job(const Env& env) const {
    return env.source == kNone ? kNone : stages_[env.source].job;
  }
  [[nodiscard]] int32_t committable(const Env& env) const {
    return env.source == kNone ? 0 : stages_[env.source].size - stages_[env.source].committed;
  }
  [[nodiscard]] int32_t remaining(StageRow stage) const {
    return stages_.packed[stage].remaining();
  }
  [[nodiscard]] int32_t demand(StageRow stage) const {
    return remaining(stage) - stages_[stage].inbound;
  }
  [[nodiscard]] int32_t num_schedulable(const Env& env, JobRow job, JobRow exempt) const {
    return job == exempt || jobs_[job].supply < env.num_executors ? jobs_[job].open : 0;
  }
  // For an executor that starts on a stage, is sent off, or ends its last task there.
  void note_activity(Env& env, ExecutorId executor, Mark::Activity activity, StageRow stage) {
    const int change = activity == Mark::kBusy ? 1 : activity == Mark::kIdle ? -1 : 0;
    env.num_busy += change;
    env.busy_balance -= static_cast<double>(change * env.now);
    if (recording_ == Recording::kExecutors) [[unlikely]]
      mark(env, executor, activity, stage);
  }
  void change_inbound(Env& env, StageRow stage, int32_t change) {
    if (jobs_[stages_[stage].job].parked) [[unlikely]]
      unpark(env, stages_[stage].job);
    const bool had_demand = demand(stage) > 0;
    stages_[stage].inbound += change;
    jobs_[stages_[stage].job].inbound += change;
    if ((demand(stage) > 0) != had_demand) on_demand_flipped(env, stage, !had_demand);
  }

  EnvConfig config_;
  DagView dags_;
  bool shows_facts_;
  uint16_t num_columns_ = 0;
  bool follows_slots_;  // those that the workload has recorded
  std::vector<RungChoice> rung_choices_;
  DurationSampler durations_;
  std::vector<Env> envs_;
  std::vector<Arrivals> arrivals_;   // [env]
  std::vector<Times> at_limit_;      // [env], once its last step has passed the time limit
  std::vector<Executor> executors_;  // [env, executor]
  EventQueues events_;
  JobTable jobs_;
  StageTable stages_;
  CommitmentTable commitments_;
  // For the sets of the drivers and of the indices, which it must outlive.
  std::unique_ptr<std::pmr::unsynchronized_pool_resource> index_nodes_;
  DriverTables drivers_;
  Recording recording_;
  std::vector<History> histories_;
  bool lists_ended_jobs_ = false;
  bool is_unwatched_ = false;
  std::vector<EndedJob> ended_jobs_;
  std::vector<JobIndex> indices_;  // [env]

  // The step under way.
  struct Charge {
    Time until = 0;       // jobs have been charged up to here
    double cost = 0;      // minus the reward
    double discount = 1;  // at `until`
  } charge_;
  std::vector<uint64_t> idle_;  // a bit for each executor; all 0 between rounds
  std::vector<StageRow> picked_;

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
