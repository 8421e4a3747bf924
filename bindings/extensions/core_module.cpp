#include "bindings/extensions/core.hpp"

PYBIND11_MODULE(_core, module) {
  module.doc() = "dagpool's simulator and CPU kernels. Private: use the dagpool package.";
  // This is here because it must be known before the extension that needs that torch is loaded.
  module.attr("BUILT_WITH_TORCH") = dagpool::kTorchVersion;
  module.attr("COMMIT") = dagpool::kCommit;
  module.attr("COMPILER") = dagpool::kCompiler;
  // A class must be bound before a signature names it, or the stubs would lack its name.
  dagpool::bind_workload(module);
  dagpool::bind_settings(module);
  dagpool::bind_schedulers(module);
  dagpool::bind_observation_batch(module);
  dagpool::bind_networks(module);
  dagpool::bind_rollouts(module);
  dagpool::bind_python_schedulers(module);
  dagpool::bind_explain(module);
  dagpool::bind_env_batch(module);
  dagpool::bind_learning(module);
  dagpool::bind_plugin(module);
}
