// Spark's own rules, which docs/spark.md states, and the state that they add to a Cluster's tables.
// A job is a query here, and an executor a slot. spark_episode.hpp takes their steps, and
// spark_view.cpp says what a policy knows.
#pragma once

#include <compare>
#include <vector>

#include "host/cluster/cluster.hpp"
#include "host/rules/fleet.hpp"
#include "host/rules/hindrances.hpp"
#include "host/rules/orders.hpp"
#include "host/rules/parked_stages.hpp"
#include "host/rules/plugin.hpp"
#include "host/rules/shared_cores.hpp"

namespace dagpool {

// One environment's part.
struct SparkState {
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

  struct ClassSlots {
    int32_t slots = 0;
    int32_t busy = 0;
  };

  // A waiting stage is submitted and has tasks to launch. It is either attended or parked.
  [[nodiscard]] int64_t num_waiting() const { return std::ssize(attended) + num_parked; }

  std::vector<Timer> timers;          // a heap, the earliest first
  std::vector<StageRow> attended;     // in any order; after an offer, empty only if none waits
  std::vector<StageRow> picks;        // of the latest round, while they have tasks to launch
  std::vector<int32_t> pool_running;  // [pool]
  std::vector<ClassSlots> classes;    // empty without pairs
  std::vector<Hold> holds = {};
  std::vector<StageRow> drained = {};      // submitted, with no task to launch; only for a plug-in
  std::unique_ptr<Fleet> fleet = nullptr;  // if slots belong to executors
  std::unique_ptr<SharedCores> cores = nullptr;  // with `machine_cores`
  Order order = Order::kFair;
  Order parked_for = Order::kFair;
  StageRow leader = kNone;  // if known, it comes first in every offer until it has no tasks left
  Time wake = kNever;       // the signal opens a round then, if any stage waits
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
  uint8_t of_class = 0;  // of the slots that it has been promised
  int32_t count = 0;     // what the latest round has promised it
  int32_t turn = 0;      // its place among that round's picks
  int64_t id = kNone;    // Spark's for it; those of a Spark job are given together
  int64_t name = 0;      // orders ids as their texts
  Time since = 0;
  double served = 0;  // slots times ms, up to `since`
};

struct SparkTables {
  std::pmr::unsynchronized_pool_resource nodes;  // it must outlive the parking
  std::vector<SparkState> envs;
  std::vector<Parking> parking;         // [env]
  std::vector<QueryState> queries;      // [job row]
  std::vector<TaskSetState> task_sets;  // [stage row]
  std::vector<int64_t> first_inside;    // [pool], as a query's
  std::vector<Unhindered> unhindered;   // [workload's stage], if it takes hindrances out
  double driver_cpu = 0;
  std::vector<Rank> ranks;
  bool follows_slots = false;  // those that the workload has recorded
  bool has_gangs = false;      // whether any stage takes several slots at once
  Plugin* plugin = nullptr;
  std::vector<TaskSet> shown;  // to the plug-in
};

class SparkRules final : public RuleSet {
 public:
  explicit SparkRules(Cluster& cluster);

  void start(Env& env) override;
  Status take(Env& env, Decision decision, StageRow stage) override;
  [[nodiscard]] Shown shown(const Env& env) const override;
  void show(const Env& env, Observation& observation) const override;
  [[nodiscard]] int32_t num_engaged(const Env& env) const override {
    return cluster_.stages[env.common_pool()].committed - env.num_withheld;
  }
  void save(const Env& env, StateWriter& out) const override;
  void load(Env& env, StateReader& in, std::span<const TemplateId> guesses) override;
  [[nodiscard]] LookAlikes look_alikes(const Env& env) const override;
  void redraw_tasks(Env& env) override;

  // From now on, a plug-in reorders the offers. The cluster must have one environment, which is
  // then given Spark's own order and cannot be saved.
  void install(Plugin& plugin) { tables_.plugin = &plugin; }
  // How many ranks of stages the episode's offers have worked out.
  [[nodiscard]] int64_t num_ranked(int index) const { return tables_.envs[index].num_ranked; }

 private:
  // Changes an observation of everything into what a driver with a history knows.
  void measure_tasks(const Env& env, Observation& observation) const;
  // Without history, an observation is made of the submitted stages alone.
  void show_submitted(const Env& env, Observation& observation) const;

  Cluster& cluster_;
  SparkTables tables_;
};

// What a driver would take the stage's tasks to last: see measured_task.
double latest_of(const StageTable& stages, const SparkTables& tables, StageRow stage, Time now,
                 double estimate);

}  // namespace dagpool
