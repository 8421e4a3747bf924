// The arrays of an observation, in each of its forms. Their table is the one place that names
// them: the binding's dictionaries, the padding and Gymnasium's spaces all follow from it.
// docs/vector-env.md says what each array means, and graph_writer.hpp and write_graph fill them.
//
// To add an array, give GraphArrays a pointer and for_each_field a row, and fill it in
// graph_writer.hpp. The dictionaries, the padding, Gymnasium's spaces and the GPU's kernel follow.
#pragma once

#include "host/observation/features.hpp"

namespace dagpool {

// Above any real value. As a deadline, it means that there is none.
inline constexpr int64_t kLarge = int64_t{1} << 62;

inline constexpr int kNodeColumns = 3;  // remaining, latest, 1 if schedulable

// Those that a form lacks must be null. In the packed form, x, edge_index and exec_mask may be too.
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
  // Only a cluster with classes has these.
  bool* class_mask = nullptr;
  float* class_factor = nullptr;
  float* stage_memory = nullptr;
  float* stage_wait = nullptr;
  int64_t* class_size = nullptr;
  int64_t* class_committable = nullptr;
  float* class_wait = nullptr;
  float* class_queue = nullptr;
  float* class_work = nullptr;
  // Only a cluster with a signal has these.
  float* signal = nullptr;
  float* signal_forecast = nullptr;
  float* signal_change = nullptr;
  float* signal_scale = nullptr;
  float* signal_weight = nullptr;
  float* signal_hour = nullptr;
  float* signal_hour_left = nullptr;
  float* wait_left = nullptr;
  float* engaged = nullptr;
  // Only a graph has these.
  float* pair_measures = nullptr;
  float* nodes = nullptr;
  int64_t* edge_links = nullptr;
  int64_t* source_job_idx = nullptr;
  int64_t* follows_spark = nullptr;
  int64_t* stage_running = nullptr;
  int64_t* stage_ended = nullptr;
  int64_t* hides_later_stages = nullptr;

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
  int64_t classes = 0;
  int64_t pairs = 0;
  bool signal = false;
};

// Which arrays an observation has.
struct Form {
  enum Kind : uint8_t { kPacked = 1, kPadded = 2, kGraph = 4, kBatched = 3, kAny = 7 };
  enum Extra : uint8_t {
    kPlain = 0,
    kJobInfo = 1,
    kExtended = 2,
    kOrders = 4,
    kClasses = 8,
    kSignal = 16
  };

  Kind kind;
  int extras;  // a bit for each that it has
};

struct ObservationField {
  static constexpr int64_t kVector = -1;
  static constexpr int64_t kNumber = -2;  // Python gets an int, and no array
  struct Shape {
    int64_t length;
    int64_t columns = kVector;
  };
  struct Bounds {
    int64_t low;
    int64_t high;
  };

  const char* name;
  Form::Kind forms;
  Form::Extra extra;
  Shape shape;
  Bounds bounds;
  int32_t padding = 0;

  [[nodiscard]] DAGPOOL_SHARED int64_t size() const {
    return shape.columns < 0 ? shape.length : shape.length * shape.columns;
  }
  [[nodiscard]] bool is_in(Form form) const {
    return (forms & form.kind) != 0 && (extra & form.extras) == extra;
  }
};

