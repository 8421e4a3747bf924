// The packed observation: the one format that schedulers, kernels and the rollout store share.
//
//   Observation (40 B) | a PackedJob (8 B) for each active job | a PackedStage (8 B) for each of
//   their stages | if it has facts: a ClusterFacts (16 B), SignalFacts (232 B) if there is a
//   signal, JobFacts (32 B) for each job, and StageFacts (8 B) for each stage | if it has classes
//   and facts: ClassFacts for each class, and each stage's needs | if it has classes: its Pairs |
//   if a network has features of the user's own: their columns, as floats for each stage
//
// It has no edges: a job names a place in its template, whose shape is in a DagTable. Its stages
// start at the first unfinished one. Later ones that are finished keep their place, marked, so that
// the template's links apply without any renumbering.
#pragma once

#include <cstddef>

#include "host/observation/decision.hpp"
#include "host/observation/pair.hpp"
#include "host/observation/signal_facts.hpp"
#include "host/workload/dag_table.hpp"

namespace dagpool {

struct PackedJob {
  int32_t first_stage;  // its number in the workload
  int32_t supply;

  // The shape of its stages, from the first unfinished one on.
  [[nodiscard]] DAGPOOL_SHARED DagShape dag(DagView dags) const { return dags.tails[first_stage]; }
};

// What only some schedulers ask about an active job.
struct JobFacts {
  Time arrival = 0;
  Time deadline = kNever;
  double importance = 1;
  float estimate_factor = 1;  // schedulers must multiply the WorkView's values by this
  int32_t id = 0;
};

// What only some schedulers ask about a stage. A finished one has zeros.
struct StageFacts {
  int32_t running = 0;  // tasks
  int32_t ended = 0;
};

// What the facts of an observation begin with.
struct ClusterFacts {
  Time now = 0;
  double value = 0;  // a critic's, written with the decision
};

struct PackedStage {
  static constexpr uint32_t kFinished = 1U << 31;
  static constexpr uint32_t kRunnable = 1U << 30;
  static constexpr uint32_t kSchedulable = 1U << 29;
  // No later stage of the job is reached(). A job need not have this mark.
  static constexpr uint32_t kEndsReach = 1U << 28;

  uint32_t bits;  // the flags above, and `remaining` below them
  float latest;

  [[nodiscard]] DAGPOOL_SHARED bool finished() const { return (bits & kFinished) != 0; }
  [[nodiscard]] DAGPOOL_SHARED bool runnable() const { return (bits & kRunnable) != 0; }
  [[nodiscard]] DAGPOOL_SHARED bool schedulable() const { return (bits & kSchedulable) != 0; }
  // Any other stage waits for its parents, with all its tasks.
  [[nodiscard]] DAGPOOL_SHARED bool reached() const { return bits >= kSchedulable; }
  [[nodiscard]] DAGPOOL_SHARED bool ends_reach() const { return (bits & kEndsReach) != 0; }
  [[nodiscard]] DAGPOOL_SHARED int32_t remaining() const {
    return static_cast<int32_t>(bits & (kEndsReach - 1));
  }
  DAGPOOL_SHARED void launch(Duration duration) {
    --bits;
    latest = static_cast<float>(duration);
  }
};

// What an observation has besides its jobs and stages. Each includes those before it, and its value
// is how many bytes of facts come ahead of the jobs'.
enum class Detail : uint8_t {
  kPlain = 0,
  kFacts = sizeof(ClusterFacts),
  kSignal = sizeof(ClusterFacts) + sizeof(SignalFacts),
};

struct alignas(8) Observation {
  int32_t num_jobs;
  int32_t num_stages;       // finished ones included
  int32_t num_schedulable;  // with classes, it counts the pairs
  int32_t committable;
  int32_t source_job;  // num_jobs if there is none
  int32_t num_executors;
  uint8_t num_columns;
  uint8_t num_classes;  // 0 if decisions name none
  bool columns_are_filled;
  Detail detail;

