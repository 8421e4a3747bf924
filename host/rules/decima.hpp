// Decima's rules, which docs/simulator.md states: executors move between jobs, by commitments that
// a round makes. Those that wait for a signal do so in the common pool.
//
// The methods are in decima.cpp (rounds and events), decima_moves.cpp (what executors do),
// decima_classes.cpp (rounds by class) and decima_snapshot.cpp.
#pragma once

#include <vector>

#include "host/cluster/cluster.hpp"

namespace dagpool {

class DecimaRules final : public RuleSet {
 public:
  explicit DecimaRules(Cluster& cluster);

  void start(Env& env) override;
  Status take(Env& env, Decision decision, StageRow stage) override;
  [[nodiscard]] Shown shown(const Env& env) const override { return env.whole(); }
  void show(const Env& env, Observation& observation) const override {
    cluster_.show_all(env, observation);
  }
  [[nodiscard]] int32_t num_engaged(const Env& env) const override;
  void save(const Env& env, StateWriter& out) const override;
  void load(Env& env, StateReader& in, std::span<const TemplateId> guesses) override;
  void redraw_tasks(Env& env) override;

 private:
  // decima.cpp
  void end_round(Env& env);
  Status run_until_round(Env& env);
  static Status open_round(Env& env) {
    if (env.waiting != Waiting::kNo) [[unlikely]] {
      env.waiting = env.source == env.common_pool() ? Waiting::kNo : Waiting::kOver;
    }
    return Status::kRunning;
  }
  bool offer_common_pool(Env& env);
  void on_job_arrival(Env& env);
  void on_executor_arrival(Env& env, ExecutorId executor);
  bool on_task_end(Env& env, ExecutorId executor);

  // decima_moves.cpp
  void commit(Env& env, PoolRow from, StageRow to, int32_t count, ClassId of_class = 0);
  void take_commitment(Env& env, ExecutorId executor);
  void dispatch(Env& env, ExecutorId executor, StageRow stage);
  [[nodiscard]] StageRow other_work(const Env& env, JobRow attached, ClassId of_class) const;
  void send(Env& env, ExecutorId executor, StageRow stage);
  void start_on(Env& env, ExecutorId executor, StageRow stage);
  void launch(const Env& env, ExecutorId executor, StageRow stage, Warmth warmth);
  void release(Env& env, ExecutorId executor);
  void keep_waiting(Env& env, ExecutorId executor);
  void release_idle(Env& env, PoolRow pool);
  void on_demand_flipped(Env& env, StageRow stage, bool has_demand);

  // decima_classes.cpp
  bool open_round_by_class(Env& env);
  bool offer_source(Env& env);
  bool list_unpicked_pairs(Env& env);
  bool take_pair(Env& env, Decision decision, StageRow stage);
  bool bring_forward(Stage& pool, ClassId of_class);
  [[nodiscard]] StageRow first_that_fits(JobRow job, ClassId of_class) const;

  // decima_snapshot.cpp
  void load_jobs(Env& env, StateReader& in, std::vector<PoolRow>& pools);
  void load_executors(Env& env, StateReader& in, const std::vector<PoolRow>& pools);

  // If its pool has a commitment for it, that is the pool's first from now on.
  bool has_commitment(Stage& pool, const Executor& executor) {
    return pool.committed > 0 && (!has_classes_ || bring_forward(pool, executor.of_class));
  }
  [[nodiscard]] int32_t demand(StageRow stage) const {
    return stages_.remaining(stage) - stages_[stage].inbound;
  }
  void change_inbound(Env& env, StageRow stage, int32_t change) {
    if (jobs_[stages_[stage].job].parked) [[unlikely]]
      cluster_.unpark(env, stages_[stage].job);
    const bool had_demand = demand(stage) > 0;
    stages_[stage].inbound += change;
    jobs_[stages_[stage].job].inbound += change;
    if ((demand(stage) > 0) != had_demand) on_demand_flipped(env, stage, !had_demand);
  }

  Cluster& cluster_;
  JobTable& jobs_;
  StageTable& stages_;
  CommitmentTable& commitments_;
  bool has_classes_;
  std::vector<uint64_t> idle_;  // a bit for each executor; all 0 between rounds
  std::vector<StageRow> picked_;
  std::vector<PoolRow> loaded_pools_;  // kept for its capacity, because forks load often
};

}  // namespace dagpool
