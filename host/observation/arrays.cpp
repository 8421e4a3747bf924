#include "host/observation/arrays.hpp"

#include <algorithm>
#include <array>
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

Padding Padding::for_workload(const Workload& workload, int32_t max_jobs, int32_t max_rows) {
  int64_t in_job = 0;
  int64_t from_stage = 0;
  for (TemplateId dag = 0; dag < workload.num_templates(); ++dag) {
    in_job = std::max<int64_t>(in_job, workload.dags().num_edges(dag));
  }
  for (const StageShape& stage : workload.dags().stages()) {
    from_stage = std::max<int64_t>(from_stage, stage.parents - stage.children);
  }
  const int64_t edges = std::min(in_job * max_jobs, from_stage * max_rows);
  return {max_jobs, max_rows, static_cast<int32_t>(std::clamp<int64_t>(edges, 1, INT32_MAX))};
}

void write_padded(const Frame& frame, const ClusterView& cluster, const Padding& padding,
                  const ActionSpace& actions, const GraphArrays& arrays, int64_t env) {
  const PlacedFrame placed{frame.observation, {.envs = env}};
  GraphWriter<OneThread>(placed, cluster, scratch_for(frame)).padded(arrays, padding, actions);
}

void write_graph(const Frame& frame, const ClusterView& cluster, const GraphArrays& arrays) {
  const Observation& seen = *frame.observation;
  arrays.job_ptr[0] = 0;
  write_packed(frame, cluster, arrays, GraphSize::of(frame), {});
  *arrays.source_job_idx = seen.source_job;
  if (arrays.follows_spark != nullptr) *arrays.follows_spark = 1;
  if (arrays.hides_later_stages != nullptr)
    *arrays.hides_later_stages = cluster.work.first_unknown == 0 ? 1 : 0;
  *arrays.num_executors = seen.num_executors;
  for (ptrdiff_t pair = 0; seen.has_classes() && pair < seen.num_schedulable; ++pair) {
    std::memcpy(arrays.pair_measures + pair * kPairMeasures, &seen.pairs()[pair].measures,
                sizeof(PairMeasures));
  }

  int32_t* row_of = scratch_for(frame);
  int32_t row = 0;
  for (int32_t index = 0; index < seen.num_stages; ++index) {
    const PackedStage stage = seen.stages()[index];
    if (stage.finished()) continue;
    const std::array node{static_cast<float>(stage.remaining()), stage.latest,
                          stage.schedulable() ? 1.0F : 0.0F};
    std::ranges::copy(node, arrays.nodes + ptrdiff_t{row} * kNodeColumns);
    if (arrays.extended()) {
      arrays.stage_running[row] = seen.stage_facts()[index].running;
      arrays.stage_ended[row] = seen.stage_facts()[index].ended;
    }
    row_of[index] = row++;
  }
  int64_t* link = arrays.edge_links;
  int32_t first = 0;
  for (const PackedJob job : std::span(seen.jobs(), seen.num_jobs)) {
    const DagShape dag = job.dag(cluster.dags);
    for_each_edge(seen.stages() + first, dag, cluster.dags, [&](int32_t parent, int32_t child) {
      *link++ = row_of[first + parent];
      *link++ = row_of[first + child];
    });
    first += dag.num_stages;
  }
}

}  // namespace dagpool