  // The scheduler writes these, which makes a stored observation a whole training sample.
  Decision decision;
  float log_prob;

  // A multiple of 8.
  DAGPOOL_SHARED static size_t bytes_for(size_t num_jobs, size_t num_stages, Detail detail,
                                         size_t num_columns = 0) {
    const size_t plain =
        sizeof(Observation) + num_jobs * sizeof(PackedJob) + num_stages * sizeof(PackedStage);
    if (detail == Detail::kPlain) return plain;  // and so without columns
    return plain + static_cast<size_t>(detail) + num_jobs * sizeof(JobFacts) +
           num_stages * sizeof(StageFacts) + (num_stages * num_columns + 1) / 2 * 2 * sizeof(float);
  }
  // What classes add to that, which is one too.
  DAGPOOL_SHARED static size_t class_bytes(size_t num_classes, size_t num_pairs, size_t num_stages,
                                           Detail detail) {
    const size_t facts =
        num_classes * sizeof(ClassFacts) + num_stages * (num_classes + 1) * sizeof(float);
    return ((detail == Detail::kPlain ? 0 : facts) + 7) / 8 * 8 +
           (num_pairs * sizeof(Pair) + 7) / 8 * 8;
  }
  [[nodiscard]] DAGPOOL_SHARED size_t bytes_with(size_t columns) const {
    return bytes_for(num_jobs, num_stages, detail, columns) +
           (has_classes() ? class_bytes(num_classes, num_schedulable, num_stages, detail) : 0);
  }
  [[nodiscard]] DAGPOOL_SHARED size_t bytes() const { return bytes_with(num_columns); }
  [[nodiscard]] DAGPOOL_SHARED bool has_facts() const { return detail != Detail::kPlain; }
  [[nodiscard]] DAGPOOL_SHARED bool has_signal() const { return detail == Detail::kSignal; }
  [[nodiscard]] DAGPOOL_SHARED bool has_classes() const { return num_classes > 0; }

  DAGPOOL_SHARED PackedJob* jobs() { return reinterpret_cast<PackedJob*>(this + 1); }
  [[nodiscard]] DAGPOOL_SHARED const PackedJob* jobs() const {
    return reinterpret_cast<const PackedJob*>(this + 1);
  }
  DAGPOOL_SHARED PackedStage* stages() { return reinterpret_cast<PackedStage*>(jobs() + num_jobs); }
  [[nodiscard]] DAGPOOL_SHARED const PackedStage* stages() const {
    return reinterpret_cast<const PackedStage*>(jobs() + num_jobs);
  }

  // These are there only if it has facts.
  DAGPOOL_SHARED ClusterFacts& cluster_facts() {
    return *reinterpret_cast<ClusterFacts*>(stages() + num_stages);
  }
  [[nodiscard]] DAGPOOL_SHARED const ClusterFacts& cluster_facts() const {
    return *reinterpret_cast<const ClusterFacts*>(stages() + num_stages);
  }
  DAGPOOL_SHARED JobFacts* facts() { return after_stages<JobFacts>(static_cast<size_t>(detail)); }
  [[nodiscard]] DAGPOOL_SHARED const JobFacts* facts() const {
    return after_stages<JobFacts>(static_cast<size_t>(detail));
  }
  DAGPOOL_SHARED StageFacts* stage_facts() {
    return reinterpret_cast<StageFacts*>(facts() + num_jobs);
  }
  [[nodiscard]] DAGPOOL_SHARED const StageFacts* stage_facts() const {
    return reinterpret_cast<const StageFacts*>(facts() + num_jobs);
  }

  // This is there only if it has a signal.
  [[nodiscard]] DAGPOOL_SHARED SignalFacts& signal() const {
    return *after_stages<SignalFacts>(sizeof(ClusterFacts));
  }

