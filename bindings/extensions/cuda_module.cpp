// The extension dagpool._cuda, in builds with nvcc. Like dagpool._core, whose types it takes, it
// does not depend on libtorch, so environments on a GPU outlive an upgrade of torch too.
#include "bindings/extensions/frame_sender.hpp"

PYBIND11_MODULE(_cuda, module) {
  module.doc() = "dagpool's observations on a GPU. Private: use the dagpool package.";
  dagpool::bind_frame_sender(module);
}
