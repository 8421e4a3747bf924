// The plain values that the engine and its users exchange, and the limits on them.
#pragma once

#include <cstdint>
#include <limits>

namespace dagpool {

using Time = int64_t;        // ms since the episode began
using Duration = int32_t;    // ms
using TemplateId = int32_t;  // a job template's position in the workload

inline constexpr int32_t kNone = -1;
inline constexpr Time kNever = std::numeric_limits<Time>::max();

// docs/simulator.md lists these for users.
namespace limits {
inline constexpr int kExecutors = 1 << 15;
inline constexpr int kClasses = 250;
inline constexpr int kSlotsSharingCores = 1024;  // on one machine
inline constexpr int kStagesInJob = 1 << 16;
inline constexpr int kTasksInStage = 100'000'000;
inline constexpr int kJobsInEpisode = 1'000'000'000;
inline constexpr int kLadderLevels = 256;
inline constexpr Duration kDuration = 1'000'000'000;  // a task or a delay: 11.5 days
inline constexpr Time kTime = 1'000'000'000'000'000;  // an arrival or a limit: exact as a double
inline constexpr int kStagesInObservation = 1 << 26;
inline constexpr Time kSignalHours = 1'000'000;  // 114 years
inline constexpr double kSignalValue = 1e12;
inline constexpr double kSignalWeight = 1e9;
inline constexpr int kEnvironments = 1 << 20;
inline constexpr int kThreads = 1024;
}  // namespace limits

inline constexpr int32_t kDecline = -1;
// With a signal, this stage_idx keeps up to num_exec of the committable executors waiting.
inline constexpr int32_t kWait = -7;

// Under Spark's rules, an action's stage_idx may instead name the order in which the stages that
// were not picked get slots. Declining means kFair.
enum class Order : int8_t {
  kFifo = -2,
  kFair = -3,
  kFairPools = -4,
  kLeastServed = -5,
  kLeastLeft = -6
};

// A scheduler's decision: so many of the free executors go to that stage.
struct Action {
  int32_t stage_idx;  // into the schedulable stages, or kDecline, or an Order
  int32_t num_exec;   // from 1
  // Into EnvConfig::classes. With kNone, it is the fastest on offer, and then the smallest.
  int32_t class_idx = kNone;
};

// A job of an episode.
struct JobRecord {
  Time arrival;
  Time completion;  // kNever while it is active
  int64_t dag;      // its template
  double importance;
  Time deadline;      // kNever if it has none
  double ideal;       // the least ms that it could take, alone in the cluster
  int64_t place = 0;  // among the recorded or given arrivals, or else its own number
  // Under Spark's rules, once it has ended: the ms in which it had no submitted stage, and those in
  // which its tasks waited for the slots of other jobs.
  double driver_time = 0;
  double waiting_time = 0;
};

// What an episode adds up to, or a stretch of several.
struct Totals {
  int64_t decisions = 0;
  int64_t observation_bytes = 0;  // in their packed form
  Time elapsed = 0;
  double reward = 0;
  double job_time = 0;   // ms that jobs spent in the system
  double busy_time = 0;  // ms that executors spent on tasks
  int64_t jobs_arrived = 0;
  int64_t jobs_completed = 0;
  int64_t stalls = 0;       // episodes that ended because the scheduler left all executors idle
  int64_t truncations = 0;  // episodes that the time limit ended
  double cost = 0;          // by the objective: minus the sum of the undiscounted rewards
  int64_t num_executors = 0;

  // The three times and the cost again, as comparisons of schedulers must count them. They stop at
  // the time limit itself, which the last step may have passed. After a stall they go on for as
  // long as one executor would need for the work that is left, so that stalling never pays.
  Time counted_elapsed = 0;
  double counted_job_time = 0;
  double counted_busy_time = 0;
  double counted_cost = 0;

  // The signal's value times the hours of the busy executors, times their kW or their price. The
  // counted one stops at the time limit too, and adds the deposit for the work that is left.
  double signal_cost = 0;
  double counted_signal_cost = 0;

  // Under dynamic allocation, the ms of the slots that were there, busy or not.
  double counted_slot_time = 0;

  // In seconds, as `dagpool eval` reports it.
  [[nodiscard]] double mean_job_duration() const {
    return counted_job_time / static_cast<double>(jobs_arrived) / 1000;
  }

  void add(const Totals& other, int32_t times = 1) {
    decisions += times * other.decisions;
    observation_bytes += times * other.observation_bytes;
    elapsed += times * other.elapsed;
    reward += times * other.reward;
    job_time += times * other.job_time;
    busy_time += times * other.busy_time;
    jobs_arrived += times * other.jobs_arrived;
    jobs_completed += times * other.jobs_completed;
    stalls += times * other.stalls;
    truncations += times * other.truncations;
    cost += times * other.cost;
    num_executors += times * other.num_executors;
    counted_cost += times * other.counted_cost;
    counted_elapsed += times * other.counted_elapsed;
    counted_job_time += times * other.counted_job_time;
    counted_busy_time += times * other.counted_busy_time;
    signal_cost += times * other.signal_cost;
    counted_signal_cost += times * other.counted_signal_cost;
    counted_slot_time += times * other.counted_slot_time;
  }
  bool operator==(const Totals&) const = default;
};

}  // namespace dagpool
