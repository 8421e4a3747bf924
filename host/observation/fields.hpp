// The arrays of an observation in a vector environment. Their table is the one place that names
// them: the binding's dictionaries, the padding and Gymnasium's spaces all follow from it.
// docs/vector-env.md says what each array means, and graph_writer.hpp fills them.
#pragma once

#include "host/observation/features.hpp"

namespace dagpool {

// Above any real value. As a deadline, it means that there is none.
inline constexpr int64_t kLarge = int64_t{1} << 62;

// An array that is null is not written. In the packed form, x and edge_index may be null too.
struct GraphArrays {
  float* x = nullptr;
  int64_t* edge_index = nullptr;
  int64_t* job_ptr = nullptr;
  int64_t* env_ptr = nullptr;
  bool* stage_mask = nullptr;
  bool* exec_mask = nullptr;
  int64_t* supply = nullptr;
  int64_t* committable = nullptr;
  int64_t* source_job = nullptr;
  bool* action_mask = nullptr;
  int64_t* job_id = nullptr;
  int64_t* job_template = nullptr;
  int64_t* job_arrival = nullptr;
  double* job_work = nullptr;
  double* stage_estimate = nullptr;
  int64_t* time = nullptr;
  int64_t* num_executors = nullptr;
  int64_t* job_age = nullptr;
  double* job_importance = nullptr;
  int64_t* job_deadline = nullptr;
  int64_t* stage_remaining = nullptr;
  float* stage_latest = nullptr;
  int64_t* stage_height = nullptr;

  // For x with the extended features, which it has if the arrays from `time` on are there.
  FeatureFactors factors = factors_of({});

  [[nodiscard]] DAGPOOL_SHARED bool extended() const { return time != nullptr; }
};

// What the arrays' shapes are made of. In the padded form they are those of one environment.
struct Dimensions {
  int64_t envs;
  int64_t jobs;
  int64_t rows;
  int64_t edges;
  int64_t executors;
  int64_t actions;
  bool extended = false;
};

struct ObservationField {
  enum Present : uint8_t { kAlways, kIfPacked, kIfPadded, kIfJobInfo, kIfExtended };
  static constexpr int64_t kVector = -1;
  struct Shape {
    int64_t length;
    int64_t columns = kVector;
  };
  struct Bounds {
    int64_t low;
    int64_t high;
  };

  const char* name;
  Present present;
  Shape shape;
  Bounds bounds;
  int32_t padding = 0;

  [[nodiscard]] DAGPOOL_SHARED int64_t size() const {
    return shape.columns == kVector ? shape.length : shape.length * shape.columns;
  }
  [[nodiscard]] DAGPOOL_SHARED bool is_in(bool padded, bool job_info, bool extended) const {
    if (present == kIfExtended) return extended;
    return present == kIfJobInfo ? job_info : present != (padded ? kIfPacked : kIfPadded);
  }
};

// Calls row(pointer, ObservationField) for each array.
template <class Row>
DAGPOOL_SHARED void for_each_field(GraphArrays& to, const Dimensions& n, const Row& row) {
  using Field = ObservationField;
  const int64_t features = n.extended ? Features::Extended::kWidth : Features::Decima::kWidth;
  row(to.x, {"x", Field::kAlways, {n.rows, features}, {n.extended ? -kLarge : -1, kLarge}});
  row(to.edge_index, {"edge_index", Field::kAlways, {2, n.edges}, {kNone, n.rows}, kNone});
  row(to.job_ptr, {"job_ptr", Field::kAlways, {n.jobs + 1}, {0, n.rows}});
  row(to.stage_mask, {"stage_mask", Field::kAlways, {n.rows}, {0, 1}});
  row(to.supply, {"supply", Field::kAlways, {n.jobs}, {0, INT32_MAX}});
  row(to.committable, {"committable", Field::kAlways, {n.envs}, {0, n.executors}});
  row(to.source_job, {"source_job", Field::kAlways, {n.envs}, {kNone, n.jobs}});
  row(to.action_mask, {"action_mask", Field::kIfPadded, {n.actions}, {0, 1}});
  row(to.env_ptr, {"env_ptr", Field::kIfPacked, {n.envs + 1}, {0, n.jobs}});
  row(to.exec_mask, {"exec_mask", Field::kIfPacked, {n.jobs, n.executors}, {0, 1}});
  row(to.job_id, {"job_id", Field::kIfJobInfo, {n.jobs}, {kNone, kLarge}, kNone});
  row(to.job_template, {"job_template", Field::kIfJobInfo, {n.jobs}, {kNone, kLarge}, kNone});
  row(to.job_arrival, {"job_arrival", Field::kIfJobInfo, {n.jobs}, {kNone, kLarge}});
  row(to.job_work, {"job_work", Field::kIfJobInfo, {n.jobs}, {0, kLarge}});
  row(to.stage_estimate, {"stage_estimate", Field::kIfJobInfo, {n.rows}, {0, kLarge}});
  row(to.time, {"time", Field::kIfExtended, {n.envs}, {0, kLarge}});
  row(to.num_executors, {"num_executors", Field::kIfExtended, {n.envs}, {0, n.executors}});
  row(to.job_age, {"job_age", Field::kIfExtended, {n.jobs}, {0, kLarge}});
  row(to.job_importance, {"job_importance", Field::kIfExtended, {n.jobs}, {0, kLarge}});
  row(to.job_deadline, {"job_deadline", Field::kIfExtended, {n.jobs}, {0, kLarge}});
  row(to.stage_remaining, {"stage_remaining", Field::kIfExtended, {n.rows}, {0, kLarge}});
  row(to.stage_latest, {"stage_latest", Field::kIfExtended, {n.rows}, {0, kLarge}});
  row(to.stage_height, {"stage_height", Field::kIfExtended, {n.rows}, {0, kLarge}});
}

}  // namespace dagpool
