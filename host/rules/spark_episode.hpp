// The steps of one environment under Spark's rules. It holds nothing itself.
//
// The methods are in spark.cpp (rounds and events), spark_offers.cpp (who gets a slot),
// spark_parking.cpp (long queues), spark_plugin.cpp (offers through a plug-in),
// spark_classes.cpp (slots that differ), spark_executors.cpp (slots on executors),
// spark_snapshot.cpp and spark_fork.cpp (what a driver has not seen).
#pragma once

#include <algorithm>

#include "host/rules/spark.hpp"

namespace dagpool {

class SparkEpisode {
 public:
  SparkEpisode(Cluster& cluster, SparkTables& tables, Env& env);

  // These are the RuleSet's.
  void start();
  Status take(Decision decision, StageRow row);
  void load(StateReader& in, std::span<const TemplateId> guesses);
  void redraw_tasks();

 private:
  // spark.cpp
  void clear();
  void open_round();
  Status run_until_round();
  [[nodiscard]] Time next_driver_event() const;
  [[nodiscard]] const std::vector<SlotChange>* slot_changes() const;
  bool handle_driver_events();
  void adopt(JobRow job);
  void release(StageRow stage);
  bool hold(StageRow stage);
  void release_holds_on(StageRow awaited);
  void set_timer(StageRow stage, Duration delay);
  void take_id(StageRow stage);
  void submit(StageRow stage);
  void list_as_submitted(StageRow stage);
  void change_slots(SlotChange change);
  bool end_task(ExecutorId slot);
  void end_stage(StageRow stage);
  void end_query(StageRow last);
  void account(JobRow job);
  void change_running(StageRow stage, int32_t change);

  // spark_offers.cpp
  bool offer();
  void fill_slots(StageRow stage);
  void launch_gangs(StageRow stage);
  void launch_gang(StageRow stage, int32_t gang);
  [[nodiscard]] bool slots_are_final() const;
  Duration launch(StageRow stage, Duration shared = kNone);
  void stop_waiting(StageRow stage);
  void rank_waiting();
  void refresh(JobRow job);
  [[nodiscard]] bool is_owed(JobRow job) const;
  [[nodiscard]] Rank owed_rank_of(StageRow stage) const;
  [[nodiscard]] Standing standing_of(StageRow stage, int32_t freed) const;
  [[nodiscard]] Rank rank_of(StageRow stage, int32_t freed) const;
  void mark_stages_that_keep_slots(bool has_launched);
  int64_t& first_inside(JobRow job);
  [[nodiscard]] int64_t unlaunched_work(StageRow stage) const;
  [[nodiscard]] int64_t task_estimate(StageRow stage) const;

  // spark_parking.cpp
  void park_idle_stages();
  void unpark(StageRow stage);
  void start_over_in(Order order);
  void wake_groups_of(StageRow stage);
  void count_parked(StageRow stage, int32_t change);
  template <class Visit>
  void for_each_place(StageRow stage, const Visit& visit);
  [[nodiscard]] ParkedStages::Place place_in_order(StageRow stage) const;
  void rank_parked();
  void add_contenders();

  // spark_plugin.cpp
  void offer_through_plugin();
  [[nodiscard]] TaskSet show(StageRow stage) const;

  // spark_classes.cpp
  bool list_pairs();
  void fill_slots_by_class(StageRow stage);
  void fill_class(StageRow stage, ClassId of_class);

  // spark_executors.cpp
  void start_executors();
  void advance_executors();
  [[nodiscard]] Duration on_executor(ExecutorId slot, StageRow stage, Duration duration) const;
  void free_on_executor(ExecutorId slot, StageRow stage);

  // spark_snapshot.cpp
  void load_query(StateReader& in, TemplateId guess, std::vector<StageRow>& rows);
  void restore_holds(std::span<const StageRow> rows);
  void load_executors(StateReader& in);

  // spark_fork.cpp
  void resume_guessed();
  void set_guessed_timers(JobRow job);
  void renumber_stages();

  [[nodiscard]] bool goes_by_named_pools(Order order) const {
    return order == Order::kFairPools && !state_.pool_running.empty();
  }
  [[nodiscard]] const StageTiming& timing(StageRow stage) const {
    return workload_.timings()[stages_[stage].shape];
  }
  // Those that a decision keeps waiting are as good as gone.
  [[nodiscard]] int32_t quota() const { return env_.num_executors - env_.num_withheld; }
  [[nodiscard]] int32_t usable_slots() const { return std::min(state_.slots, quota()); }
  [[nodiscard]] bool has_free_slot() const {
    if (!cluster_.has_pairs) return env_.num_busy < usable_slots();
    return env_.num_busy < quota() && std::ranges::any_of(state_.classes, [](const auto& own) {
             return own.busy < own.slots;
           });
  }
  [[nodiscard]] bool is_gang(StageRow stage) const {
    return tables_.has_gangs && timing(stage).gang > 1;
  }
  [[nodiscard]] QueryState& query(JobRow job) const { return tables_.queries[job]; }
  [[nodiscard]] TaskSetState& task_set(StageRow stage) const { return tables_.task_sets[stage]; }

  Cluster& cluster_;
  const Workload& workload_;
  Env& env_;
  JobTable& jobs_;
  StageTable& stages_;
  SparkTables& tables_;
  SparkState& state_;
};

}  // namespace dagpool
