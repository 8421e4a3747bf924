#include "bindings/extensions/core.hpp"
#include "host/heuristics/heuristics.hpp"
#include "host/plugin/replay.hpp"

namespace dagpool {

void bind_plugin(py::module_& module) {
  module.attr("DEPLOYMENT_FORMAT") = kDeploymentFormat;
  py::class_<Deployment>(module, "Deployment")
      .def(py::init([](const std::string& folder) { return read_deployment(folder); }))
      .def(
          "replay",
          [](const Deployment& self, const EnvConfig& config, uint64_t seed,
             const std::string& sparks_order, Time share_window,
             const std::vector<Fingerprints>& fingerprints, Recording recording) {
            const std::optional<Order> order =
                make_heuristic(sparks_order)->as_heuristic()->order();
            if (!order) reject(sparks_order, " is not an order");
            return replay_with_plugin(config, seed, *order, self, share_window, fingerprints,
                                      recording);
          },
          WithoutGil());
}

}  // namespace dagpool