// Calls row(pointer, ObservationField) for each array.
template <class Row>
DAGPOOL_SHARED void for_each_field(GraphArrays& to, const Dimensions& n, const Row& row) {
  constexpr Form::Kind kPacked = Form::kPacked, kPadded = Form::kPadded, kGraph = Form::kGraph,
                       kBatched = Form::kBatched, kAny = Form::kAny;
  constexpr Form::Extra kPlain = Form::kPlain, kJobInfo = Form::kJobInfo,
                        kExtended = Form::kExtended, kClasses = Form::kClasses,
                        kSignal = Form::kSignal;
  constexpr ObservationField::Shape kNumber{1, ObservationField::kNumber};
  const int64_t features = n.extended ? Features::Extended::kWidth : Features::Decima::kWidth;
  row(to.x, {"x", kBatched, kPlain, {n.rows, features}, {n.extended ? -kLarge : -1, kLarge}});
  row(to.edge_index, {"edge_index", kBatched, kPlain, {2, n.edges}, {kNone, n.rows}, kNone});
  row(to.job_ptr, {"job_ptr", kBatched, kPlain, {n.jobs + 1}, {0, n.rows}});
  row(to.stage_mask, {"stage_mask", kBatched, kPlain, {n.rows}, {0, 1}});
  row(to.supply, {"supply", kBatched, kPlain, {n.jobs}, {0, INT32_MAX}});
  row(to.committable, {"committable", kBatched, kPlain, {n.envs}, {0, n.executors}});
  row(to.source_job, {"source_job", kBatched, kPlain, {n.envs}, {kNone, n.jobs}});
  row(to.action_mask, {"action_mask", kPadded, kPlain, {n.actions}, {0, 1}});
  row(to.env_ptr, {"env_ptr", kPacked, kPlain, {n.envs + 1}, {0, n.jobs}});
  row(to.exec_mask, {"exec_mask", kPacked, kPlain, {n.jobs, n.executors}, {0, 1}});
  row(to.job_id, {"job_id", kAny, kJobInfo, {n.jobs}, {kNone, kLarge}, kNone});
  row(to.job_template, {"job_template", kAny, kJobInfo, {n.jobs}, {kNone, kLarge}, kNone});
  row(to.job_arrival, {"job_arrival", kAny, kJobInfo, {n.jobs}, {kNone, kLarge}});
  row(to.job_work, {"job_work", kAny, kJobInfo, {n.jobs}, {0, kLarge}});
  row(to.stage_estimate, {"stage_estimate", kAny, kJobInfo, {n.rows}, {0, kLarge}});
  row(to.time, {"time", kAny, kExtended, {n.envs}, {0, kLarge}});
  row(to.num_executors, {"num_executors", kBatched, kExtended, {n.envs}, {0, n.executors}});
  row(to.job_age, {"job_age", kAny, kExtended, {n.jobs}, {0, kLarge}});
  row(to.job_importance, {"job_importance", kAny, kExtended, {n.jobs}, {0, kLarge}});
  row(to.job_deadline, {"job_deadline", kAny, kExtended, {n.jobs}, {0, kLarge}});
  row(to.stage_remaining, {"stage_remaining", kAny, kExtended, {n.rows}, {0, kLarge}});
  row(to.stage_latest, {"stage_latest", kAny, kExtended, {n.rows}, {0, kLarge}});
  row(to.stage_height, {"stage_height", kAny, kExtended, {n.rows}, {0, kLarge}});
  row(to.class_mask, {"class_mask", kAny, kClasses, {n.rows, n.classes}, {0, 1}});
  row(to.class_factor, {"class_factor", kAny, kClasses, {n.rows, n.classes}, {0, kLarge}});
  row(to.stage_memory, {"stage_memory", kAny, kClasses, {n.rows}, {0, kLarge}});
  row(to.stage_wait, {"stage_wait", kAny, kClasses, {n.rows}, {0, kLarge}});
  const ObservationField::Shape by_class{n.envs, n.classes};
  row(to.class_size, {"class_size", kAny, kClasses, by_class, {0, n.executors}});
  row(to.class_committable, {"class_committable", kAny, kClasses, by_class, {0, n.executors}});
  row(to.class_wait, {"class_wait", kAny, kClasses, by_class, {0, kLarge}});
  row(to.class_queue, {"class_queue", kAny, kClasses, by_class, {0, kLarge}});
  row(to.class_work, {"class_work", kAny, kClasses, by_class, {0, kLarge}});
  row(to.signal, {"signal", kAny, kSignal, {n.envs}, {-kLarge, kLarge}});
  row(to.signal_forecast,
      {"signal_forecast", kAny, kSignal, {n.envs, kForecastHours}, {-kLarge, kLarge}});
  row(to.signal_change, {"signal_change", kAny, kSignal, {n.envs}, {0, kLarge}});
  row(to.signal_scale, {"signal_scale", kAny, kSignal, {n.envs}, {0, kLarge}});
  row(to.signal_weight, {"signal_weight", kAny, kSignal, {n.envs}, {0, kLarge}});
  row(to.signal_hour, {"signal_hour", kAny, kSignal, {n.envs}, {0, kLarge}});
  row(to.signal_hour_left, {"signal_hour_left", kAny, kSignal, {n.envs}, {0, kLarge}});
  row(to.wait_left, {"wait_left", kAny, kSignal, {n.envs}, {0, kLarge}});
  row(to.engaged, {"engaged", kAny, kSignal, {n.envs}, {0, n.executors}});

  // A graph has spark-sched-sim's names, some of them for arrays above.
  row(to.nodes, {"nodes", kGraph, kPlain, {n.rows, kNodeColumns}, {0, kLarge}});
  row(to.edge_links, {"edge_links", kGraph, kPlain, {n.edges, 2}, {0, n.rows}});
  row(to.job_ptr, {"dag_ptr", kGraph, kPlain, {n.jobs + 1}, {0, n.rows}});
  row(to.supply, {"exec_supplies", kGraph, kPlain, {n.jobs}, {0, INT32_MAX}});
  row(to.committable, {"num_committable_execs", kGraph, kPlain, kNumber, {0, n.executors}});
  row(to.source_job_idx,
      {"source_job_idx", kGraph, kPlain, kNumber, {0, limits::kStagesInObservation}});
  row(to.num_executors, {"num_executors", kGraph, kPlain, {n.envs}, {1, n.executors}});
  row(to.follows_spark, {"follows_spark", kGraph, Form::kOrders, kNumber, {0, 1}});
  row(to.x, {"x", kGraph, kExtended, {n.rows, features}, {-kLarge, kLarge}});
  row(to.stage_running, {"stage_running", kGraph, kExtended, {n.rows}, {0, kLarge}});
  row(to.stage_ended, {"stage_ended", kGraph, kExtended, {n.rows}, {0, kLarge}});
  row(to.hides_later_stages, {"hides_later_stages", kGraph, kJobInfo, kNumber, {0, 1}});
  row(to.pair_measures, {"pair_measures", kGraph, kClasses, {n.pairs, kPairMeasures}, {0, kLarge}});
}

}  // namespace dagpool
