// The parts of the extension dagpool._core, which does not depend on libtorch.
#pragma once

#include "bindings/arrays.hpp"

namespace dagpool {

void bind_workload(py::module_& module);
void bind_settings(py::module_& module);    // workloads, limits and an environment's settings
void bind_schedulers(py::module_& module);  // heuristics, networks and playing rollouts with them
void bind_env_batch(py::module_& module);   // the environments that Python steps
void bind_learning(py::module_& module);    // returns and baselines

}  // namespace dagpool
