// The features of the architecture `relative`.
#pragma once

#include "host/observation/features.hpp"

namespace dagpool {

// These are counts and ratios alone, so they are the same whatever the unit of time. Work goes by
// each stage's `latest`, which is what a driver has measured. docs/training.md lists them.
class RelativeFeatures {
 public:
  // What one job has left, in ms.
  struct Left {
    float work;
    float path;  // the least time to its end, with the cluster to itself
    float total_work;
    int32_t running;  // tasks
  };

  DAGPOOL_SHARED static float task_of(PackedStage stage) { return greater(stage.latest, kInstant); }
  // A stage that is only running counts as half a task.
  DAGPOOL_SHARED static float work_of(PackedStage stage) {
    return greater(static_cast<float>(stage.remaining()), 0.5F) * task_of(stage);
  }
  DAGPOOL_SHARED static float span_of(PackedStage stage, int32_t num_executors) {
    const float task = lesser(task_of(stage), work_of(stage));
    return task + (work_of(stage) - task) / static_cast<float>(num_executors);
  }

  // The count head's input for i + 1 executors out of `cap`. Unlike i / E, it sets both "one" and
  // "all" well apart from their neighbours, in a cluster of any size.
  DAGPOOL_SHARED static float of_count(int32_t i, int32_t cap) {
    return ratio(static_cast<float>(i + 1), static_cast<float>(cap - i));
  }

  DAGPOOL_SHARED RelativeFeatures(const Observation& observation, int32_t job, bool is_unknown,
                                  Left left, Backlog backlog)
      : left_(left),
        executors_(static_cast<float>(observation.num_executors)),
        unit_(backlog.least / executors_) {
    const auto age =
        static_cast<float>(observation.moment().now - observation.facts()[job].arrival);
    job_[0] = static_cast<float>(observation.cap(job)) / executors_;
    job_[1] = job == observation.source_job ? 1.0F : is_unknown ? -1.0F : 0.0F;
    job_[2] = 2 * static_cast<float>(left.running) / executors_;
    job_[3] = ratio(left.work, backlog.least);
    job_[4] = ratio(left.work / executors_, left.path) + 0.5F;
    job_[5] = rough_log(lesser(age / unit_, kWidest)) / 4 - 1;
    job_[6] = ratio(left.total_work, left.work);
    job_[7] = rough_log(static_cast<float>(observation.num_jobs)) / 2 - 1;
    job_[8] = ratio(backlog.total, backlog.least) - 1;
    job_[9] = rough_log(executors_) / 2 - 2.5F;
  }

  // The kExtendedFeatures values of one of the job's stages.
  DAGPOOL_SHARED void write_row(PackedStage stage, StageFacts facts, float path, float* x) const {
    for (int at = 0; at < kOfJob; ++at) x[at] = job_[at];
    x[10] = ratio(work_of(stage) / task_of(stage), executors_);
    x[11] = ratio(work_of(stage), left_.work) + 0.5F;
    x[12] = ratio(task_of(stage), unit_);
    x[13] = 2 * path / left_.path - 1;
    const float progress =
        static_cast<float>(facts.ended) / static_cast<float>(facts.ended + stage.remaining() + 1);
    x[14] = facts.ended > 0 ? 1 + progress : facts.running > 0 ? 0.0F : -1.0F;
    x[15] = stage.schedulable() ? 0.5F + rough_log(static_cast<float>(facts.running)) / 3 : -0.5F;
  }

 private:
  static constexpr int kOfJob = 10;
  static constexpr float kInstant = 0.01F;  // stands for a duration of 0
  static constexpr float kWidest = 0x1p20F;

  // A quarter of the rough log2 of a / b.
  DAGPOOL_SHARED static float ratio(float a, float b) {
    return rough_log2(lesser(greater(a / b, 1 / kWidest), kWidest)) / 4;
  }

  Left left_;
  float executors_;
  float unit_;         // of time: what the least job's work takes on all executors
  float job_[kOfJob];  // NOLINT(*-avoid-c-arrays): CUDA kernels cannot call std::array's members.
};

}  // namespace dagpool
