// Provides the arrays of a vector environment's observation, on the host or on a GPU.
#pragma once

#include "bindings/extensions/arrays.hpp"
#include "host/batch/env_batch.hpp"
#include "host/observation/graph_observation.hpp"
#include "host/observation/observation_batch.hpp"

namespace dagpool {

using Part = std::pair<int32_t, int32_t>;  // the environments' begin and end

using Shape = std::vector<py::ssize_t>;

inline Shape shape_of(const ObservationField& field) {
  const auto [length, columns] = field.shape;
  return columns == ObservationField::kVector ? Shape{length} : Shape{length, columns};
}

// The parts of spark-sched-sim's observation.
inline py::tuple graph_of(const Observation& observation, const ClusterView& cluster) {
  thread_local GraphObservation graph;
  unpack(observation, cluster.dags, graph);
  return py::make_tuple(array_of(graph.nodes, GraphObservation::kNodeColumns),
                        array_of(graph.edge_links, 2), array_of(graph.dag_ptr),
                        array_of(graph.exec_supplies), graph.num_committable_execs,
                        graph.source_job_idx, cluster.follows_spark, observation.num_executors);
}

// The running and the ended tasks of each row.
inline py::tuple progress_of(const Observation& observation) {
  if (!observation.has_facts()) throw std::logic_error("this observation has no facts");
  std::vector<int64_t> running;
  std::vector<int64_t> ended;
  for (int32_t stage = 0; stage < observation.num_stages; ++stage) {
    if (observation.stages()[stage].finished()) continue;
    running.push_back(observation.stage_facts()[stage].running);
    ended.push_back(observation.stage_facts()[stage].ended);
  }
  return py::make_tuple(array_of(running), array_of(ended));
}

// The arrays of one observation by name. Python's `allocate(name, shape, dtype)` provides them, as
// NumPy arrays or torch tensors.
class ArraySet {
 public:
  ArraySet(const EnvBatch& batch, const GraphSize& size, const py::function& allocate)
      : ArraySet(batch.options(), batch.cluster().num_executors, size, allocate) {}
  // Packed, with the extended features.
  ArraySet(const ObservationBatch& batch, FeatureScales scales, const py::function& allocate)
      : ArraySet({.job_info = true, .extended = true}, batch.cluster().num_executors, batch.size(),
                 allocate) {
    pointers.factors = factors_of(scales);
  }

  GraphArrays pointers;
  py::dict named;

 private:
  ArraySet(const EnvBatchOptions& options, int32_t executors, const GraphSize& size,
           const py::function& allocate) {
    const bool padded = options.padding.has_value();
    const Dimensions dimensions =
        options.padding
            ? options.padding->dimensions(executors, options.allow_decline, options.extended)
            : Dimensions{size.envs, size.jobs, size.rows,       size.edges,
                         executors, 0,         options.extended};
    for_each_field(pointers, dimensions, [&]<class T>(T*& pointer, const ObservationField& field) {
      if (!field.is_in(padded, options.job_info, options.extended)) return;
      Shape shape = shape_of(field);
      if (padded) shape.insert(shape.begin(), size.envs);
      const py::object array = allocate(field.name, shape, py::dtype::of<T>());
      pointer = static_cast<T*>(address_of(array));
      named[field.name] = array;
    });
  }

  static void* address_of(const py::object& array) {
    if (py::isinstance<py::array>(array)) return array.cast<py::array>().mutable_data();
    return PyLong_AsVoidPtr(array.attr("data_ptr")().ptr());
  }
};

}  // namespace dagpool
