#include "host/cluster/signal_meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dagpool {
namespace {

// The forecast's errors are drawn this many hours apart, so that neighbouring hours err alike.
constexpr int kHoursBetweenErrors = 6;

Time whole_ms(double ms) {
  return static_cast<Time>(std::min(std::ceil(ms), static_cast<double>(limits::kTime)));
}

}  // namespace

SignalMeter::SignalMeter(const EnvConfig& config, const DurationSampler& durations,
                         const Classes& classes, const JobTable& jobs, const StageTable& stages,
                         const std::vector<Arrivals>& arrivals)
    : config_(config),
      signal_(*config.signal),
      durations_(durations),
      classes_(classes),
      jobs_(jobs),
      stages_(stages),
      arrivals_(arrivals),
      typical_rate_(signal_.scale() * classes.mean_draw()),
      wait_limit_(std::min(config.wait_limit.value_or(
                               whole_ms(kForecastHours * Signal::kHour / config.signal_speed)),
                           config.max_wait.value_or(kNever))),
      episodes_(arrivals.size()),
      dearest_tasks_(config.workload->dags().stages().size(), -1) {
  if (replays(config)) weigh_followers();
}

// To hold a job back also holds back those that follow it, so it carries their deposits too.
void SignalMeter::weigh_followers() {
  const Workload& workload = *config_.workload;
  const std::vector<Arrival>& recorded = workload.recorded_arrivals();
  followers_work_.resize(
      std::min<size_t>(recorded.size(), config_.job_arrival_cap.value_or(INT32_MAX)));
  for (auto place = std::ssize(followers_work_) - 1; place >= config_.num_initial_jobs; --place) {
    if (recorded[place].follows == kNone) continue;
    const DagShape dag = workload.dags().dags()[recorded[place].dag];
    double& work = followers_work_[recorded[place].follows] += followers_work_[place];
    for (int32_t shape = dag.first_stage; shape < dag.first_stage + dag.num_stages; ++shape) {
      const int32_t attempts = durations_.recorded(shape).length * workload.timings()[shape].width;
      work += std::max(workload.num_tasks(shape), attempts) * dearest_task(shape);
    }
  }
}

void SignalMeter::start(const Env& env, uint64_t seed) {
  RandomStream random(stream(seed, Use::kSignal));
  const double drawn = std::floor(random.uniform(0, signal_.period()));
  const double start = config_.signal_start ? static_cast<double>(*config_.signal_start) : drawn;
  double weight = config_.signal_weight;
  if (const auto least = config_.min_signal_weight) {
    weight = *least * std::pow(weight / *least, random.uniform(0, 1));
  }
  episodes_[env.index] = {start, signal_.integral(start), weight, random.bits(), {}};
}

double SignalMeter::integral(const Env& env, Time time) const {
  return (signal_.integral(clock(env, time)) - episodes_[env.index].integral_at_start) /
         config_.signal_speed;
}

double SignalMeter::use(const Env& env, Time time) const {
  const Reading& own = episodes_[env.index].reading;
  return own.balance + (env.num_busy == 0 ? 0 : own.draw * integral(env, time));
}

void SignalMeter::change_busy(const Env& env, ClassId of_class, int change) {
  Reading& own = reading(env);
  const double draw = change * classes_[of_class].draw;
  own.draw = env.num_busy == 0 ? 0 : own.draw + draw;  // which drops the errors of rounding
  own.balance -= draw * integral(env, env.now);
}

// The highest mean of any list that its duration may come from, on the class where it draws most.
double SignalMeter::dearest_task(int32_t shape) const {
  double& dearest = dearest_tasks_[shape];
  if (dearest >= 0) return dearest;
  const auto mean = [&](DurationList list) {
    double sum = 0;
    for (int32_t at = 0; at < list.length; ++at) sum += durations_.durations[list.offset + at];
    return sum / std::max(list.length, 1);
  };
  double longest = mean(durations_.recorded(shape));
  const int32_t num_rungs = durations_.choices[config_.num_executors].upper + 1;
  for (const RungLists& rung : std::span(durations_.lists_of(shape), num_rungs)) {
    const double cold = mean(rung.cold) + (rung.cold_needs_warmup ? config_.warmup_delay : 0);
    const bool starts_cold = config_.rules == Rules::kDecima;
    longest = std::max({longest, starts_cold ? cold : 0, mean(rung.first), mean(rung.rest)});
  }
  dearest = 0;
  classes_.for_each_fit(shape, 0, [&](ClassId id, double factor) {
    dearest = std::max(dearest, longest * factor * classes_[id].draw);
  });
  return dearest;
}

double SignalMeter::dearest_work(const Env& env, JobRow job) const {
  const Arrivals& arrivals = arrivals_[env.index];
  double work = arrivals.has_followers() ? followers_work_[arrivals.place_of(jobs_[job].id)] : 0;
  int32_t shape = jobs_[job].first_shown_shape;
  for (StageRow stage = jobs_[job].first_shown; stage < jobs_[job].pool; ++stage) {
    work += stages_.remaining(stage) * dearest_task(shape++);
  }
  return work;
}

double SignalMeter::deposit(const Env& env) const {
  double work = 0;
  for (const JobRow job : env.active) work += dearest_work(env, job);
  return work * episodes_[env.index].reading.peak;
}

