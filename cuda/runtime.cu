#include <nvtx3/nvToolsExt.h>

#include "cuda/launch.cuh"
#include "cuda/runtime.hpp"

namespace dagpool::cuda {
namespace {

// For destructors. An error here is an earlier one's echo, and that has been reported.
template <class Release>
void release_on(int device, const Release& release) noexcept {
  try {
    const DeviceGuard guard(device);
    release();
  } catch (const std::exception&) {
    release();
  }
  cudaGetLastError();
}

}  // namespace

void* allocate(Memory memory, size_t bytes) {
  void* pointer = nullptr;
  check(memory == Memory::kDevice ? cudaMalloc(&pointer, bytes) : cudaMallocHost(&pointer, bytes),
        concat("allocating ", bytes, " bytes").c_str());
  return pointer;
}

void deallocate(Memory memory, int device, void* pointer) noexcept {
  release_on(device,
             [&] { memory == Memory::kDevice ? cudaFree(pointer) : cudaFreeHost(pointer); });
}

void* PinnedResource::do_allocate(size_t bytes, size_t /*alignment*/) {
  const DeviceGuard guard(device_);
  return cuda::allocate(Memory::kPinned, bytes);
}

void PinnedResource::do_deallocate(void* pointer, size_t /*bytes*/, size_t /*alignment*/) {
  cuda::deallocate(Memory::kPinned, device_, pointer);
}

Stream::Stream() {
  check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
}

Stream::~Stream() {
  if (is_borrowed_) return;
  release_on(device_, [&] {
    cudaStreamSynchronize(handle_);
    cudaStreamDestroy(handle_);
  });
}

void Stream::synchronize() {
  check(cudaStreamSynchronize(handle_), "cudaStreamSynchronize");
}

void Stream::copy(void* to, const void* from, size_t bytes, bool to_device) {
  if (bytes == 0) return;
  const cudaMemcpyKind kind = to_device ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  check(cudaMemcpyAsync(to, from, bytes, kind, handle_), "cudaMemcpyAsync");
}

Event::Event() {
  check(cudaEventCreateWithFlags(&handle_, cudaEventDisableTiming), "cudaEventCreateWithFlags");
}

Event::~Event() {
  release_on(device_, [&] {
    cudaEventSynchronize(handle_);
    cudaEventDestroy(handle_);
  });
}

void Event::record(Stream& stream) {
  check(cudaEventRecord(handle_, stream.handle()), "cudaEventRecord");
}

void Event::wait() {
  check(cudaEventSynchronize(handle_), "cudaEventSynchronize");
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
  graph_ = {graph, {current_device()}};
}

void Graph::launch(Stream& stream) const {
  check(cudaGraphLaunch(graph_.get(), stream.handle()), "cudaGraphLaunch");
}

void Graph::Destroy::operator()(CUgraphExec_st* graph) const {
  release_on(device, [&] { cudaGraphExecDestroy(graph); });
}

Range::Range(const char* name) {
  nvtxRangePushA(name);
}

Range::~Range() {
  nvtxRangePop();
}

}  // namespace dagpool::cuda
