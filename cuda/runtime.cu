#include <nvtx3/nvToolsExt.h>

#include "cuda/launch.cuh"
#include "cuda/runtime.hpp"

namespace dagpool::cuda {

int device_count() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

void use_device(int device) {
  check(cudaSetDevice(device), "cudaSetDevice");
}

DeviceInfo device_info(int device) {
  use_device(device);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  return {&properties.name[0], properties.multiProcessorCount, free_bytes};
}

void* allocate(Memory memory, size_t bytes) {
  void* pointer = nullptr;
  check(memory == Memory::kDevice ? cudaMalloc(&pointer, bytes) : cudaMallocHost(&pointer, bytes),
        concat("allocating ", bytes, " bytes").c_str());
  return pointer;
}

// An error here is an earlier one's echo, and that has been reported.
void deallocate(Memory memory, void* pointer) noexcept {
  if (memory == Memory::kDevice) {
    cudaFree(pointer);
  } else {
    cudaFreeHost(pointer);
  }
}

Stream::Stream() {
  check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
}

Stream::~Stream() {
  cudaStreamSynchronize(handle_);
  cudaStreamDestroy(handle_);
}

void Stream::synchronize() {
  check(cudaStreamSynchronize(handle_), "cudaStreamSynchronize");
}

void Stream::copy(void* to, const void* from, size_t bytes, bool to_device) {
  if (bytes == 0) return;
  const cudaMemcpyKind kind = to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  check(cudaMemcpyAsync(to, from, bytes, kind, handle_), "cudaMemcpyAsync");
}

Graph::Graph(Stream& stream, const std::function<void()>& queue_work) {
  check(cudaStreamBeginCapture(stream.handle(), cudaStreamCaptureModeThreadLocal),
        "cudaStreamBeginCapture");
  cudaGraph_t recorded = nullptr;
  try {
    queue_work();
  } catch (...) {
    // The stream is of no use until its capture ends.
    if (cudaStreamEndCapture(stream.handle(), &recorded) == cudaSuccess) cudaGraphDestroy(recorded);
    cudaGetLastError();
    throw;
  }
  check(cudaStreamEndCapture(stream.handle(), &recorded), "cudaStreamEndCapture");
  cudaGraphExec_t graph = nullptr;
  const cudaError_t error = cudaGraphInstantiateWithFlags(&graph, recorded, 0);
  cudaGraphDestroy(recorded);
  check(error, "cudaGraphInstantiateWithFlags");
  graph_.reset(graph);
}

void Graph::launch(Stream& stream) const {
  check(cudaGraphLaunch(graph_.get(), stream.handle()), "cudaGraphLaunch");
}

void Graph::Destroy::operator()(CUgraphExec_st* graph) const {
  cudaGraphExecDestroy(graph);
}

Range::Range(const char* name) {
  nvtxRangePushA(name);
}

Range::~Range() {
  nvtxRangePop();
}

}  // namespace dagpool::cuda
