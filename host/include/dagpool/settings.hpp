// The settings of an environment.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dagpool/types.hpp"

namespace dagpool {

class Signal;
class Workload;

enum class ArrivalMode : uint8_t { kPoisson, kRecorded };
enum class Rules : uint8_t { kDecima, kSpark, kDispatch };
enum class Knowledge : uint8_t { kAll, kHistory, kDriver, kAuto };
enum class Objective : uint8_t { kDuration, kWeighted, kSlowdown, kMakespan, kTardiness, kSquared };

// The cost of an episode that has ended. Jobs that are unfinished at `end` count up to then.
// Several threads may call it at once.
using CostFunction = std::function<double(std::span<const JobRecord> jobs, Time end)>;

// Executors that are alike.
struct ExecutorClass {
  std::string name;
  int32_t count = 1;
  std::optional<double> memory = std::nullopt;  // in the unit of the stages' needs
  double speed = 1;                             // a task's duration is divided by this
  // A signal is multiplied by one of these.
  std::optional<double> watts = std::nullopt;
  std::optional<double> price = std::nullopt;
};

// The table below says what each setting means. The defaults are the standard setting.
struct EnvConfig {
  std::shared_ptr<const Workload> workload;
  int32_t num_executors = 50;
  Duration moving_delay = 2000;
  Duration warmup_delay = 1000;
  double beta = 0;
  std::optional<double> job_arrival_rate = 4e-5;
  std::optional<int32_t> job_arrival_cap = 200;
  int32_t num_initial_jobs = 1;
  std::optional<double> mean_time_limit = std::nullopt;
  std::optional<double> load = std::nullopt;
  ArrivalMode arrivals = ArrivalMode::kPoisson;
  std::optional<int32_t> min_executors = std::nullopt;
  std::optional<double> min_load = std::nullopt;
  Objective objective = Objective::kDuration;
  std::optional<double> deadline_factor = std::nullopt;
  double estimate_noise = 0;
  bool hide_estimates = false;
  Rules rules = Rules::kDecima;
  Knowledge knowledge = Knowledge::kAuto;
  bool fixed_slots = false;
  // If given, it takes the objective's place, and the episode's last step pays all of it.
  CostFunction cost_function = {};
  std::optional<Time> max_wait = std::nullopt;
  bool revise_estimates = true;
  std::vector<ExecutorClass> classes = {};  // their counts must add up to num_executors
  double drawn_memory = 0;
  double reserve_share = 0.7;
  // Only Python can make a signal. Without a start, which is on its clock, each episode draws one.
  std::shared_ptr<const Signal> signal = nullptr;
  std::optional<Time> signal_start = std::nullopt;
  double signal_speed = 1;
  double signal_weight = 0;
  std::optional<double> min_signal_weight = std::nullopt;
  double forecast_error = 0;
  std::optional<Time> wait_limit = std::nullopt;
  std::optional<double> watts = std::nullopt;
  std::optional<double> price = std::nullopt;
  int32_t executor_slots = 1;
  bool dynamic_allocation = false;
  int32_t min_slots = 0;
  int32_t initial_slots = 0;
  double allocation_ratio = 1;
  Time backlog_timeout = 1000;
  std::optional<Time> sustained_backlog_timeout = std::nullopt;
  Time idle_timeout = 60'000;
  std::optional<Time> shuffle_timeout = std::nullopt;
  std::optional<Time> startup_delay = std::nullopt;
  Time removal_delay = 0;
  double slot_weight = 0;
  std::optional<double> machine_cores = std::nullopt;
  int32_t machines = 1;
};

// This namespace is the engine's own, and may change in any release.
namespace detail {

// A row of a table of settings. The range checks, the Python binding, the keys of configuration
// files and the manual's page all follow from these rows.
struct Setting {
  std::string_view name;
  double low = 0;
  double high = 0;
  bool is_time = false;                        // in ms; a fraction is rounded instead of refused
  std::vector<std::string_view> choices = {};  // an enum's names, in its order
  std::string_view instead_of = {};            // a setting that giving this one clears
  bool may_change_on_resume = false;
  std::string_view help;
};

// The cluster and its arrivals.
template <class Row>
void for_each_scenario_setting(EnvConfig& env, const Row& row) {
  row(env.num_executors,
      {.name = "num_executors",
       .low = 1,
       .high = limits::kExecutors,
       .help = "The cluster has this many executors, each of which runs one task at a time."});
  row(env.moving_delay, {.name = "moving_delay",
                         .high = limits::kDuration,
                         .is_time = true,
                         .help = "An executor takes this many ms to move to another job."});
  row(env.warmup_delay,
      {.name = "warmup_delay",
       .high = limits::kDuration,
       .is_time = true,
       .help = "An executor's first task in a job takes this many ms longer, if the workload has "
               "no measurement of such a task. Under dynamic allocation, so do a new executor's "
               "first tasks."});
  row(env.beta, {.name = "beta",
                 .high = 1e6,
                 .help = "The reward is discounted at this rate per second. In training, leave it "
                         "out, because `trainer.beta_discount` sets it."});
  row(env.job_arrival_rate,
      {.name = "job_arrival_rate",
       .high = 1e6,
       .instead_of = "load",
       .help = "This many jobs arrive per ms on average. At 0, only the initial jobs arrive."});
  row(env.job_arrival_cap,
      {.name = "job_arrival_cap",
       .low = 1,
       .high = limits::kJobsInEpisode,
       .help = "An episode has at most this many jobs. With null, there is no cap."});
  row(env.num_initial_jobs, {.name = "num_initial_jobs",
                             .low = 1,
                             .high = limits::kJobsInEpisode,
                             .help = "This many jobs arrive at time 0."});
  row(env.mean_time_limit,
      {.name = "mean_time_limit",
       .low = 1,
       .high = limits::kTime,
       .help = "Each episode is cut off at a time that is drawn from an exponential distribution "
               "with this mean, in ms."});
  row(env.load,
      {.name = "load",
       .low = 1e-6,
       .high = 1000,
       .instead_of = "job_arrival_rate",
       .help = "Arriving work would keep this share of the executors busy, not counting delays. "
               "The rate is then `load` times `num_executors`, divided by a job's mean work."});
  row(env.arrivals,
      {.name = "arrivals",
       .choices = {"poisson", "recorded"},
       .help = "Jobs arrive at random with `poisson`. With `recorded`, every episode replays the "
               "workload's own arrivals, and the rate and the load have no effect."});
  row(env.min_executors,
      {.name = "min_executors",
       .low = 1,
       .high = limits::kExecutors,
       .help = "Each episode draws its number of executors evenly between this and "
               "`num_executors`. With `load`, its arrivals follow that number."});
  row(env.min_load, {.name = "min_load",
                     .low = 1e-6,
                     .high = 1000,
                     .help = "Each episode draws its load evenly between this and `load`."});
}

// The objective, the rules, and what schedulers may know.
template <class Row>
void for_each_problem_setting(EnvConfig& env, const Row& row) {
  row(env.objective,
      {.name = "objective",
       .choices = {"duration", "weighted", "slowdown", "makespan", "tardiness", "squared"},
       .help = "Rewards, validation and comparisons go by this [cost](objectives.md)."});
  row(env.deadline_factor,
      {.name = "deadline_factor",
       .high = 1e6,
       .help = "A job without a deadline of its own is due this many times its ideal duration "
               "after it arrives."});
  row(env.estimate_noise,
      {.name = "estimate_noise",
       .high = 5,
       .help = "Schedulers see each job's estimates multiplied by a drawn factor, whose natural "
               "logarithm is normal with this standard deviation."});
  row(env.hide_estimates,
      {.name = "hide_estimates",
       .help = "If true, schedulers see one estimate for all tasks: the workload's mean."});
  row(env.rules,
      {.name = "rules",
       .choices = {"decima", "spark", "dispatch"},
       .help = "Executors move between applications as in Decima's simulator, are the slots of one "
               "application [as in Spark](spark.md), or are [machines](dispatching.md) that get "
               "one task at a time."});
  row(env.knowledge,
      {.name = "knowledge",
       .choices = {"all", "history", "driver", "auto"},
       .help = "This says [what schedulers know](spark.md#what-a-policy-knows). `auto` is `driver` "
               "under Spark's rules, and `all` under Decima's."});
  row(env.fixed_slots,
      {.name = "fixed_slots",
       .help = "If true, a replay under Spark's rules has all its slots throughout, instead of "
               "those that the workload has recorded over time."});
  row(env.max_wait,
      {.name = "max_wait",
       .high = limits::kTime,
       .is_time = true,
       .help = "Under Spark's rules, a query that has been there for this many ms is [owed an even "
               "share](spark.md#against-starvation) of the slots, whatever the scheduler."});
  row(env.revise_estimates,
      {.name = "revise_estimates",
       .help = "If true, `least-left` under `knowledge: driver` weighs a stage's tasks by what its "
               "ended ones took, as the plug-in does, instead of counting them."});
}

// Executors that differ.
template <class Row>
void for_each_class_setting(EnvConfig& env, const Row& row) {
  row(env.classes,
      {.name = "classes",
       .high = limits::kClasses,
       .help = "The executors are of these [classes](classes.md), each with a `name`, a `count` "
               "and perhaps a `memory`, a `speed`, and `watts` or a `price`. Giving them sets "
               "`num_executors`."});
  row(env.drawn_memory,
      {.name = "drawn_memory",
       .high = 1e18,
       .help =
           "In each job, a stage that names no `memory` draws its need evenly from 0 to this."});
  row(env.reserve_share,
      {.name = "reserve_share",
       .high = 1,
       .help = "In dispatching, a task may [wait](dispatching.md#reserving) for up to this share "
               "of the time in which another choice could end. At 0, none does."});
}

// What a signal costs, and what schedulers may do about it.
template <class Row>
void for_each_signal_setting(EnvConfig& env, const Row& row) {
  row(env.signal_speed,
      {.name = "signal_speed",
       .low = 1e-3,
       .high = 1e5,
       .help = "The signal's clock runs this many times as fast as the simulator's."});
  row(env.signal_weight,
      {.name = "signal_weight",
       .high = limits::kSignalWeight,
       .help = "At the signal's typical value, a ms of a busy executor [adds this much]"
               "(signals.md#the-cost) to the objective. At 0, the signal is only measured."});
  row(env.min_signal_weight,
      {.name = "min_signal_weight",
       .low = 1e-12,
       .high = limits::kSignalWeight,
       .help = "Each episode draws its weight between this and `signal_weight`, evenly on a "
               "logarithmic scale."});
  row(env.forecast_error,
      {.name = "forecast_error",
       .high = 10,
       .help = "A day ahead, the forecast's error has a standard deviation of this share of the "
               "signal's typical value. It grows with the square root of the time ahead."});
  row(env.wait_limit,
      {.name = "wait_limit",
       .high = limits::kTime,
       .is_time = true,
       .help = "No executor [waits](signals.md#waiting) while a job has been there for this many "
               "ms. With null, it is 48 hours of the signal's clock."});
  row(env.watts,
      {.name = "watts",
       .low = 1e-9,
       .high = 1e9,
       .help = "A busy executor draws this many watts, unless its class says otherwise."});
  row(env.price,
      {.name = "price",
       .low = 1e-9,
       .high = 1e9,
       .help = "An hour of a busy executor costs this times the signal, unless its class says "
               "otherwise. That is 0.25 for the price of an instance with four slots."});
}

// Spark's executors: how they come and go, and the cores that they share.
template <class Row>
void for_each_executor_setting(EnvConfig& env, const Row& row) {
  const auto slots = [&](int32_t& field, std::string_view name, double low, std::string_view help) {
    row(field, {.name = name, .low = low, .high = limits::kExecutors, .help = help});
  };
  const auto time = [&](auto& field, std::string_view name, std::string_view help) {
    row(field, {.name = name, .high = limits::kTime, .is_time = true, .help = help});
  };
  slots(env.executor_slots, "executor_slots", 1,
        "Under dynamic allocation or with `machine_cores`, one of Spark's executors has this many "
        "of the `num_executors` slots.");
  row(env.dynamic_allocation,
      {.name = "dynamic_allocation",
       .help = "If true, under Spark's rules executors [come and go](sizing.md#dynamic-allocation) "
               "with the load, up to `num_executors` slots."});
  slots(env.min_slots, "min_slots", 0, "Dynamic allocation keeps executors for this many slots.");
  slots(env.initial_slots, "initial_slots", 0,
        "An episode starts with executors for this many slots, or for `min_slots`.");
  row(env.allocation_ratio, {.name = "allocation_ratio",
                             .low = 1e-6,
                             .high = 1,
                             .help = "Dynamic allocation wants this many slots for each task."});
  time(env.backlog_timeout, "backlog_timeout",
       "Executors are requested once tasks have waited for this many ms.");
  time(env.sustained_backlog_timeout, "sustained_backlog_timeout",
       "Further requests follow after this many ms each. With null, it is `backlog_timeout`.");
  time(env.idle_timeout, "idle_timeout", "An executor is stopped after this many idle ms.");
  time(env.shuffle_timeout, "shuffle_timeout",
       "An executor with shuffle output stays while its query runs, and until it has been idle for "
       "this many ms. With null, a shuffle service keeps the output instead.");
  time(env.startup_delay, "startup_delay",
       "A requested executor arrives after this many ms. Dynamic allocation needs it.");
  time(env.removal_delay, "removal_delay", "A stopped executor is paid for this many more ms.");
  row(env.slot_weight,
      {.name = "slot_weight",
       .high = limits::kSignalWeight,
       .help = "Under dynamic allocation, a ms of a slot, busy or not, adds this much to the "
               "objective."});
  row(env.machine_cores,
      {.name = "machine_cores",
       .low = 0.1,
       .high = limits::kExecutors,
       .help = "Under Spark's rules, the tasks of a machine [share this many cores]"
               "(sizing.md#tasks-that-compute). With null, tasks keep their durations."});
  slots(env.machines, "machines", 1,
        "With `machine_cores`, the executors are spread over this many machines.");
}

// Calls row(field, Setting) for each setting.
template <class Row>
void for_each_setting(EnvConfig& env, const Row& row) {
  for_each_scenario_setting(env, row);
  for_each_problem_setting(env, row);
  for_each_class_setting(env, row);
  for_each_signal_setting(env, row);
  for_each_executor_setting(env, row);
}

}  // namespace detail
}  // namespace dagpool
