// The packed observation: the one format that schedulers, kernels and the rollout store share.
//
//   Observation (32 B) | a PackedJob (8 B) for each active job | a PackedStage (8 B) for each of
//   their stages
//
// It has no edges: a job names a place in its template, whose shape is in a DagTable. Its stages
// start at the first unfinished one. Later ones that are finished keep their place, marked, so that
// the template's links apply without any renumbering.
#pragma once

#include <cstddef>

#include "host/workload/dag_table.hpp"

namespace dagpool {

struct PackedJob {
  int32_t first_stage;  // its number in the workload
  int32_t supply;

  // The shape of its stages, from the first unfinished one on.
  [[nodiscard]] DAGPOOL_SHARED DagShape dag(DagView dags) const { return dags.tails[first_stage]; }
};

// What a packed observation leaves out about an active job.
struct JobFacts {
  int32_t id;
  Time arrival;
};

struct PackedStage {
  static constexpr uint32_t kFinished = 1U << 31;
  static constexpr uint32_t kRunnable = 1U << 30;
  static constexpr uint32_t kSchedulable = 1U << 29;

  uint32_t bits;  // the flags above, and `remaining` below them
  float latest;

  [[nodiscard]] DAGPOOL_SHARED bool finished() const { return (bits & kFinished) != 0; }
  [[nodiscard]] DAGPOOL_SHARED bool runnable() const { return (bits & kRunnable) != 0; }
  [[nodiscard]] DAGPOOL_SHARED bool schedulable() const { return (bits & kSchedulable) != 0; }
  [[nodiscard]] DAGPOOL_SHARED int32_t remaining() const {
    return static_cast<int32_t>(bits & (kSchedulable - 1));
  }
  DAGPOOL_SHARED void launch(Duration duration) {
    --bits;
    latest = static_cast<float>(duration);
  }
};

struct alignas(8) Observation {
  int32_t num_jobs;
  int32_t num_stages;  // finished ones included
  int32_t num_schedulable;
  int32_t committable;
  int32_t source_job;  // num_jobs if there is none

  // The scheduler writes these, which makes a stored observation a whole training sample.
  Action action;
  float log_prob;

  DAGPOOL_SHARED static size_t bytes_for(int32_t num_jobs, int32_t num_stages) {
    return sizeof(Observation) + num_jobs * sizeof(PackedJob) + num_stages * sizeof(PackedStage);
  }
  [[nodiscard]] DAGPOOL_SHARED size_t bytes() const { return bytes_for(num_jobs, num_stages); }

  DAGPOOL_SHARED PackedJob* jobs() { return reinterpret_cast<PackedJob*>(this + 1); }
  [[nodiscard]] DAGPOOL_SHARED const PackedJob* jobs() const {
    return reinterpret_cast<const PackedJob*>(this + 1);
  }
  DAGPOOL_SHARED PackedStage* stages() { return reinterpret_cast<PackedStage*>(jobs() + num_jobs); }
  [[nodiscard]] DAGPOOL_SHARED const PackedStage* stages() const {
    return reinterpret_cast<const PackedStage*>(jobs() + num_jobs);
  }

  // Whether a policy that never declines has only one action: the first stage, and one executor.
  [[nodiscard]] DAGPOOL_SHARED bool forced() const {
    return num_schedulable == 1 && committable == 1;
  }

  // The most executors that the policy may give to `job`.
  [[nodiscard]] DAGPOOL_SHARED int32_t cap(int32_t job, int32_t num_executors) const {
    if (job == source_job) return committable;
    return lesser(greater(num_executors - jobs()[job].supply, 0), committable);
  }
};

static_assert(sizeof(Observation) == 32 && sizeof(PackedJob) == 8 && sizeof(PackedStage) == 8);
static_assert(limits::kTasksInStage < PackedStage::kSchedulable);

}  // namespace dagpool
