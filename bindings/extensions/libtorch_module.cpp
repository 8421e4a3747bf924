// The extension dagpool._libtorch, which alone is bound to the torch that it was built with.
// dagpool._base.libtorch imports it, when a run needs the network in plain libtorch.
#include <pybind11/pybind11.h>

#include "trainers/torch_network.hpp"

PYBIND11_MODULE(_libtorch, module) {
  module.doc() = "dagpool's network in plain libtorch. Private: use the dagpool package.";
  module.attr("MAKE_NETWORK") =
      pybind11::capsule(reinterpret_cast<void*>(dagpool::make_torch_network));
}
