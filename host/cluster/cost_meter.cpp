#include "host/cluster/cost_meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dagpool {
namespace {

// Integrals over the first ms of a stretch of time. With a discount they are in seconds, as
// spark-sched-sim's rewards are.
struct Integrals {
  double beta;  // per second

  [[nodiscard]] double of_one(double ms) const {
    return beta == 0 ? ms : -std::expm1(-beta * ms / 1000) / beta;
  }
  [[nodiscard]] double of_time(double ms) const {
    if (beta == 0) return ms * ms / 2;
    const double decay = beta * ms / 1000;
    if (decay < 1e-5) return ms * ms / 2000 * (1 - 2 * decay / 3);  // the other form would cancel
    return (1000 * of_one(ms) - ms * std::exp(-decay)) / beta;
  }
};

}  // namespace

// Over a stretch in which no job and no executor comes or goes.
double CostMeter::cost_over(const Env& env, Time from, double milliseconds, double beta) const {
  const double of_jobs = jobs_cost_over(env, from, milliseconds, beta);
  if (config_.slot_weight == 0) return of_jobs;
  const double rate = config_.slot_weight * bills_[env.index].slots;
  return of_jobs + rate * Integrals{beta}.of_one(milliseconds);
}

double CostMeter::slot_time(const Env& env, Time until) const {
  if (bills_.empty()) return 0;
  return bills_[env.index].balance + bills_[env.index].slots * static_cast<double>(until);
}

double CostMeter::jobs_cost_over(const Env& env, Time from, double milliseconds,
                                 double beta) const {
  const Integrals integral{beta};
  const double whole = integral.of_one(milliseconds);
  const auto sum = [&](const auto& cost_of) {
    double total = 0;
    for (const JobRow job : env.active) total += cost_of(jobs_.facts[job], jobs_.ideal[job]);
    return total;
  };
  switch (config_.objective) {
    case Objective::kDuration:
      break;
    case Objective::kWeighted:
      return whole * sum([](const JobFacts& job, double /*ideal*/) { return job.importance; });
    case Objective::kSlowdown:
      return whole * sum([](const JobFacts& /*job*/, double ideal) { return 1 / ideal; });
    case Objective::kMakespan:
      return env.active.empty() && arrivals_[env.index].next().time == kNever ? 0 : whole;
    case Objective::kTardiness:
      return sum([&](const JobFacts& job, double /*ideal*/) {
        const auto slack = static_cast<double>(job.deadline - from);
        if (job.deadline == kNever || slack >= milliseconds) return 0.0;
        return slack <= 0 ? whole : whole - integral.of_one(slack);
      });
    case Objective::kSquared:
      return 2 * env.num_active() * integral.of_time(milliseconds) +
             2 * whole * sum([&](const JobFacts& job, double /*ideal*/) {
               return static_cast<double>(from - job.arrival);
             });
  }
  return env.num_active() * whole;
}

void CostMeter::accrue(Env& env) {
  const Time from = std::exchange(charge_.until, env.now);
  const auto elapsed = static_cast<double>(env.now - from);
  env.job_time += env.num_active() * elapsed;
  if (!counts_jobs_) env.cost += cost_over(env, from, elapsed);
  charge(env, from, elapsed);
  if (signal_ != nullptr) [[unlikely]]
    signal_->settle(env, discount_at(env.now));
}

// It also turns ms into seconds, as a discounted reward has those.
double CostMeter::discount_at(Time time) const {
  if (config_.beta == 0) return 1;
  const auto ahead = static_cast<double>(time - charge_.until);
  return charge_.discount * std::exp(-config_.beta * ahead / 1000) / 1000;
}

void CostMeter::charge(const Env& env, Time from, double milliseconds) {
  if (signal_ != nullptr) [[unlikely]] {
    // A step that waits is short, so it would pay if the time past the limit were charged.
    const auto left = static_cast<double>(arrivals_[env.index].time_limit() - from);
    milliseconds = std::clamp(left, 0.0, milliseconds);
  }
  if (config_.beta == 0) {
    charge_.cost +=
        counts_jobs_ ? env.num_active() * milliseconds : cost_over(env, from, milliseconds);
    return;
  }
  // A seed's rewards must keep their last bits, so the duration keeps its own order of operations.
  const double decay = -std::expm1(-config_.beta * milliseconds / 1000);
  charge_.cost += counts_jobs_
                      ? env.num_active() * charge_.discount * decay / config_.beta
                      : charge_.discount * cost_over(env, from, milliseconds, config_.beta);
  charge_.discount *= 1 - decay;
}

// The step's own charge is left as it is, but for the signal's part.
void CostMeter::note_times_at(const Env& env, Time limit) {
  const auto uncharged = static_cast<double>(limit - charge_.until);
  at_limit_[env.index] = {limit, env.job_time + env.num_active() * uncharged,
                          env.busy_balance + env.num_busy * static_cast<double>(limit),
                          accrued_cost(env) + cost_over(env, charge_.until, uncharged),
                          slot_time(env, limit)};
  if (signal_ != nullptr) signal_->close(env, limit, discount_at(limit));
}

double CostMeter::cost(const Env& env, double stall) const {
  if (signal_ != nullptr) return counted_times(env, stall).cost;
  return accrued_cost(env) + (stall > 0 ? cost_over(env, env.now, stall) : 0);
}

Times CostMeter::counted_times(const Env& env, double stall) const {
  const Time limit = arrivals_[env.index].time_limit();
  const double by_signal = signal_ == nullptr ? 0 : signal_->weighed_cost(env);
  if (env.now > limit) {
    Times times = at_limit_[env.index];
    times.cost += by_signal;
    return times;
  }
  const Time longest = std::min(limit - env.now, limits::kTime);
  const double wait = std::ceil(std::min(stall, static_cast<double>(longest)));
  return {env.now + static_cast<Time>(wait), env.job_time + env.num_active() * wait,
          env.busy_time() + wait, accrued_cost(env) + cost_over(env, env.now, wait) + by_signal,
          slot_time(env, env.now)};
}

}  // namespace dagpool
