// Writes frames into the arrays that Python hands out. docs/vector-env.md describes their forms.
#pragma once

#include "host/observation/fields.hpp"
#include "host/observation/scheduler.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {

// One environment at one moment.
struct Frame {
  const Observation* observation;
  int32_t num_rows;
  int32_t num_edges;

  // Counts the rows and the edges, which a simulator knows without that.
  static Frame of(const Observation& observation, DagView dags);
};

// A count of each kind of thing, or a place in the arrays.
struct GraphSize {
  int64_t envs = 0;
  int64_t jobs = 0;
  int64_t rows = 0;
  int64_t edges = 0;
  int64_t stages = 0;  // as the observations hold them, some finished ones too
  int64_t candidates = 0;

  void add(const GraphSize& other) {
    envs += other.envs;
    jobs += other.jobs;
    rows += other.rows;
    edges += other.edges;
    stages += other.stages;
    candidates += other.candidates;
  }
  static GraphSize of(const Frame& frame) {
    return {1,
            frame.observation->num_jobs,
            frame.num_rows,
            frame.num_edges,
            frame.observation->num_stages,
            frame.observation->num_schedulable};
  }
};

// Writes the frame's part of a graph of `total` size at `at`. Each frame writes only the ends of
// its ranges in the two pointer arrays; their leading 0 is the caller's.
void write_packed(const Frame& frame, const ClusterView& cluster, const GraphArrays& arrays,
                  const GraphSize& total, GraphSize at);

struct Padding {
  int32_t max_jobs;
  int32_t max_rows;
  int32_t max_edges;  // enough for any jobs that fit the other two

  static Padding for_workload(const Workload& workload, int32_t max_jobs, int32_t max_rows);
  [[nodiscard]] DAGPOOL_SHARED bool holds(int32_t num_jobs, int32_t num_rows) const {
    return num_jobs <= max_jobs && num_rows <= max_rows;
  }
  [[nodiscard]] DAGPOOL_SHARED Dimensions dimensions(int32_t num_executors, int32_t num_classes,
                                                     const ActionSpace& actions,
                                                     bool extended) const {
    return {1,
            max_jobs,
            max_rows,
            max_edges,
            num_executors,
            actions.num_flat(),
            extended,
            num_classes,
            0,
            actions.has(Decision::kWaiting)};
  }
};

// Writes entry `env` of arrays that have one of the padded shape for each environment. Of a frame
// that overflows, whose episode has been ended for that, it writes the jobs that fit.
void write_padded(const Frame& frame, const ClusterView& cluster, const Padding& padding,
                  const ActionSpace& actions, const GraphArrays& arrays, int64_t env);

// Writes one frame in the form of spark-sched-sim's graph. It needs the packed form's arrays too.
void write_graph(const Frame& frame, const ClusterView& cluster, const GraphArrays& arrays);

}  // namespace dagpool
