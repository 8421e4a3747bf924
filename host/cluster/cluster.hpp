// The jobs, stages and executors of a batch of environments, and the changes that keep their tables
// consistent. It knows no rules: a RuleSet says when each change happens. docs/simulator.md defines
// the words used here.
//
// The methods are in cluster.cpp (episodes and executors), jobs.cpp (which stages are schedulable)
// and observe.cpp. pairs.hpp adds what classes need.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "host/cluster/cost_meter.hpp"
#include "host/cluster/event_queues.hpp"
#include "host/cluster/history.hpp"
#include "host/cluster/job_index.hpp"
#include "host/cluster/rule_set.hpp"

namespace dagpool {

class Cluster {
 public:
  Cluster(EnvConfig settings, int num_envs, Recording to_record, const EventLoops& loops);
  Cluster(const Cluster&) = delete;

  // Leaves no job, no event, and no executor in any pool. The new episode's arrivals must be there.
  void clear(Env& env);
  // Brings the events and the cost up to the present, and returns the status.
  Status end_step(Env& env, Status status) {
    events.flush(env.index, env.now);
    costs.accrue(env);
    // A stall must not pay: it costs what one executor would need for the work that is left.
    if (status == Status::kStalled) costs.charge(env, env.now, work_left(env));
    return status;
  }

  // No event may lie between the present and the episode's time limit.
  void reach_limit(const Env& env, Time limit) {
    costs.note_times_at(env, limit);
    if (at_limit) at_limit(env, limit);
  }

  // Jobs and stages
  // The next arrival, which is due now, becomes the last of the active jobs.
  void admit_job(Env& env);
  void add_job(Env& env, int32_t id, TemplateId dag, Time arrival);
  [[nodiscard]] JobRecord record_of(const Env& env, int32_t id, TemplateId dag, Time arrival) const;
  // Returns whether that unlocked a child. A job ends with its last stage.
  bool finish_stage(Env& env, StageRow stage);
  void change_blockers(Env& env, StageRow stage, int32_t change);
  // Due when an executor sets off for a job that is parked: see JobIndex.
  void unpark(const Env& env, JobRow job);
  // The ms that one executor would need for the unlaunched tasks, going by the initial estimates.
  [[nodiscard]] double work_left(const Env& env) const;

  // What can be decided
  [[nodiscard]] bool any_schedulable(const Env& env) const;
  // kNone if there are not that many.
  [[nodiscard]] StageRow schedulable_stage(const Env& env, int32_t index) const;
  [[nodiscard]] StageRow open_stage(JobRow job, int32_t index) const;
  [[nodiscard]] int32_t num_schedulable(const Env& env, JobRow job, JobRow exempt) const {
    return job == exempt || jobs[job].supply < env.num_executors ? jobs[job].open : 0;
  }
  [[nodiscard]] JobRow source_job(const Env& env) const {
    return env.source == kNone ? kNone : stages[env.source].job;
  }
  [[nodiscard]] int32_t committable(const Env& env) const {
    return env.source == kNone ? 0 : stages[env.source].size - stages[env.source].committed;
  }

  // Classes. These need `has_pairs`.
  template <class Visit>
  void for_each_fit(StageRow stage, const Visit& visit) const {
    classes.for_each_fit(stages[stage].shape, stages.memory[stage], visit);
  }
  [[nodiscard]] bool fits(StageRow stage, ClassId of_class) const {
    return classes.factor(stages[stage].shape, stages.memory[stage], of_class) > 0;
  }
  // The ms of one of its tasks at a factor of 1, as schedulers estimate it.
  [[nodiscard]] double estimate(StageRow stage) const {
    return estimates_[stages[stage].shape] * jobs.facts[stages[stage].job].estimate_factor;
  }

  // Executors
  // The ms that the executor takes for a task of the stage that has this duration.
  [[nodiscard]] Duration on_class(const Executor& executor, StageRow stage,
                                  Duration duration) const {
    if (durations.scaling == nullptr) [[likely]]
      return duration;
    return durations.scaled(duration, stages[stage].shape, executor.of_class);
  }
  // The executor is in no pool.
  void enter_pool(Executor& executor, PoolRow pool) {
    executor.pool = pool;
    ++stages[pool].size;
    if (stages[pool].job != kNone) ++jobs[stages[pool].job].attached;
  }
  void leave_pool(const Executor& executor) {
    Stage& pool = stages[executor.pool];
    --pool.size;
    if (pool.job != kNone) --jobs[pool.job].attached;
  }
  // The executor joins the idle ones of its pool.
  void rest(Env& env, ExecutorId executor) {
    Executor& own = env.executors[executor];
    own.next_idle = static_cast<int16_t>(std::exchange(stages[own.pool].first_idle, executor));
  }
  // For an executor that starts on a stage, is sent off, or ends its last task there.
  void note_activity(Env& env, ExecutorId executor, Mark::Activity activity, StageRow stage) {
    const int change = activity == Mark::kBusy ? 1 : activity == Mark::kIdle ? -1 : 0;
    env.num_busy += change;
    env.busy_balance -= static_cast<double>(change * env.now);
    if (follows_executors_) [[unlikely]]
      follow(env, executor, activity, stage, change);
  }
  void mark(const Env& env, ExecutorId executor, Mark::Activity activity, StageRow stage);
  // Under dynamic allocation, so many slots are paid for from now on.
  void pay_for(Env& env, int32_t slots);
  // See EventLoop::run.
  Event next_event(const Env& env, Time horizon) {
    const TaskView tasks{env.executors, stages.data(), stages.packed.data(), jobs.data(),
                         &durations};
    return events.next(env.index, tasks, env.now, horizon);
  }

  // Observations
  // Fills in one of the size env.whole(), after its header.
  void show_all(const Env& env, Observation& observation) const;
  // Writes the facts of one of its stages.
  void show_facts(StageRow stage, Observation& observation, int32_t slot) const;

 private:
  void follow(const Env& env, ExecutorId executor, Mark::Activity activity, StageRow stage,
              int change);
  void recycle_job(JobRow job);
  void deactivate(Env& env, JobRow job);
  void note_needs(const Env& env, JobRow job);
  void count_later_work(const Env& env, StageRow stage, int64_t sign);

  bool follows_executors_;  // for their marks, or for a signal
  std::vector<RungChoice> rung_choices_;
  const double* estimates_;                             // [stage of the workload]
  std::vector<Executor> executors_;                     // [env, executor]
  std::pmr::unsynchronized_pool_resource index_nodes_;  // it must outlive the indices

 public:
  const EnvConfig config;
  const DagView dags;
  const Recording recording;
  const bool has_driver;  // see RuleSetRow
  const bool has_pairs;   // whether decisions name a class
  const Classes classes;
  const std::vector<int32_t> heaviest_child;  // [workload's stage], if it has pairs
  const DurationSampler durations;
  std::vector<Env> envs;
  std::vector<Arrivals> arrivals;  // [env]
  std::vector<History> histories;  // [env]
  std::vector<JobIndex> indices;   // [env]
  std::vector<Offer> offers;       // [env], if it has pairs
  EventQueues events;
  JobTable jobs;
  StageTable stages;
  CommitmentTable commitments;
  const std::unique_ptr<SignalMeter> signal;  // null without one
  CostMeter costs;
  bool lists_ended_jobs = false;
  std::vector<EndedJob> ended_jobs;
  std::function<void(const Env&, Time)> at_limit;  // may look at the state of that time
  bool is_unwatched = false;                       // see Unwatched
};

}  // namespace dagpool
