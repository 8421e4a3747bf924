// Spark's own rules, which docs/spark.md states: the state that they add to a Simulator's tables,
// and the steps that replace those of Decima's rules. A job is a query here, and an executor a
// slot.
//
// The methods are in driver.cpp (rounds and events), driver_offers.cpp (who gets a slot),
// driver_parking.cpp (long queues), driver_plugin.cpp (offers through a plug-in), driver_view.cpp
// (what a policy knows) and driver_snapshot.cpp.
#pragma once

#include <compare>
#include <vector>

#include "host/simulator/orders.hpp"
#include "host/simulator/parked_stages.hpp"
#include "host/simulator/plugin.hpp"
#include "host/simulator/tables.hpp"
#include "host/support/saved_state.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {

class Simulator;

// One environment's part.
struct DriverState {
  // A stage is to be submitted or, if it is its query's last and done, the query is to end.
  struct Timer {
    Time time;
    int64_t serial;
    StageRow stage;

    auto operator<=>(const Timer&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  // A stage's parents have ended, but not a stage of another query whose output it reads.
  struct Hold {
    StageRow stage;
    StageRow awaited;
  };

  // A waiting stage is submitted and has tasks to launch. It is either attended or parked.
  [[nodiscard]] int64_t num_waiting() const { return std::ssize(attended) + num_parked; }

  std::vector<Timer> timers;          // a heap, the earliest first
  std::vector<StageRow> attended;     // in any order; after an offer, empty only if none waits
  std::vector<StageRow> picks;        // of the latest round, while they have tasks to launch
  std::vector<int32_t> pool_running;  // [pool]
  std::vector<Hold> holds = {};
  std::vector<StageRow> drained = {};  // submitted, with no task to launch; only for a plug-in
  Order order = Order::kFair;
  Order parked_for = Order::kFair;
  StageRow leader = kNone;  // if known, it comes first in every offer until it has no tasks left
  int32_t slots = 0;
  int32_t next_slot_change = 0;
  int32_t num_submitted = 0;  // and not finished
  int32_t num_submitting_jobs = 0;
  int32_t num_waiting_jobs = 0;
  int32_t num_parked = 0;
  int64_t num_rankings = 0;  // of long queues, since the order changed
  int64_t num_ranked = 0;    // stages, ever: the measure of the offers' work
  int64_t num_timers = 0;    // ever
  int64_t next_stage_id = 0;
  double unpaid = 0;  // the cost before the first decision
};

// An environment's parked stages. With `max_wait`, each is in both.
struct Parking {
  explicit Parking(std::pmr::memory_resource* nodes) : by_order(nodes), by_age(nodes) {}

  ParkedStages by_order;
  ParkedStages by_age;  // as the StarvationGuard ranks them
};

struct QueryState {
  int32_t num_submitted = 0;  // of its stages, and not finished
  int32_t num_waiting = 0;
  int32_t num_parked = 0;
  int32_t num_held = 0;
  int32_t position = 0;     // among the active jobs, while they are Unwatched
  int64_t later_work = 0;   // ms in its stages that are not submitted
  int64_t parked_work = 0;  // and in those that are parked
  // These three have been added up to `since`.
  Time since = 0;
  double served = 0;  // slots times ms
  double driver_time = 0;
  double waiting_time = 0;
  // As of its latest ranking.
  int64_t work_left = 0;
  int64_t first_inside = 0;
};

struct TaskSetState {
  enum Phase : uint8_t { kEarly, kSubmitted, kDone };

  Phase phase = kEarly;
  bool is_parked = false;
  int32_t count = 0;   // what the latest round has promised it
  int32_t turn = 0;    // its place among that round's picks
  int64_t id = kNone;  // Spark's for it; those of a Spark job are given together
  int64_t name = 0;    // orders ids as their texts
  int64_t num_tasks = 0;
  Time since = 0;
  double served = 0;  // slots times ms, up to `since`
};

struct DriverTables {
  std::vector<DriverState> envs;
  std::vector<Parking> parking;         // [env]
  std::vector<QueryState> queries;      // [job row]
  std::vector<TaskSetState> task_sets;  // [stage row]
  std::vector<int64_t> first_inside;    // [pool], as a query's
  std::vector<Rank> ranks;
  bool has_gangs = false;  // whether any stage takes several slots at once
  Plugin* plugin = nullptr;
  std::vector<TaskSet> shown;  // to the plug-in
};

// It works on one environment of a simulator, and holds nothing itself.
class Driver {
 public:
  Driver(Simulator& simulator, Env& env);

  // Both run until the next round, or the episode's end. `choice` is a stage's row, kDecline or an
  // Order.
  void start();
  Status take(int32_t choice, int32_t count);

  // Changes an observation of everything into what the settings let a policy know.
  static void measure_tasks(const Simulator& simulator, const Env& env, Observation& observation);
  // Without history, an observation is made of the submitted stages alone.
  static void show_submitted(const Simulator& simulator, const Env& env, Observation& observation);

  static void save(const Simulator& simulator, const Env& env, StateWriter& out);
  void load(StateReader& in);

 private:
  // As a stage's `inbound`, it makes the innermost loop leave the ends of the stage's tasks to us.
  static constexpr int32_t kNeedsOffer = 1 << 29;

  // driver.cpp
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
  void submit(StageRow stage);
  void list_as_submitted(StageRow stage);
  void change_slots(int32_t slots);
  bool end_task(ExecutorId slot);
  void end_stage(StageRow stage);
  void end_query(StageRow last);
  void account(JobRow job);
  void change_running(StageRow stage, int32_t change);

  // driver_offers.cpp
  bool offer();
  void fill_slots(StageRow stage);
  void launch_gangs(StageRow stage);
  Duration launch(StageRow stage, Duration shared = kNone);
  void stop_waiting(StageRow stage);
  void rank_waiting();
  void refresh(JobRow job);
  [[nodiscard]] bool is_owed(JobRow job) const;
  [[nodiscard]] Rank owed_rank_of(StageRow stage) const;
  [[nodiscard]] Standing standing_of(StageRow stage, int32_t freed) const;
  [[nodiscard]] Rank rank_of(StageRow stage, int32_t freed) const;
  void mark_keepers(bool has_launched);
  int64_t& first_inside(JobRow job);
  [[nodiscard]] int64_t unlaunched_work(StageRow stage) const;
  [[nodiscard]] int64_t task_estimate(StageRow stage) const;

  // driver_parking.cpp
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

  // driver_plugin.cpp
  void offer_through_plugin();
  [[nodiscard]] TaskSet show(StageRow stage) const;

  // driver_view.cpp
  static double latest_of(const Simulator& simulator, StageRow stage, Time now, double estimate);

  // driver_snapshot.cpp
  void load_query(StateReader& in, std::vector<StageRow>& rows);

  [[nodiscard]] bool goes_by_named_pools(Order order) const {
    return order == Order::kFairPools && !state_.pool_running.empty();
  }
  [[nodiscard]] const StageTiming& timing(StageRow stage) const {
    return workload_.timings()[stages_[stage].shape];
  }
  [[nodiscard]] bool is_gang(StageRow stage) const {
    return tables_.has_gangs && timing(stage).gang > 1;
  }
  [[nodiscard]] QueryState& query(JobRow job) const { return tables_.queries[job]; }
  [[nodiscard]] TaskSetState& task_set(StageRow stage) const { return tables_.task_sets[stage]; }

  Simulator& simulator_;
  const Workload& workload_;
  Env& env_;
  JobTable& jobs_;
  StageTable& stages_;
  DriverTables& tables_;
  DriverState& state_;
};

}  // namespace dagpool
