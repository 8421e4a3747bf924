// dagpool._cuda on the emulator, with a stream in place of torch's. Its kernels can write to
// tensors on the CPU.
#include "bindings/extensions/frame_sender.hpp"

PYBIND11_MODULE(sender_emulated, module) {
  namespace py = pybind11;
  using dagpool::cuda::Stream;
  dagpool::bind_frame_sender(module);
  py::class_<Stream>(module, "Stream", py::module_local())
      .def(py::init())
      .def("synchronize", &Stream::synchronize)
      .def_property_readonly("cuda_stream", [](const Stream& self) {
        return reinterpret_cast<uintptr_t>(self.handle());
      });
}
