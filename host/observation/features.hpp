// The table of features, and the sets of them that each architecture reads. The networks' widths,
// the columns of the array `x` and the lists in docs/features.md all follow from it.
//
// A stored model depends on its set, so a set never changes once it has been released.
#pragma once

#include <vector>

#include "host/observation/feature_inputs.hpp"

namespace dagpool {

enum class Level : uint8_t { kCluster, kJob, kStage, kCount };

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

  static std::vector<FeatureRow> rows() { return {Listed::kRow...}; }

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
  // The flat network scores a count by a weighted sum of these.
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

  DAGPOOL_SHARED void write(const Features::Stage& stage, float* x) {
    inputs_.stage = stage;
    Set::template write<Level::kStage, Level::kStage>(inputs_, x, &shared_[0]);
  }

 private:
  Features inputs_;
  float shared_[Set::kWidth];  // NOLINT(*-avoid-c-arrays): CUDA kernels cannot use std::array.
};

}  // namespace dagpool
