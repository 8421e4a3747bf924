// The table of features, and the sets of them that each architecture reads. The networks' widths,
// the columns of the array `x` and the lists in docs/features.md all follow from it.
//
// A stored model depends on its set, so a set never changes once it has been released.
//
// A new feature is a row here and a place in a FeatureSet, and a new block a row of kBlocks. Both
// are written a second time on purpose, plainly, for the tests to check the kernels against: in
// trainers/reference_features.cpp and trainers/torch_policy.cpp.
#pragma once

#include <vector>

#include "host/observation/feature_inputs.hpp"

namespace dagpool {

enum class Level : uint8_t { kCluster, kJob, kStage, kPair, kCount };

struct FeatureRow {
  const char* name;
  Level level;
  const char* formula;
};

// Makes the name a type, which a FeatureSet can list.
#define DAGPOOL_FEATURE(name, level, ...)                            \
  struct name {                                                      \
    static constexpr Level kLevel = Level::level;                    \
    static constexpr FeatureRow kRow{#name, kLevel, #__VA_ARGS__};   \
  };                                                                 \
  [[nodiscard]] DAGPOOL_SHARED float value(name /*feature*/) const { \
    return __VA_ARGS__;                                              \
  }

template <class... Listed>
struct FeatureSet {
  static constexpr int kWidth = sizeof...(Listed);

  template <class... More>
  using With = FeatureSet<Listed..., More...>;

  static std::vector<FeatureRow> rows() { return {Listed::kRow...}; }

  // Calls store(column, value) for the features from level kFrom up to kTo.
  template <Level kFrom, Level kTo, class Inputs, class Store>
  DAGPOOL_SHARED static void for_each(const Inputs& inputs, const Store& store) {
    int at = 0;
    ((Listed::kLevel >= kFrom && Listed::kLevel <= kTo ? store(at, inputs.value(Listed())) : void(),
      ++at),
     ...);
  }

  // Writes the features from level kFrom up to kTo. The others come from `known`, if it is given.
  template <Level kFrom, Level kTo, class Inputs>
  DAGPOOL_SHARED static void write(const Inputs& inputs, float* x, const float* known = nullptr) {
    int at = 0;
    ((x[at] = Listed::kLevel >= kFrom && Listed::kLevel <= kTo ? inputs.value(Listed())
              : known == nullptr                               ? 0
                                                               : known[at],
      ++at),
     ...);
  }
};

// NOLINTBEGIN(readability-identifier-naming,*-narrowing-conversions): these are the manual's words.
struct Features : FeatureInputs {
  using FeatureInputs::FeatureInputs;

  // clang-format off
  DAGPOOL_FEATURE(executors,        kCluster, L(cluster.executors) / 2 - 2.5F)
  DAGPOOL_FEATURE(committable,      kCluster, L(cluster.committable) / 2 - 1.5F)
  DAGPOOL_FEATURE(jobs,             kCluster, L(cluster.jobs) / 2 - 1)
  DAGPOOL_FEATURE(candidates,       kCluster, L(cluster.candidates) / 2 - 1)
  DAGPOOL_FEATURE(backlog,          kCluster, W(cluster.work / cluster.executors) + 1)
  DAGPOOL_FEATURE(backlog_ratio,    kCluster, R(cluster.work, cluster.least_work) - 1)

  DAGPOOL_FEATURE(cap_share,        kJob,     job.cap / cluster.executors)
  DAGPOOL_FEATURE(source,           kJob,     job.is_source ? 1 : -1)
  DAGPOOL_FEATURE(kind,             kJob,     job.is_source ? 1 : job.is_unknown ? -1 : 0)
  DAGPOOL_FEATURE(supply_share,     kJob,     job.supply / cluster.executors)
  DAGPOOL_FEATURE(supply,           kJob,     L(job.supply) * (1.0F / 3) - 1)
  DAGPOOL_FEATURE(running_share,    kJob,     2 * job.running / cluster.executors)
  DAGPOOL_FEATURE(job_work,         kJob,     W(job.work))
  DAGPOOL_FEATURE(excess_work,      kJob,     W(job.work) - W(cluster.least_work))
  DAGPOOL_FEATURE(work_ratio,       kJob,     R(job.work, cluster.least_work))
  DAGPOOL_FEATURE(total_work,       kJob,     W(job.total_work))
  DAGPOOL_FEATURE(total_ratio,      kJob,     R(job.total_work, job.work))
  DAGPOOL_FEATURE(job_path,         kJob,     W(job.path))
  DAGPOOL_FEATURE(breadth,          kJob,     R(job.work / cluster.executors, job.path) + 0.5F)
  DAGPOOL_FEATURE(job_stages,       kJob,     L(job.stages) / 2 - 1)
  DAGPOOL_FEATURE(job_candidates,   kJob,     L(job.candidates) - 1.5F)
  DAGPOOL_FEATURE(importance,       kJob,     L(16 * job.importance) / 2 - 2)
  DAGPOOL_FEATURE(slack,            kJob,     job.slack < 0 ? -T(-job.slack) : lesser(T(job.slack), 3.0F))
  DAGPOOL_FEATURE(age,              kJob,     T(job.age) - 1)
  DAGPOOL_FEATURE(age_ratio,        kJob,     L(lesser(job.age / unit(), 0x1p20F)) / 4 - 1)

