// What the formulas of features.hpp are made of: a few measures of the cluster, a job, a stage, a
// pair and a count, and the functions that keep those within a few units of 0. Work and times are
// in ms.
#pragma once

#include <cstring>

#include "host/observation/packed.hpp"

namespace dagpool {

// The sizes of a typical stage, which features are measured against. These are Decima's, for TPC-H.
struct FeatureScales {
  double tasks = 200;
  double work = 100'000;  // ms
};

// What the features multiply counts and ms by.
struct FeatureFactors {
  float per_tasks_scale;
  float per_work_scale;
  // These units are a task, a second of work and 100 ms at the default scales.
  float per_task;
  float per_second;
  float per_100_ms;
};

DAGPOOL_SHARED constexpr FeatureFactors factors_of(FeatureScales scales) {
  const double per_task = FeatureScales().tasks / scales.tasks;
  const double per_second = FeatureScales().work / scales.work / 1000;
  return {static_cast<float>(1 / scales.tasks), static_cast<float>(1 / scales.work),
          static_cast<float>(per_task), static_cast<float>(per_second),
          static_cast<float>(10 * per_second / per_task)};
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

// The work in one observation.
struct Backlog {
  float total;
  float least;  // in a job that has a schedulable stage
};

// The constructors fill in what an observation says directly. Whoever writes a set of features adds
// what takes a pass over the stages, if that set reads it.
struct FeatureInputs : FeatureFactors {
  struct Cluster {
    float executors;
    float committable;
    float jobs;
    float candidates;  // schedulable stages
    float work;
    float least_work;
  };

  struct Job {
    float cap;
    float supply;
    bool is_source;
    bool is_unknown;  // only its submitted stages are known
    float work;
    float total_work;  // when it arrived
    float path;        // the heaviest of its stages'
    float stages;      // unfinished
    float candidates;
    float running;  // tasks
    // These need an observation with facts.
    float importance;
    float age;
    float slack;  // to its deadline
  };

  struct Stage {
    DAGPOOL_SHARED static Stage of(PackedStage stage, float task = 0, float path = 0) {
      const auto remaining = static_cast<float>(stage.remaining());
      return {remaining,        stage.latest, stage.runnable(), stage.schedulable(), task,
              remaining * task, path};
    }

    float remaining;
    float latest;
    bool runnable;
    bool schedulable;
    float task;  // how long one is expected to take
    float work;
    float path;  // the most work on a path from it to the job's end
    float height = 0;
    float running = 0;  // tasks
    float ended = 0;
  };

  DAGPOOL_SHARED FeatureInputs(const Observation& observation, int32_t position,
                               const FeatureFactors& factors, Backlog backlog = {})
      : FeatureFactors(factors),
        cluster{static_cast<float>(observation.num_executors),
                static_cast<float>(observation.committable),
                static_cast<float>(observation.num_jobs),
                static_cast<float>(observation.num_schedulable),
                backlog.total,
                backlog.least} {
    job.cap = static_cast<float>(observation.cap(position));
    job.supply = static_cast<float>(observation.jobs()[position].supply);
    job.is_source = position == observation.source_job;
    if (!observation.has_facts()) return;
    const JobFacts& facts = observation.facts()[position];
    job.importance = static_cast<float>(facts.importance);
    job.age = static_cast<float>(observation.cluster_facts().now - facts.arrival);
    job.slack = static_cast<float>(facts.deadline - observation.cluster_facts().now);
  }

  // NOLINTBEGIN(readability-identifier-naming): the letters of the manual's formulas.

  // log2(x) at the powers of two and straight in between, which a float's bits give for nothing.
  DAGPOOL_SHARED static float lg(float x) {
    int32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return static_cast<float>(bits - 0x3F800000) * 0x1p-23F;
  }
  DAGPOOL_SHARED static float L(float count) { return lg(1 + count); }
  [[nodiscard]] DAGPOOL_SHARED float W(float work) const { return L(work * per_second) / 4 - 2; }
  [[nodiscard]] DAGPOOL_SHARED float T(float time) const { return L(time * per_100_ms * 0.1F) / 4; }
  DAGPOOL_SHARED static float R(float a, float b) {
    return lg(lesser(greater(a / b, 0x1p-20F), 0x1p20F)) / 4;
  }
  DAGPOOL_SHARED static float S(float x) { return x < 0 ? -L(-64 * x) / 4 : L(64 * x) / 4; }
  // These two need a pair. U has the sign of the time.
  [[nodiscard]] DAGPOOL_SHARED float U(float time) const {
    const float size = L(2 * greater(time, -time) / pair->unit) / 2;
    return time < 0 ? -size : size;
  }
  [[nodiscard]] DAGPOOL_SHARED float B(float time) const { return 2 * time / bound() - 1; }

  // NOLINTEND(readability-identifier-naming)

  // No schedule could end what is there in much less time.
  [[nodiscard]] DAGPOOL_SHARED float bound() const {
    return greater(pair->most_work, pair->most_path) + pair->unit;
  }

  // The rest need a signal. These two are how much dearer it is in the coming hours, on average,
  // and how much cheaper at best.
  [[nodiscard]] DAGPOOL_SHARED float rise(int hours) const {
    return signal->price(signal->mean(hours) - signal->value);
  }
  [[nodiscard]] DAGPOOL_SHARED float dip(int hours) const {
    return signal->price(signal->value - signal->range(hours).low);
  }
  // From 0 at the forecast's lowest value to 1 at its highest.
  [[nodiscard]] DAGPOOL_SHARED float rank() const {
    const SignalFacts::Range range = signal->range();
    return (signal->value - range.low) / greater(range.high - range.low, 1e-3F * signal->scale);
  }
  // The most that the job would gain by waiting for a later hour, less that wait, in hours.
  [[nodiscard]] DAGPOOL_SHARED float gain() const {
    const float stake = signal->price(job.work / signal->hour);
    float best = -kForecastHours;
    for (int at = 0; at < kForecastHours; ++at) {
      best = greater(best, stake * (signal->value - signal->forecast[at]) - static_cast<float>(at));
    }
    return best - signal->hour_left / signal->hour;
  }

  // A unit of time that follows the load: what the least job's work takes on all executors.
  [[nodiscard]] DAGPOOL_SHARED float unit() const { return cluster.least_work / cluster.executors; }

  Cluster cluster;
  Job job = {};
  Stage stage = {};
  const PairMeasures* pair = nullptr;
  const SignalFacts* signal = nullptr;
  float count = 0;  // executors to give to the stage
};

// The relative architecture measures work by each stage's `latest`, which is what a driver knows.
struct MeasuredStage {
  // A duration of 0 counts as an instant, and a stage that is only running as half a task.
  DAGPOOL_SHARED explicit MeasuredStage(PackedStage stage)
      : task(greater(stage.latest, 0.01F)),
        work(greater(static_cast<float>(stage.remaining()), 0.5F) * task) {}

  // The least time that it takes.
  [[nodiscard]] DAGPOOL_SHARED float span(int32_t num_executors) const {
    const float last = lesser(task, work);
    return last + (work - last) / static_cast<float>(num_executors);
  }

  float task;
  float work;
};

}  // namespace dagpool
