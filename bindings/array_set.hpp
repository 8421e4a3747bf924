// The names and shapes of a vector environment's observations, wherever they are written.
#pragma once

#include "bindings/arrays.hpp"
#include "host/network/architecture.hpp"
#include "host/vector/env_batch.hpp"

namespace dagpool {

using Part = std::pair<int32_t, int32_t>;  // the environments' begin and end

// The arrays of one observation by name. Python's `allocate(name, shape, dtype)` provides them, as
// NumPy arrays or torch tensors.
class ArraySet {
 public:
  ArraySet(const EnvBatch& batch, const GraphSize& size, const py::function& allocate)
      : allocate_(allocate) {
    const auto& padding = batch.options().padding;
    const int32_t num_executors = batch.cluster().num_executors;
    const py::ssize_t jobs = padding ? padding->max_jobs : size.jobs;
    const py::ssize_t rows = padding ? padding->max_rows : size.rows;
    if (padding) leading_ = {size.envs};

    add("x", pointers.x, {rows, kNodeFeatures});
    add("edge_index", pointers.edge_index, {2, padding ? padding->max_edges : size.edges});
    add("job_ptr", pointers.job_ptr, {jobs + 1});
    add("stage_mask", pointers.stage_mask, {rows});
    add("supply", pointers.supply, {jobs});
    add("committable", pointers.committable, {padding ? 1 : size.envs});
    add("source_job", pointers.source_job, {padding ? 1 : size.envs});
    if (padding) {
      add("action_mask", pointers.action_mask,
          {padding->decline_action(num_executors) + (batch.options().allow_decline ? 1 : 0)});
    } else {
      add("env_ptr", pointers.env_ptr, {size.envs + 1});
      add("exec_mask", pointers.exec_mask, {jobs, num_executors});
    }
    if (!batch.options().job_info) return;
    add("job_id", pointers.job_id, {jobs});
    add("job_template", pointers.job_template, {jobs});
    add("job_arrival", pointers.job_arrival, {jobs});
    add("job_work", pointers.job_work, {jobs});
    add("stage_estimate", pointers.stage_estimate, {rows});
  }

  GraphArrays pointers;
  py::dict named;

 private:
  using Shape = std::vector<py::ssize_t>;

  template <class T>
  void add(const char* name, T*& pointer, Shape shape) {
    shape.insert(shape.begin(), leading_.begin(), leading_.end());
    const py::object array = allocate_(name, shape, py::dtype::of<T>());
    pointer = static_cast<T*>(address_of(array));
    named[name] = array;
  }

  static void* address_of(const py::object& array) {
    if (py::isinstance<py::array>(array)) return array.cast<py::array>().mutable_data();
    return PyLong_AsVoidPtr(array.attr("data_ptr")().ptr());
  }

  const py::function& allocate_;
  Shape leading_;
};

}  // namespace dagpool