  DAGPOOL_FEATURE(scaled_tasks,     kStage,   stage.remaining * per_tasks_scale)
  DAGPOOL_FEATURE(scaled_work,      kStage,   stage.remaining * stage.latest * per_work_scale)
  DAGPOOL_FEATURE(tasks,            kStage,   L(stage.remaining * per_task) / 4 - 1)
  DAGPOOL_FEATURE(waves,            kStage,   R(greater(stage.remaining, 0.5F), cluster.executors))
  DAGPOOL_FEATURE(stage_work,       kStage,   W(stage.work) + 1)
  DAGPOOL_FEATURE(work_share,       kStage,   R(stage.work, job.work) + 0.5F)
  DAGPOOL_FEATURE(latest,           kStage,   L(stage.latest * per_100_ms) / 2 - 1.5F)
  DAGPOOL_FEATURE(task,             kStage,   L(stage.task * per_100_ms) / 2 - 1.5F)
  DAGPOOL_FEATURE(task_ratio,       kStage,   R(stage.task, unit()))
  DAGPOOL_FEATURE(path,             kStage,   W(stage.path))
  DAGPOOL_FEATURE(path_share,       kStage,   2 * stage.path / job.path - 1)
  DAGPOOL_FEATURE(height,           kStage,   L(stage.height) / 2 - 0.5F)
  DAGPOOL_FEATURE(runnable,         kStage,   stage.runnable ? 1 : 0)
  DAGPOOL_FEATURE(schedulable,      kStage,   stage.schedulable ? 1 : 0)
  DAGPOOL_FEATURE(progress,         kStage,   stage.ended > 0 ? 1 + stage.ended / (stage.ended + stage.remaining + 1) : stage.running > 0 ? 0 : -1)
  DAGPOOL_FEATURE(activity,         kStage,   stage.schedulable ? 0.5F + L(stage.running) / 3 : -0.5F)

