// The parts of the extension dagpool._core, which does not depend on libtorch.
#pragma once

#include "bindings/arrays.hpp"

namespace dagpool {

void bind_environment(py::module_& module);  // workloads, settings and the single environment
void bind_schedulers(py::module_& module);   // heuristics, networks and playing batches with them

}  // namespace dagpool
