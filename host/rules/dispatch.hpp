// Dispatching, which docs/dispatching.md states: a free executor is given one task at a time, and
// nothing takes time but tasks. A free executor is in the common pool, and a busy one in its
// stage's. Decima's rules cannot give this, because there an executor keeps to its job and stage.
//
// The methods are in dispatch.cpp (events and tasks), dispatch_pairs.cpp (what is on offer) and
// dispatch_snapshot.cpp.
#pragma once

#include <span>
#include <vector>

#include "host/cluster/cluster.hpp"

namespace dagpool {

class DispatchRules final : public RuleSet {
 public:
  explicit DispatchRules(Cluster& cluster);

  void start(Env& env) override;
  Status take(Env& env, Decision decision, StageRow stage) override;
  [[nodiscard]] Shown shown(const Env& env) const override { return env.whole(); }
  void show(const Env& env, Observation& observation) const override {
    cluster_.show_all(env, observation);
  }
  [[nodiscard]] int32_t num_engaged(const Env& env) const override;
  void save(const Env& env, StateWriter& out) const override;
  void load(Env& env, StateReader& in, std::span<const TemplateId> guesses) override;

 private:
  // An executor may have a booking besides its task. That starts when the executor is free and the
  // stage is runnable. A stage counts its bookings in `committed`.
  struct Plan {
    Time busy_until = 0;
    StageRow booked = kNone;
    Time booked_until = 0;     // by the estimate
    bool is_declined = false;  // or kept waiting; until the next event
  };

  // dispatch.cpp
  Status run_until_round(Env& env);
  void settle(Env& env);
  void adopt(JobRow job);
  void book(Env& env, ExecutorId executor, StageRow stage);
  void start_if_due(Env& env, ExecutorId executor);
  void unblock_children(Env& env, StageRow stage);
  void end_task(Env& env, ExecutorId executor);

  // dispatch_pairs.cpp
  bool open_round(Env& env);
  void survey_executors(Env& env);
  void add_pairs(const Env& env, StageRow stage, int32_t stage_idx);
  [[nodiscard]] Time ready_time(StageRow stage) const;
  [[nodiscard]] ExecutorId next_to_book(const Env& env, ClassId of_class) const;

  [[nodiscard]] int32_t demand(StageRow stage) const {
    return stages_.remaining(stage) - stages_[stage].committed;
  }
  [[nodiscard]] static bool is_free(const Env& env, ExecutorId executor) {
    return env.executors[executor].pool == env.common_pool();
  }
  [[nodiscard]] bool is_spare(const Env& env, ExecutorId executor) const {
    return is_free(env, executor) && plan(env, executor).booked == kNone;
  }
  [[nodiscard]] size_t first_plan(const Env& env) const {
    return static_cast<size_t>(env.index) * cluster_.config.num_executors;
  }
  Plan& plan(const Env& env, ExecutorId executor) { return plans_[first_plan(env) + executor]; }
  [[nodiscard]] const Plan& plan(const Env& env, ExecutorId executor) const {
    return plans_[first_plan(env) + executor];
  }

  Cluster& cluster_;
  JobTable& jobs_;
  StageTable& stages_;
  std::vector<Plan> plans_;     // [env, executor]
  std::vector<Time> last_end_;  // [stage row]: of its tasks so far

  // Of one class, while a round's pairs are listed. These are in ms from now.
  struct Prospect {
    float bookable_in;  // until a busy executor without a booking is free
    float first_end;    // of a task that its free executors could take
    bool can_start;     // whether one of those is runnable
  };
  std::vector<Prospect> prospects_;
};

}  // namespace dagpool