void SignalMeter::follow_peak(const Env& env, Time time) {
  Reading& own = reading(env);
  const double from = clock(env, std::exchange(own.until, time));
  own.peak = env.active.empty() ? std::max(value_at(env, time), 0.0)
                                : std::max(signal_.highest(from, clock(env, time)), own.peak);
}

void SignalMeter::charge(const Env& env, double owed, double discount) {
  Reading& own = reading(env);
  const double change = owed - std::exchange(own.owed, owed);
  own.unpaid += weighed(env, discount * change);
}

// It looks at every stage, so it does that only once for each time, and only if a reward needs it.
void SignalMeter::settle(const Env& env, double discount) {
  Reading& own = reading(env);
  if (own.is_closed || (own.until == env.now && !env.active.empty())) return;
  follow_peak(env, env.now);
  if (episodes_[env.index].weight == 0) return;
  own.deposit = deposit(env);
  charge(env, use(env, env.now) + own.deposit, discount);
}

void SignalMeter::add_deposit(const Env& env, JobRow job, double discount) {
  Reading& own = reading(env);
  if (own.is_closed || episodes_[env.index].weight == 0) return;
  const double added = own.peak * dearest_work(env, job);
  own.deposit += added;
  charge(env, own.owed + added, discount);
}

void SignalMeter::close(const Env& env, Time limit, double discount) {
  Reading& own = reading(env);
  if (std::exchange(own.is_closed, true)) return;
  follow_peak(env, limit);
  own.deposit = deposit(env);
  charge(env, use(env, limit) + own.deposit, discount);
}

double SignalMeter::weighed_cost(const Env& env) const {
  return weighed(env, episodes_[env.index].reading.owed);
}

double SignalMeter::weighed_deposit(const Env& env) const {
  return weighed(env, episodes_[env.index].reading.deposit);
}

double SignalMeter::counted_cost(const Env& env) const {
  const Reading& own = episodes_[env.index].reading;
  return (own.is_closed ? own.owed : use(env, env.now) + deposit(env)) / Signal::kHour;
}

Time SignalMeter::wait_left(const Env& env) const {
  if (env.active.empty()) return wait_limit_;
  return std::max<Time>(jobs_.facts[env.active.front()].arrival + wait_limit_ - env.now, 0);
}

Time SignalMeter::next_change(const Env& env) const {
  const double change = signal_.next_change(clock(env, env.now));
  return std::max(whole_ms((change - clock(env, 0)) / config_.signal_speed), env.now + 1);
}

Time SignalMeter::wake_time(const Env& env) const {
  const Time change = next_change(env);
  const Time wake = change < limits::kTime ? change : kNever;
  return env.waiting == Waiting::kNo ? wake : std::min(wake, env.now + wait_left(env));
}

SignalFacts SignalMeter::facts(const Env& env) const {
  const double now = clock(env, env.now);
  const auto first_hour = static_cast<int64_t>(now / Signal::kHour) + 1;
  const double hour_left = static_cast<double>(first_hour) * Signal::kHour - now;
  SignalFacts facts{.value = static_cast<float>(signal_.value_at(now)),
                    .scale = static_cast<float>(signal_.scale()),
                    .weight = static_cast<float>(episodes_[env.index].weight),
                    .until_change = static_cast<float>(next_change(env) - env.now),
                    .wait_left = static_cast<float>(wait_left(env)),
                    .engaged = 0,
                    .hour = static_cast<float>(Signal::kHour / config_.signal_speed),
                    .hour_left = static_cast<float>(hour_left / config_.signal_speed),
                    .forecast = {},
                    .waits_in_part = config_.rules == Rules::kSpark ? 1 : 0,
                    .preference = 1};
  const std::vector<float>& means = signal_.hourly_means();
  size_t hour = first_hour % means.size();
  for (float& own : facts.forecast) {
    own = means[hour];
    hour = hour + 1 == means.size() ? 0 : hour + 1;
  }
  if (config_.forecast_error > 0) add_errors(env, first_hour, facts);
  return facts;
}

// An hour's error keeps its sign during the episode, and shrinks as that hour comes nearer.
void SignalMeter::add_errors(const Env& env, int64_t first_hour, SignalFacts& facts) const {
  const auto error_at = [&](int64_t knot) {
    return normal(draw(episodes_[env.index].error_key, knot));
  };
  double before = 0;
  double after = error_at(first_hour / kHoursBetweenErrors);
  for (int lead = 0; lead < kForecastHours; ++lead) {
    const int64_t hour = first_hour + lead;
    if (lead == 0 || hour % kHoursBetweenErrors == 0) {
      before = std::exchange(after, error_at(hour / kHoursBetweenErrors + 1));
    }
    const double share = static_cast<double>(hour % kHoursBetweenErrors) / kHoursBetweenErrors;
    // The squares of the two parts add up to 1, so the variance is the same in every hour.
    const double error = std::sqrt(1 - share) * before + std::sqrt(share) * after;
    const double size = config_.forecast_error * signal_.scale() * std::sqrt((lead + 1) / 24.0);
    facts.forecast[lead] += static_cast<float>(size * error);
  }
}

}  // namespace dagpool
