// Where each episode stands in the signal, and what its busy executors cost by it.
//
// Waiting for ever would avoid that cost, and a discount or a time limit would then make it pay. So
// a task that is yet to be launched carries a *deposit*: the most that it could have cost so far.
// No scheduler has then been charged more, at any time, than one that has never launched a task.
// A finished episode holds no deposit. docs/signals.md has the definitions.
#pragma once

#include <vector>

#include "host/cluster/arrivals.hpp"
#include "host/cluster/durations.hpp"
#include "host/cluster/tables.hpp"
#include "host/workload/signal.hpp"

namespace dagpool {

// It serves a batch of environments. What it adds up is value times draw times ms.
class SignalMeter {
 public:
  // What changes during an episode.
  struct Reading {
    Time until = 0;          // `peak` and `owed` hold for this time
    double draw = 0;         // of the busy executors
    double balance = 0;      // their use so far, less `draw` times the signal's integral
    double peak = 0;         // of the signal since the cluster was last empty, and at least 0
    double deposit = 0;      // for the unlaunched tasks
    double owed = 0;         // the use and the deposit
    double unpaid = 0;       // the part of that which no reward has had yet, weighed and discounted
    bool is_closed = false;  // by the time limit
  };

  SignalMeter(const EnvConfig& config, const DurationSampler& durations, const Classes& classes,
              const JobTable& jobs, const StageTable& stages,
              const std::vector<Arrivals>& arrivals);

  void start(const Env& env, uint64_t seed);
  Reading& reading(const Env& env) { return episodes_[env.index].reading; }

  // An executor of that class starts to work, or with -1 stops.
  void change_busy(const Env& env, ClassId of_class, int change);
  // These three charge for what has changed. `discount` is the step's, at that time.
  void settle(const Env& env, double discount);
  void add_deposit(const Env& env, JobRow job, double discount);
  void close(const Env& env, Time limit, double discount);

  // These two are in the unit of the objective.
  [[nodiscard]] double weighed_cost(const Env& env) const;
  [[nodiscard]] double weighed_deposit(const Env& env) const;
  // These two have hours in the place of ms. See Totals.
  [[nodiscard]] double cost(const Env& env) const { return use(env, env.now) / Signal::kHour; }
  [[nodiscard]] double counted_cost(const Env& env) const;

  // For how many more ms executors may be kept waiting. The jobs must be in order of arrival.
  [[nodiscard]] Time wait_left(const Env& env) const;
  // The signal's next change or, if executors are waiting, the time at which they must stop.
  [[nodiscard]] Time wake_time(const Env& env) const;
  [[nodiscard]] double value_at(const Env& env, Time time) const {
    return signal_.value_at(clock(env, time));
  }
  // All but `engaged`, which only the rules know.
  [[nodiscard]] SignalFacts facts(const Env& env) const;

 private:
  struct Episode {
    double start;  // on the signal's clock
    double integral_at_start;
    double weight;
    uint64_t error_key;
    Reading reading;
  };

  [[nodiscard]] double clock(const Env& env, Time time) const {
    return episodes_[env.index].start + static_cast<double>(time) * config_.signal_speed;
  }
  [[nodiscard]] double weighed(const Env& env, double amount) const {
    return amount * episodes_[env.index].weight / typical_rate_;
  }
  [[nodiscard]] double integral(const Env& env, Time time) const;
  [[nodiscard]] double use(const Env& env, Time time) const;
  [[nodiscard]] Time next_change(const Env& env) const;
  [[nodiscard]] double dearest_task(int32_t shape) const;
  [[nodiscard]] double dearest_work(const Env& env, JobRow job) const;
  void weigh_followers();
  [[nodiscard]] double deposit(const Env& env) const;
  void follow_peak(const Env& env, Time time);
  void charge(const Env& env, double owed, double discount);
  void add_errors(const Env& env, int64_t first_hour, SignalFacts& facts) const;

  const EnvConfig& config_;
  const Signal& signal_;
  const DurationSampler& durations_;
  const Classes& classes_;
  const JobTable& jobs_;
  const StageTable& stages_;
  const std::vector<Arrivals>& arrivals_;
  double typical_rate_;  // of a busy executor
  Time wait_limit_;
  std::vector<Episode> episodes_;
  mutable std::vector<double> dearest_tasks_;  // [workload's stage], negative until it is needed
  std::vector<double> followers_work_;         // [recorded arrival], in a replay
};

}  // namespace dagpool
