// The one way by which observations reach Python: named arrays, on the host or on a GPU.
#pragma once

#include "bindings/extensions/arrays.hpp"
#include "host/batch/env_batch.hpp"
#include "host/observation/observation_batch.hpp"

namespace dagpool {

using Part = std::pair<int32_t, int32_t>;  // the environments' begin and end

using Shape = std::vector<py::ssize_t>;

inline Shape shape_of(const ObservationField& field) {
  const auto [length, columns] = field.shape;
  if (columns == ObservationField::kNumber) return {};
  return columns == ObservationField::kVector ? Shape{length} : Shape{length, columns};
}

// An ObservationBatch's.
inline constexpr Form kFullyPacked{Form::kPacked, Form::kJobInfo | Form::kExtended};
// A set of arrays has a bit for each of a form's, in the order of the table.
inline constexpr uint64_t kAllArrays = UINT64_MAX;

inline Form form_of(const EnvBatchOptions& options) {
  return {options.padding ? Form::kPadded : Form::kPacked,
          (options.job_info ? Form::kJobInfo : 0) | (options.extended ? Form::kExtended : 0)};
}

// Adds the arrays that come with the cluster, and not by choice.
inline Form form_in(Form form, const Dimensions& dimensions) {
  return {form.kind, form.extras | (dimensions.classes > 0 ? Form::kClasses : 0) |
                         (dimensions.signal ? Form::kSignal : 0)};
}

// Python's `allocate(name, shape, dtype)` provides the arrays, as NumPy's or as torch tensors. If
// it is None, they are new NumPy arrays.
class ArraySet {
 public:
  ArraySet(const EnvBatch& batch, const GraphSize& size, const py::object& allocate) {
    const auto& padding = batch.options().padding;
    if (!padding) {
      provide_packed(form_of(batch.options()), size, batch.cluster(), allocate, kAllArrays);
      return;
    }
    const Dimensions dimensions =
        padding->dimensions(batch.cluster().num_executors, batch.cluster().num_classes,
                            batch.actions(), batch.options().extended);
    provide(form_of(batch.options()), dimensions, {size.envs}, allocate, kAllArrays);
  }
  ArraySet(Form form, const GraphSize& size, const ClusterView& cluster, FeatureScales scales,
           const py::object& allocate, uint64_t wanted = kAllArrays) {
    pointers.factors = factors_of(scales);
    provide_packed(form, size, cluster, allocate, wanted);
  }
  ArraySet(const ArraySet&) = delete;

  // Once they have been written.
  [[nodiscard]] py::dict named() const {
    for (const auto& [name, value] : std::span(numbers_).first(num_numbers_)) named_[name] = value;
    return named_;
  }

  GraphArrays pointers;

 private:
  void provide(Form form, const Dimensions& dimensions, const Shape& outer,
               const py::object& allocate, uint64_t wanted) {
    form = form_in(form, dimensions);
    for_each_field(pointers, dimensions, [&]<class T>(T*& pointer, const ObservationField& field) {
      if (!field.is_in(form) || (std::exchange(wanted, wanted >> 1) & 1) == 0) return;
      if (field.shape.columns == ObservationField::kNumber) {
        numbers_.at(num_numbers_).first = field.name;
        pointer = reinterpret_cast<T*>(&numbers_.at(num_numbers_++).second);
      } else {
        pointer = static_cast<T*>(add_array(field, py::dtype::of<T>(), outer, allocate));
      }
    });
  }

  // Making an array takes longer than filling it, so the vectors that are not wanted go to a
  // scratch. The matrices, which are slow to fill, stay null.
  void provide_packed(Form form, const GraphSize& size, const ClusterView& cluster,
                      const py::object& allocate, uint64_t wanted) {
    const bool extended = (form.extras & Form::kExtended) != 0;
    const Dimensions dimensions{
        size.envs, size.jobs, size.rows,           size.edges,      cluster.num_executors,
        0,         extended,  cluster.num_classes, size.candidates, cluster.has_signal()};
    provide(form, dimensions, {}, allocate, wanted);
    if (form.kind == Form::kPacked && wanted == kAllArrays) return;
    thread_local std::vector<int64_t> scratch;
    scratch.resize(std::max<size_t>(scratch.size(), size.envs + size.rows + 1));
    for_each_field(pointers, dimensions, [&]<class T>(T*& pointer, const ObservationField& field) {
      if (pointer == nullptr && field.is_in(form_in({Form::kPacked, form.extras}, dimensions)) &&
          field.shape.columns == ObservationField::kVector) {
        pointer = reinterpret_cast<T*>(scratch.data());
      }
    });
  }

  // Returns its address.
  void* add_array(const ObservationField& field, const py::dtype& type, const Shape& outer,
                  const py::object& allocate) {
    Shape shape = shape_of(field);
    shape.insert(shape.begin(), outer.begin(), outer.end());
    const py::object array =
        allocate.is_none() ? py::array(type, std::move(shape)) : allocate(field.name, shape, type);
    named_[field.name] = array;
    if (py::isinstance<py::array>(array))
      return py::reinterpret_borrow<py::array>(array).mutable_data();
    return PyLong_AsVoidPtr(array.attr("data_ptr")().ptr());
  }

  py::dict named_;
  std::array<std::pair<const char*, int64_t>, 8> numbers_{};
  size_t num_numbers_ = 0;
};

inline py::dict observe_graph(const Frame& frame, const ClusterView& cluster, int extras) {
  if (cluster.actions.has(Decision::kOrder)) extras |= Form::kOrders;
  const ArraySet arrays({Form::kGraph, extras}, GraphSize::of(frame), cluster, {}, py::none());
  write_graph(frame, cluster, arrays.pointers);
  return arrays.named();
}

}  // namespace dagpool
