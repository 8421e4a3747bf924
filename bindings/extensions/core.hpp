// The parts of the extension dagpool._core, which does not depend on libtorch.
#pragma once

#include "bindings/extensions/arrays.hpp"

namespace dagpool {

// CMake writes these into a file of their own, so that a new commit compiles nothing else again.
extern const char* const kCommit;
extern const char* const kCompiler;
extern const char* const kTorchVersion;  // empty if it was built without

void bind_workload(py::module_& module);
void bind_settings(py::module_& module);    // limits, and the tables of settings
void bind_schedulers(py::module_& module);  // threads, heuristics, and single decisions
void bind_observation_batch(py::module_& module);
void bind_networks(py::module_& module);
void bind_python_schedulers(py::module_& module);
void bind_explain(py::module_& module);
void bind_rollouts(py::module_& module);   // the batches that the engine plays by itself
void bind_env_batch(py::module_& module);  // the environments that Python steps
void bind_learning(py::module_& module);   // returns and baselines
void bind_plugin(py::module_& module);     // the plug-in's engine, for replays

}  // namespace dagpool