  // These are there only if it has classes, and the last two need facts too.
  [[nodiscard]] DAGPOOL_SHARED Pair* pairs() const {
    return after_facts<Pair>(class_bytes(num_classes, 0, num_stages, detail));
  }
  [[nodiscard]] DAGPOOL_SHARED ClassFacts* class_facts() const {
    return after_facts<ClassFacts>(0);
  }
  // A stage's factor on each class, and then the memory that it needs.
  [[nodiscard]] DAGPOOL_SHARED float* needs(int32_t slot) const {
    return after_facts<float>(num_classes * sizeof(ClassFacts)) +
           ptrdiff_t{slot} * (num_classes + 1);
  }

  // [num_stages, num_columns]
  DAGPOOL_SHARED float* columns() {
    return reinterpret_cast<float*>(reinterpret_cast<std::byte*>(this) + bytes_with(0));
  }
  [[nodiscard]] DAGPOOL_SHARED const float* columns() const {
    return reinterpret_cast<const float*>(reinterpret_cast<const std::byte*>(this) + bytes_with(0));
  }

  // Wherever estimates are noisy, observations have facts.
  [[nodiscard]] DAGPOOL_SHARED double estimate_factor(int32_t job) const {
    return has_facts() ? facts()[job].estimate_factor : 1;
  }

  // Whether a policy that never declines has only one action: the first stage, and one executor.
  [[nodiscard]] DAGPOOL_SHARED bool forced() const {
    return num_schedulable == 1 && (has_classes() ? pairs()->cap() : committable) == 1;
  }

  // The most executors that the policy may give to `job`.
  [[nodiscard]] DAGPOOL_SHARED int32_t cap(int32_t job) const {
    if (job == source_job) return committable;
    return lesser(greater(num_executors - jobs()[job].supply, 0), committable);
  }
  // The same for a candidate of that job: a pair, or else a schedulable stage.
  [[nodiscard]] DAGPOOL_SHARED int32_t cap(int32_t job, int32_t candidate) const {
    return has_classes() ? pairs()[candidate].cap() : cap(job);
  }

  // To a network that waits, that is one more candidate after the others. Unless it can wait in
  // part, that has a lone count, which stands for all.
  [[nodiscard]] DAGPOOL_SHARED int32_t wait_cap() const {
    return signal().waits_in_part != 0 ? committable : 1;
  }
  DAGPOOL_SHARED void choose(int32_t candidate, int32_t count) {
    decision = {candidate, count};
    if (candidate == num_schedulable) decision = Decision::wait(committable - wait_cap() + count);
  }
  [[nodiscard]] DAGPOOL_SHARED int32_t chosen_candidate() const {
    return decision.kind == Decision::kWaiting ? num_schedulable : decision.stage;
  }
  // It is below 1 for a wait that no network could have chosen.
  [[nodiscard]] DAGPOOL_SHARED int32_t chosen_count() const {
    return decision.count - (decision.kind == Decision::kWaiting ? committable - wait_cap() : 0);
  }

 private:
  template <class Part>
  [[nodiscard]] DAGPOOL_SHARED Part* at_byte(size_t offset) const {
    auto* own = const_cast<Observation*>(this);  // NOLINT(*-const-cast)
    return reinterpret_cast<Part*>(reinterpret_cast<std::byte*>(own) + offset);
  }
  template <class Part>
  [[nodiscard]] DAGPOOL_SHARED Part* after_stages(size_t offset) const {
    return at_byte<Part>(bytes_for(num_jobs, num_stages, Detail::kPlain) + offset);
  }
  template <class Part>
  [[nodiscard]] DAGPOOL_SHARED Part* after_facts(size_t offset) const {
    return at_byte<Part>(bytes_for(num_jobs, num_stages, detail) + offset);
  }
};

static_assert(sizeof(Observation) == 40 && sizeof(PackedJob) == 8 && sizeof(PackedStage) == 8);
static_assert(limits::kTasksInStage < PackedStage::kEndsReach);

}  // namespace dagpool
