#include "host/observation/arrays.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "host/observation/graph_writer.hpp"

namespace dagpool {
namespace {

// As many trues as there can be executors, and then as many falses.
constexpr auto kTrueThenFalse = [] {
  std::array<bool, size_t{2} * limits::kExecutors> values{};
  std::fill_n(values.begin(), limits::kExecutors, true);
  return values;
}();

// The Team of graph_writer.hpp for one thread.
struct OneThread {
  template <class Body>
  static void for_each(int32_t count, const Body& body) {
    for (int32_t index = 0; index < count; ++index) body(index);
  }

  template <class T>
  static void fill(T* values, int64_t count, T value) {
    std::fill_n(values, count, value);
  }

  template <class Body>
  static JobsSize for_each_job(const Observation& /*observation*/, int32_t count, DagView /*dags*/,
                               const Body& body) {
    JobsSize size;
    for (int32_t position = 0; position < count; ++position) size = size.plus(body(position, size));
    return size;
  }

  // One copy, always of the same size, has no branch that depends on the job.
  static void write_prefix(bool* mask, int32_t size, int32_t num_true) {
    std::memcpy(mask, &kTrueThenFalse[limits::kExecutors - num_true], size);
  }
};

int32_t* scratch_for(const Frame& frame) {
  thread_local std::vector<int32_t> scratch;
  const int32_t size = frame.observation->num_stages;
  if (std::ssize(scratch) < size) scratch.resize(size);
  return scratch.data();
}

}  // namespace

Frame Frame::of(const Observation& observation, DagView dags) {
  JobsSize size;
  for (const PackedJob job : std::span(observation.jobs(), observation.num_jobs)) {
    size = size.plus(JobsSize::of(observation.stages() + size.stages, job.dag(dags), dags));
  }
  return {&observation, size.rows, size.edges};
}

void write_packed(const Frame& frame, const ClusterView& cluster, const GraphArrays& arrays,
                  const GraphSize& total, GraphSize at) {
  const PlacedFrame placed{frame.observation, at};
  GraphWriter<OneThread>(placed, cluster, scratch_for(frame)).packed(arrays, total.edges);
}

Padding Padding::for_workload(const Workload& workload, int32_t max_jobs, int32_t max_rows,
                              int32_t lowest_action) {
  int64_t in_job = 0;
  int64_t from_stage = 0;
  for (TemplateId dag = 0; dag < workload.num_templates(); ++dag) {
    in_job = std::max<int64_t>(in_job, workload.dags().num_edges(dag));
  }
  for (const StageShape& stage : workload.dags().stages()) {
    from_stage = std::max<int64_t>(from_stage, stage.parents - stage.children);
  }
  const int64_t edges = std::min(in_job * max_jobs, from_stage * max_rows);
  return {max_jobs, max_rows, static_cast<int32_t>(std::clamp<int64_t>(edges, 1, INT32_MAX)),
          -lowest_action};
}

void write_padded(const Frame& frame, const ClusterView& cluster, const Padding& padding,
                  bool allow_decline, const GraphArrays& arrays, int64_t env) {
  const PlacedFrame placed{frame.observation, {.envs = env}};
  GraphWriter<OneThread>(placed, cluster, scratch_for(frame))
      .padded(arrays, padding, allow_decline);
}

int32_t row_of_stage(const Observation& observation, int32_t stage_idx) {
  int32_t row = 0;
  for (const PackedStage* stage = observation.stages(); !stage->schedulable() || stage_idx-- > 0;
       ++stage) {
    row += stage->finished() ? 0 : 1;
  }
  return row;
}

int32_t stage_near_row(const Observation& observation, int64_t row) {
  int32_t nearest = 0;
  int64_t least_distance = INT64_MAX;
  int32_t own_row = 0;
  int32_t stage_idx = 0;
  for (const PackedStage stage : std::span(observation.stages(), observation.num_stages)) {
    if (stage.schedulable()) {
      if (std::abs(own_row - row) < least_distance) {
        least_distance = std::abs(own_row - row);
        nearest = stage_idx;
      }
      ++stage_idx;
    }
    own_row += stage.finished() ? 0 : 1;
  }
  return nearest;
}

}  // namespace dagpool
