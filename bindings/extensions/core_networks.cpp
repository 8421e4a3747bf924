#include <pybind11/functional.h>

#include "bindings/extensions/core.hpp"
#include "host/network/simd_network.hpp"
#include "host/observation/observation_batch.hpp"

namespace dagpool {

using namespace py::literals;

namespace {

py::list table_of(const std::vector<FeatureRow>& rows) {
  constexpr std::array kLevels{"cluster", "job", "stage", "pair", "count"};
  py::list table;
  for (const FeatureRow& row : rows) {
    table.append(py::make_tuple(row.name, kLevels.at(static_cast<size_t>(row.level)), row.formula));
  }
  return table;
}

// Python is given a pointer, because it would be given a copy of a reference.
OwnFeatures own_features(int32_t count,
                         const std::optional<std::function<void(ObservationBatch*)>>& fill) {
  return {count, [fill](ObservationBatch& batch) { fill.value()(&batch); }};
}

}  // namespace

void bind_networks(py::module_& module) {
  py::enum_<ActivationKind>(module, "ActivationKind")
      .value("LeakyReLU", ActivationKind::kLeakyRelu)
      .value("ReLU", ActivationKind::kRelu)
      .value("Tanh", ActivationKind::kTanh)
      .value("ELU", ActivationKind::kElu)
      .value("GELU", ActivationKind::kGelu)
      .value("GELUTanh", ActivationKind::kGeluTanh)
      .value("SiLU", ActivationKind::kSilu)
      .value("Sigmoid", ActivationKind::kSigmoid);
  py::enum_<Variant> variants(module, "Variant");
  for (size_t index = 0; index < kVariantNames.size(); ++index) {
    variants.value(kVariantNames.at(index), static_cast<Variant>(index));
  }
  module.def("feature_table", [](Variant variant) { return table_of(feature_rows(variant)); });
  module.attr("COUNT_FEATURES") = table_of(Features::FlatCounts::rows());
  module.attr("SIGNAL_FEATURES") = table_of(Features::OfSignal::rows());
  module.def("is_flat", [](Variant variant) { return is_flat(variant); });
  module.attr("MAX_OWN_FEATURES") = OwnFeatures::kMost;
  py::class_<OwnFeatures>(module, "OwnFeatures").def(py::init(&own_features), "count"_a, "fill"_a);
  py::class_<MlpSpec>(module, "MlpSpec")
      .def(py::init<std::vector<int32_t>, ActivationKind, float>(), "hidden"_a, "activation"_a,
           "parameter"_a);

  module.attr("MAX_WIDTH") = Architecture::kMaxWidth;
  module.attr("MAX_HIDDEN_LAYERS") = Architecture::kMaxHiddenLayers;
  py::class_<Architecture>(module, "Architecture")
      .def(py::init<int32_t, MlpSpec, MlpSpec, Variant, FeatureScales, OwnFeatures, bool>(),
           "embed_dim"_a, "graph"_a, "head"_a, "variant"_a,
           py::arg_v("scales", FeatureScales(), "..."), py::arg_v("own", OwnFeatures(), "..."),
           "waits"_a = false)
      .def_property_readonly("why_kernels_cannot_run", &why_kernels_cannot_run)
      .def("initial_weights", [](const Architecture& self,
                                 uint64_t seed) { return array_of(self.initial_weights(seed)); })
      .def("layers_with_features",
           [](const Architecture& self) {
             py::dict counts;  // of the features with which each one's input begins
             for (int index = 0; index < kNumBlocks; ++index) {
               const auto block = static_cast<Block>(index);
               if (self.layers(block).empty()) continue;
               counts[py::str(self.layers(block).front().name)] = self.features_of(block);
             }
             return counts;
           })
      .def("tensor_shapes", [](const Architecture& self) {
        py::dict shapes;  // in the order of the flat weights
        for (int block = 0; block < kNumBlocks; ++block) {
          for (const LinearSpec& layer : self.layers(static_cast<Block>(block))) {
            shapes[py::str(layer.name + ".weight")] = py::make_tuple(layer.outputs, layer.inputs);
            shapes[py::str(layer.name + ".bias")] = py::make_tuple(layer.outputs);
          }
        }
        return shapes;
      });

  module.def("simd_name", [] { return name_of(default_instruction_set()); });
  module.def(
      "simd_network",
      [](const Architecture& architecture, ThreadPool& pool) -> std::unique_ptr<Network> {
        return std::make_unique<SimdNetwork>(architecture, pool);
      },
      py::keep_alive<0, 2>());
}

}  // namespace dagpool
