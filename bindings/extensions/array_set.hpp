// Provides the arrays of a vector environment's observation, on the host or on a GPU.
#pragma once

#include "bindings/extensions/arrays.hpp"
#include "host/batch/env_batch.hpp"

namespace dagpool {

using Part = std::pair<int32_t, int32_t>;  // the environments' begin and end

using Shape = std::vector<py::ssize_t>;

inline Shape shape_of(const ObservationField& field) {
  const auto [length, columns] = field.shape;
  return columns == ObservationField::kVector ? Shape{length} : Shape{length, columns};
}

// The arrays of one observation by name. Python's `allocate(name, shape, dtype)` provides them, as
// NumPy arrays or torch tensors.
class ArraySet {
 public:
  ArraySet(const EnvBatch& batch, const GraphSize& size, const py::function& allocate) {
    const EnvBatchOptions& options = batch.options();
    const int32_t executors = batch.cluster().num_executors;
    const Dimensions dimensions =
        options.padding ? options.padding->dimensions(executors, options.allow_decline)
                        : Dimensions{size.envs, size.jobs, size.rows, size.edges, executors, 0};
    for_each_field(pointers, dimensions, [&]<class T>(T*& pointer, const ObservationField& field) {
      if (!field.is_in(options.padding.has_value(), options.job_info)) return;
      Shape shape = shape_of(field);
      if (options.padding) shape.insert(shape.begin(), size.envs);
      const py::object array = allocate(field.name, shape, py::dtype::of<T>());
      pointer = static_cast<T*>(address_of(array));
      named[field.name] = array;
    });
  }

  GraphArrays pointers;
  py::dict named;

 private:
  static void* address_of(const py::object& array) {
    if (py::isinstance<py::array>(array)) return array.cast<py::array>().mutable_data();
    return PyLong_AsVoidPtr(array.attr("data_ptr")().ptr());
  }
};

}  // namespace dagpool