  DAGPOOL_FEATURE(class_cap,        kPair,    L(pair->cap) / 2 - 1.5F)
  DAGPOOL_FEATURE(class_memory,     kPair,    2 * pair->class_memory - 1)
  DAGPOOL_FEATURE(spare_memory,     kPair,    4 * (pair->class_memory - pair->memory) - 1)
  DAGPOOL_FEATURE(fit_share,        kPair,    2 * pair->executors / cluster.executors - 1)
  DAGPOOL_FEATURE(slowness,         kPair,    2 * R(pair->task + 1, pair->fastest + 1))
  DAGPOOL_FEATURE(job_fit,          kPair,    2 * pair->job_fit / (job.work + 1) - 1)
  DAGPOOL_FEATURE(job_span,         kPair,    4 * R(pair->job_span * cluster.executors + 1, job.work + 1) - 1)
  DAGPOOL_FEATURE(class_pressure,   kPair,    2 * (pair->class_work + 1) / (pair->most_work + 1) - 1)
  DAGPOOL_FEATURE(own_task,         kPair,    U(pair->task) - 1)
  DAGPOOL_FEATURE(wait,             kPair,    2 * U(pair->wait))
  DAGPOOL_FEATURE(waits,            kPair,    pair->wait > 0 ? 1 : 0)
  DAGPOOL_FEATURE(wait_share,       kPair,    2 * pair->wait / (pair->rival_end + pair->wait + 1e-3F))
  DAGPOOL_FEATURE(lost_time,        kPair,    2 * U(pair->task - pair->fastest))
  DAGPOOL_FEATURE(later_end,        kPair,    2 * U(pair->wait + pair->task - pair->soonest))
  DAGPOOL_FEATURE(choices,          kPair,    lg(pair->executors) / 2)
  DAGPOOL_FEATURE(path_to_bound,    kPair,    B(stage.path))
  DAGPOOL_FEATURE(path_slack,       kPair,    U(pair->most_path - stage.path) - 1)
  DAGPOOL_FEATURE(class_to_bound,   kPair,    B(pair->class_work))
  DAGPOOL_FEATURE(class_slack,      kPair,    U(pair->most_work - pair->class_work) - 1)
  DAGPOOL_FEATURE(class_queue,      kPair,    U(pair->class_queue) - 1)
  DAGPOOL_FEATURE(rivals,           kPair,    L(pair->rivals) - 1.5F)
  DAGPOOL_FEATURE(rival_path,       kPair,    U(pair->rival_path - stage.path))
  DAGPOOL_FEATURE(rival_end,        kPair,    U(pair->wait + pair->task - pair->rival_end))
  DAGPOOL_FEATURE(next_task,        kPair,    U(pair->next.task) - 1)
  DAGPOOL_FEATURE(next_backlog,     kPair,    U(pair->next.backlog - pair->wait - pair->task))
  DAGPOOL_FEATURE(next_slack,       kPair,    U(pair->most_work - pair->next.class_work) - 1)
  DAGPOOL_FEATURE(later_task,       kPair,    U(pair->later.task) - 1)
  DAGPOOL_FEATURE(later_backlog,    kPair,    U(pair->later.backlog - pair->task - pair->next.task))
  DAGPOOL_FEATURE(later_slack,      kPair,    U(pair->most_work - pair->later.class_work) - 1)
  DAGPOOL_FEATURE(class_inbound,    kPair,    U(pair->class_inbound) - 1)
  DAGPOOL_FEATURE(inbound_path,     kPair,    U(pair->inbound_path - stage.path))
  DAGPOOL_FEATURE(next_inbound,     kPair,    U(pair->next.backlog + pair->next.inbound - pair->wait - pair->task))
  DAGPOOL_FEATURE(later_inbound,    kPair,    U(pair->later.backlog + pair->later.inbound - pair->task - pair->next.task))
  DAGPOOL_FEATURE(route_queues,     kPair,    U(pair->route.queues))
  DAGPOOL_FEATURE(route_load,       kPair,    U(pair->route.load) - 1)
  DAGPOOL_FEATURE(scarce_work,      kPair,    U(pair->route.scarce_work) - 1)
  DAGPOOL_FEATURE(scarce_soon,      kPair,    U(pair->route.scarce_soon))
  DAGPOOL_FEATURE(starved_soon,     kPair,    U(pair->route.starved_soon))
  DAGPOOL_FEATURE(scarce_tail,      kPair,    U(pair->route.scarce_tail) - 1)
  DAGPOOL_FEATURE(horizon,          kPair,    U(bound()) - 2)
  DAGPOOL_FEATURE(tightness,        kPair,    4 * R(pair->most_work + pair->unit, pair->most_path + pair->unit))
  DAGPOOL_FEATURE(crowding,         kPair,    2 * R(cluster.jobs, cluster.executors))

  DAGPOOL_FEATURE(signal_weight,    kCluster, L(32 * signal->weight) / 2 - 1.5F)
  DAGPOOL_FEATURE(signal_level,     kCluster, S(signal->value / signal->scale - 1))
  DAGPOOL_FEATURE(signal_price,     kCluster, 2 * S(signal->price(signal->value)) - 2)
  DAGPOOL_FEATURE(signal_rank,      kCluster, 2 * rank() - 1)
  DAGPOOL_FEATURE(rise_1,           kCluster, 4 * S(rise(1)))
  DAGPOOL_FEATURE(rise_3,           kCluster, 3 * S(rise(3)))
  DAGPOOL_FEATURE(rise_8,           kCluster, 2 * S(rise(8)))
  DAGPOOL_FEATURE(rise_24,          kCluster, 2 * S(rise(24)))
  DAGPOOL_FEATURE(dip_2,            kCluster, 3 * S(dip(2)))
  DAGPOOL_FEATURE(dip_5,            kCluster, 2 * S(dip(5)))
  DAGPOOL_FEATURE(dip_10,           kCluster, 2 * S(dip(10)))
  DAGPOOL_FEATURE(dip_24,           kCluster, 2 * S(dip(24)))
  DAGPOOL_FEATURE(hour,             kCluster, T(signal->hour) - 1.5F)
  DAGPOOL_FEATURE(hour_left,        kCluster, 2 * signal->hour_left / signal->hour - 1)
  DAGPOOL_FEATURE(wait_left,        kCluster, L(lesser(signal->wait_left / signal->hour, 48.0F)) / 3 - 1.5F)
  DAGPOOL_FEATURE(engaged,          kCluster, 4 * signal->engaged / cluster.executors - 1.5F)
  DAGPOOL_FEATURE(deferral_gain,    kJob,     S(gain() / 16))
  DAGPOOL_FEATURE(stake,            kJob,     S(signal->price(signal->value * job.work / signal->hour) / 64) - 0.5F)
  DAGPOOL_FEATURE(has_deadline,     kJob,     job.slack < 1e18F ? 1 : 0)
  DAGPOOL_FEATURE(hours_to_spare,   kJob,     job.slack < 1e18F ? S(job.slack / signal->hour / 16) : 0)
  DAGPOOL_FEATURE(class_draw,       kPair,    pair == nullptr ? 0 : 4 * R(pair->draw + 0.125F, 1.125F))
  DAGPOOL_FEATURE(is_wait,          kPair,    0)

