// The network's input features, for the kernels and for the observations that Python gets.
#pragma once

#include <cstring>

#include "host/observation/packed.hpp"

namespace dagpool {

inline constexpr int kNodeFeatures = 5;
inline constexpr int kJobFeatures = 3;  // the first of a node's, which all rows of a job share
inline constexpr int kExtendedFeatures = 16;

// The sizes of a typical stage, which features are measured against. These are Decima's, for TPC-H.
struct FeatureScales {
  double tasks = 200;
  double work = 100'000;  // ms
};

// What the features multiply counts and ms by.
struct FeatureFactors {
  float tasks;
  float work;
  // The extended features' units are a task, a second of work and 100 ms at the default scales.
  float task_units;
  float work_units;
  float duration_units;
};

DAGPOOL_SHARED constexpr FeatureFactors factors_of(FeatureScales scales) {
  const double task_units = FeatureScales().tasks / scales.tasks;
  const double work_units = FeatureScales().work / scales.work / 1000;
  return {static_cast<float>(1 / scales.tasks), static_cast<float>(1 / scales.work),
          static_cast<float>(task_units), static_cast<float>(work_units),
          static_cast<float>(10 * work_units / task_units)};
}

class JobFeatures {
 public:
  DAGPOOL_SHARED JobFeatures(const Observation& observation, int32_t job)
      : cap_(share(observation.cap(job), observation.num_executors)),
        is_source_(job == observation.source_job ? 1.0F : -1.0F),
        supply_(share(observation.jobs()[job].supply, observation.num_executors)) {}

  DAGPOOL_SHARED void write_job(float* x) const {
    x[0] = cap_;
    x[1] = is_source_;
    x[2] = supply_;
  }

  // The kNodeFeatures values of one of the job's stages.
  DAGPOOL_SHARED void write_row(PackedStage stage, const FeatureFactors& factors, float* x) const {
    const auto remaining = static_cast<float>(stage.remaining());
    write_job(x);
    x[3] = remaining * factors.tasks;
    x[4] = remaining * stage.latest * factors.work;
  }

 private:
  DAGPOOL_SHARED static float share(int32_t executors, int32_t of) {
    return static_cast<float>(executors) / static_cast<float>(of);
  }

  float cap_;
  float is_source_;
  float supply_;
};

// log2(x) at the powers of two and straight in between, which a float's bits give for nothing.
DAGPOOL_SHARED float rough_log2(float x) {
  int32_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  return static_cast<float>(bits - 0x3F800000) * 0x1p-23F;
}

DAGPOOL_SHARED float rough_log(float x) {
  return rough_log2(1 + x);
}

// The ms of one job's unlaunched tasks, before its estimate_factor.
DAGPOOL_SHARED double unlaunched_work(const PackedStage* stages, DagShape dag,
                                      const WorkView& work) {
  double left = 0;
  for (int32_t at = 0; at < dag.num_stages; ++at) {
    left += stages[at].remaining() * work.initial_estimates[dag.first_stage + at];
  }
  return left;
}

// Ms of unlaunched tasks in one observation, by their initial estimates.
struct Backlog {
  float total;
  float least;  // in a job that has a schedulable stage
};

// Logarithms keep these within a few units of 0 from an idle cluster to an overloaded one.
// docs/training.md lists them.
class ExtendedFeatures {
 public:
  DAGPOOL_SHARED ExtendedFeatures(const Observation& observation, int32_t job, float work_left,
                                  float total_work, Backlog backlog, const FeatureFactors& factors)
      : factors_(factors) {
    const auto executors = static_cast<float>(observation.num_executors);
    JobFeatures(observation, job).write_job(&job_[0]);
    job_[3] = rough_log(static_cast<float>(observation.jobs()[job].supply)) * (1.0F / 3) - 1;
    job_[4] = of_work(work_left);
    job_[5] = of_work(work_left) - of_work(backlog.least);
    job_[6] = of_work(total_work);
    job_[7] = rough_log(static_cast<float>(observation.num_jobs)) / 2 - 1;
    job_[8] = of_work(backlog.total / executors) + 1;
    job_[9] = rough_log(executors) / 2 - 2.5F;
  }

  // The kExtendedFeatures values of one of the job's stages.
  DAGPOOL_SHARED void write_row(PackedStage stage, float estimate, float path, float* x) const {
    const auto remaining = static_cast<float>(stage.remaining());
    for (int at = 0; at < kOfJob; ++at) x[at] = job_[at];
    x[10] = rough_log(remaining * factors_.task_units) / 4 - 1;
    x[11] = of_work(remaining * estimate) + 1;
    x[12] = rough_log(stage.latest * factors_.duration_units) / 2 - 1.5F;
    x[13] = of_work(path);
    x[14] = stage.runnable() ? 1 : 0;
    x[15] = stage.schedulable() ? 1 : 0;
  }

  // The architecture `objectives` puts these in place of three that the others nearly imply.
  DAGPOOL_SHARED void write_terms(const JobFacts& facts, Time now, float* x) const {
    const auto of_time = [&](Time ms) {
      return rough_log(static_cast<float>(ms) * factors_.duration_units * 0.1F) / 4;
    };
    const Time slack = facts.deadline - now;
    x[2] = rough_log(static_cast<float>(16 * facts.importance)) / 2 - 2;
    x[10] = lesser(slack < 0 ? -of_time(-slack) : of_time(slack), 3.0F);
    x[15] = of_time(now - facts.arrival) - 1;
  }

 private:
  static constexpr int kOfJob = 10;

  [[nodiscard]] DAGPOOL_SHARED float of_work(float ms) const {
    return rough_log(ms * factors_.work_units) / 4 - 2;
  }

  FeatureFactors factors_;
  float job_[kOfJob];  // NOLINT(*-avoid-c-arrays): CUDA kernels cannot call std::array's members.
};

}  // namespace dagpool
