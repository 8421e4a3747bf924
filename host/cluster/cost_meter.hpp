// What the jobs cost, by the objective and by the signal. docs/objectives.md states the rates.
//
// A new objective needs a name in Objective and in the choices of `objective`, a rate in
// jobs_cost_over, and a Measure in _evaluation/outcomes.py.
#pragma once

#include <vector>

#include "host/cluster/arrivals.hpp"
#include "host/cluster/signal_meter.hpp"

namespace dagpool {

// An episode's clock, and what its jobs, its busy executors and its cost have added up to by then.
struct Times {
  Time elapsed = 0;
  double job_time = 0;
  double busy_time = 0;
  double cost = 0;
  double slot_time = 0;  // under dynamic allocation
};

// It serves a batch of environments, one of which at a time is in a step.
class CostMeter {
 public:
  CostMeter(const EnvConfig& config, const JobTable& jobs, const std::vector<Arrivals>& arrivals,
            SignalMeter* signal)
      : config_(config),
        jobs_(jobs),
        arrivals_(arrivals),
        signal_(signal),
        counts_jobs_(!has_own_cost(config)),
        at_limit_(arrivals.size()),
        bills_(config.dynamic_allocation ? arrivals.size() : 0) {}

  // The slots that dynamic allocation pays for.
  struct Bill {
    int32_t slots = 0;
    double balance = 0;  // their ms so far, less `slots` times the present
  };
  Bill& bill(const Env& env) { return bills_[env.index]; }

  // `unpaid` is a cost from before the step, which it is to pay.
  void begin_step(Time now, double unpaid = 0) { charge_ = {.until = now, .cost = unpaid}; }
  // Minus its reward, but for the signal's part.
  [[nodiscard]] double cost_of_step() const { return charge_.cost; }

  // Charges the active jobs up to the present. Due before their number changes.
  void accrue(Env& env);
  // Due when a job has become the last of the active ones.
  void note_arrival(const Env& env) {
    if (signal_ != nullptr) signal_->add_deposit(env, env.active.back(), discount_at(env.now));
  }
  // Adds a stretch in which no job comes or goes to what the step costs, and to nothing else.
  void charge(const Env& env, Time from, double milliseconds);
  // No event may lie between the present and the time limit.
  void note_times_at(const Env& env, Time limit);

  // Minus the sum of the undiscounted rewards so far. A stall counts as lasting `stall` ms.
  [[nodiscard]] double cost(const Env& env, double stall) const;
  // As a comparison counts them: see Totals.
  [[nodiscard]] Times counted_times(const Env& env, double stall) const;

 private:
  [[nodiscard]] double cost_over(const Env& env, Time from, double milliseconds,
                                 double beta = 0) const;
  [[nodiscard]] double jobs_cost_over(const Env& env, Time from, double milliseconds,
                                      double beta) const;
  [[nodiscard]] double slot_time(const Env& env, Time until) const;
  [[nodiscard]] double discount_at(Time time) const;
  [[nodiscard]] double accrued_cost(const Env& env) const {
    return counts_jobs_ ? env.job_time : env.cost;
  }

  const EnvConfig& config_;
  const JobTable& jobs_;
  const std::vector<Arrivals>& arrivals_;
  SignalMeter* signal_;          // or null
  bool counts_jobs_;             // and nothing else
  std::vector<Times> at_limit_;  // [env], once its last step has passed the time limit
  std::vector<Bill> bills_;      // [env], under dynamic allocation
  struct Charge {
    Time until = 0;  // jobs have been charged up to here
    double cost = 0;
    double discount = 1;  // at `until`
  } charge_;
};

}  // namespace dagpool