  DAGPOOL_FEATURE(log_count,        kCount,   lg(count) - 2)
  DAGPOOL_FEATURE(log_count_square, kCount,   (lg(count) - 2) * (lg(count) - 2) / 2)
  DAGPOOL_FEATURE(cap_taken,        kCount,   count * (4 / job.cap))
  DAGPOOL_FEATURE(all_taken,        kCount,   count == job.cap ? 2 : 0)
  // clang-format on

  using Decima = FeatureSet<cap_share, source, supply_share, scaled_tasks, scaled_work>;
  using Extended =
      FeatureSet<cap_share, source, supply_share, supply, job_work, excess_work, total_work, jobs,
                 backlog, executors, tasks, stage_work, latest, path, runnable, schedulable>;
  using Objectives =
      FeatureSet<cap_share, source, importance, supply, job_work, excess_work, total_work, jobs,
                 backlog, executors, slack, stage_work, latest, path, runnable, age>;
  using Relative = FeatureSet<cap_share, kind, running_share, work_ratio, breadth, age_ratio,
                              total_ratio, jobs, backlog_ratio, executors, waves, work_share,
                              task_ratio, path_share, progress, activity>;
  using Flat =
      FeatureSet<executors, committable, jobs, candidates, backlog, cap_share, source, supply_share,
                 supply, job_work, excess_work, total_work, job_path, job_stages, job_candidates,
                 tasks, waves, stage_work, latest, task, path, path_share, height, runnable>;
  using Classes = Flat::With<class_cap, class_memory, spare_memory, fit_share, slowness, job_fit,
                             job_span, class_pressure>;
  using Dispatch =
      FeatureSet<own_task, wait, waits, wait_share, lost_time, later_end, choices, path_to_bound,
                 path_slack, class_to_bound, class_slack, class_queue, rivals, rival_path,
                 rival_end, next_task, next_backlog, next_slack, later_task, later_backlog,
                 later_slack, class_inbound, inbound_path, next_inbound, later_inbound,
                 route_queues, route_load, scarce_work, scarce_soon, starved_soon, scarce_tail,
                 horizon, tightness, crowding, class_cap, height, runnable, waves>;
  // A flat network that waits reads these too. Waiting is a candidate with the features of the
  // first one, but for the last, which is 1.
  using OfSignal = FeatureSet<signal_weight, signal_level, signal_price, signal_rank, rise_1,
                              rise_3, rise_8, rise_24, dip_2, dip_5, dip_10, dip_24, hour,
                              hour_left, wait_left, engaged, deferral_gain, stake, age, importance,
                              has_deadline, hours_to_spare, class_draw, is_wait>;
  // The flat networks score a count by a weighted sum of these.
  using FlatCounts = FeatureSet<log_count, log_count_square, cap_taken, all_taken>;
};
// NOLINTEND(readability-identifier-naming,*-narrowing-conversions)

#undef DAGPOOL_FEATURE

// Decima's count head sees this many of its features, which are those of the job.
inline constexpr int kDecimaJobFeatures = 3;

// Writes the rows of one job. What they share is computed once.
template <class Set>
class RowWriter {
 public:
  DAGPOOL_SHARED explicit RowWriter(const Features& of_job) : inputs_(of_job) {
    Set::template write<Level::kCluster, Level::kJob>(inputs_, &shared_[0]);
  }

  DAGPOOL_SHARED void write(const Features::Stage& stage, float* x,
                            const PairMeasures* pair = nullptr) {
    inputs_.stage = stage;
    inputs_.pair = pair;
    Set::template write<Level::kStage, Level::kPair>(inputs_, x, &shared_[0]);
  }

 private:
  Features inputs_;
  float shared_[Set::kWidth];  // NOLINT(*-avoid-c-arrays): CUDA kernels cannot use std::array.
};

}  // namespace dagpool
