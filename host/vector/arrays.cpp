#include "host/vector/arrays.hpp"

#include <algorithm>
#include <cstdlib>

#include "host/network/features.hpp"

namespace dagpool {
namespace {

constexpr FeatureFactors kDecimaFactors = factors_of({});

int32_t rows_of_job(const PackedStage* stages, int32_t num_stages) {
  return static_cast<int32_t>(
      std::count_if(stages, stages + num_stages, [](auto stage) { return !stage.finished(); }));
}

// Writes the first `num_jobs` jobs of the frame and moves `at` past them.
void write_jobs(const Frame& frame, int32_t num_jobs, const ClusterView& cluster,
                const GraphArrays& out, int64_t total_edges, GraphSize& at) {
  thread_local std::vector<int64_t> rows;
  const Observation& observation = *frame.observation;
  const int32_t num_executors = cluster.num_executors;
  const PackedStage* stages = observation.stages();
  for (int32_t position = 0; position < num_jobs; ++position, ++at.jobs) {
    const PackedJob job = observation.jobs()[position];
    const DagShape dag = cluster.dags.of(job);
    const JobFeatures features(observation, position, num_executors);
    if (std::ssize(rows) < dag.num_stages) rows.resize(dag.num_stages);
    int64_t* row_of = rows.data();

    int64_t row = at.rows;
    for (int32_t index = 0; index < dag.num_stages; ++index) {
      if (stages[index].finished()) continue;
      features.write_row(stages[index], kDecimaFactors, out.x + row * kNodeFeatures);
      out.stage_mask[row] = stages[index].schedulable();
      if (out.stage_estimate != nullptr) {
        out.stage_estimate[row] = cluster.work.initial_estimates[dag.first_stage + index];
      }
      row_of[index] = row++;
    }
    int64_t edge = at.edges;
    for_each_edge(stages, dag, cluster.dags, [&](int32_t parent, int32_t child) {
      out.edge_index[edge] = row_of[parent];
      out.edge_index[total_edges + edge++] = row_of[child];
    });
    at.edges = edge;
    at.rows = out.job_ptr[at.jobs + 1] = row;
    stages += dag.num_stages;

    out.supply[at.jobs] = job.supply;
    if (out.exec_mask != nullptr) {
      const int32_t cap = observation.cap(position, num_executors);
      bool* mask = out.exec_mask + at.jobs * num_executors;
      std::fill(std::fill_n(mask, cap, true), mask + num_executors, false);
    }
    if (out.job_id != nullptr) {
      out.job_id[at.jobs] = frame.jobs[position].id;
      out.job_template[at.jobs] = dag.dag;
      out.job_arrival[at.jobs] = frame.jobs[position].arrival;
      out.job_work[at.jobs] = cluster.work.total_work[dag.dag];
    }
  }
}

// Entry `env` of an array whose entries have `size` values, all set to `blank`.
template <class T>
T* blank_entry(T* array, int64_t env, int64_t size, std::type_identity_t<T> blank) {
  if (array == nullptr) return nullptr;
  std::fill_n(array + env * size, size, blank);
  return array + env * size;
}

}  // namespace

void write_packed(const Frame& frame, const ClusterView& cluster, const GraphArrays& arrays,
                  const GraphSize& total, GraphSize at) {
  const Observation& observation = *frame.observation;
  const bool has_source = observation.source_job < observation.num_jobs;
  arrays.committable[at.envs] = observation.committable;
  arrays.source_job[at.envs] = has_source ? at.jobs + observation.source_job : kNone;
  write_jobs(frame, observation.num_jobs, cluster, arrays, total.edges, at);
  arrays.env_ptr[at.envs + 1] = at.jobs;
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
                  bool allow_decline, const GraphArrays& arrays, int64_t env) {
  const Observation& observation = *frame.observation;
  int32_t num_jobs = 0;
  const PackedStage* stages = observation.stages();
  for (int32_t rows = 0; num_jobs < observation.num_jobs; ++num_jobs) {
    const int32_t num_stages = cluster.dags.of(observation.jobs()[num_jobs]).num_stages;
    rows += rows_of_job(stages, num_stages);
    stages += num_stages;
    if (!padding.holds(num_jobs + 1, rows)) break;
  }

  const auto [jobs, rows, edges] = padding;
  const int64_t decline = padding.decline_action(cluster.num_executors);
  const GraphArrays own{
      .x = blank_entry(arrays.x, env, int64_t{rows} * kNodeFeatures, 0),
      .edge_index = blank_entry(arrays.edge_index, env, int64_t{2} * edges, kNone),
      .job_ptr = blank_entry(arrays.job_ptr, env, jobs + 1, 0),
      .stage_mask = blank_entry(arrays.stage_mask, env, rows, false),
      .supply = blank_entry(arrays.supply, env, jobs, 0),
      .action_mask = blank_entry(arrays.action_mask, env, decline + (allow_decline ? 1 : 0), false),
      .job_id = blank_entry(arrays.job_id, env, jobs, kNone),
      .job_template = blank_entry(arrays.job_template, env, jobs, kNone),
      .job_arrival = blank_entry(arrays.job_arrival, env, jobs, 0),
      .job_work = blank_entry(arrays.job_work, env, jobs, 0),
      .stage_estimate = blank_entry(arrays.stage_estimate, env, rows, 0)};
  GraphSize size;
  write_jobs(frame, num_jobs, cluster, own, edges, size);
  std::fill(own.job_ptr + num_jobs + 1, own.job_ptr + jobs + 1, size.rows);
  arrays.committable[env] = observation.committable;
  arrays.source_job[env] = observation.source_job < num_jobs ? observation.source_job : kNone;

  for (int64_t row = 0; row < size.rows; ++row) {
    if (!own.stage_mask[row]) continue;
    std::fill_n(own.action_mask + row * cluster.num_executors, observation.committable, true);
  }
  if (allow_decline) own.action_mask[decline] = true;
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
