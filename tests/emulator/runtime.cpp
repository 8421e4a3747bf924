// The memory, streams, events and graphs of the small emulated GPUs.
#include <cuda_runtime.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <deque>
#include <map>
#include <memory>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming)
struct CUstream_st {
  int device = emulator::active_device();
  std::deque<std::function<void()>> queued;
  std::shared_ptr<size_t> num_done = std::make_shared<size_t>();
};
struct CUevent_st {
  cudaStream_t stream = nullptr;  // may be gone, once its work is done
  std::shared_ptr<size_t> num_done = std::make_shared<size_t>();
  size_t position = 0;
};
struct CUgraph_st : CUstream_st {};
struct CUgraphExec_st : CUstream_st {};
// NOLINTEND(readability-identifier-naming)

namespace emulator {
namespace {

constexpr size_t kDeviceBytes = size_t{2} << 30;
// More needs an opt-in, which cuda/ does not make. A T4 would then stop at 64 KB.
constexpr size_t kSharedBytes = size_t{48} << 10;
constexpr size_t kRedZone = 4096;

struct Allocation {
  size_t bytes;
  int device;  // kHost for pinned memory
};
constexpr int kHost = -1;

std::map<const std::byte*, Allocation> allocations;
size_t num_queued = 0;  // in all streams

thread_local cudaStream_t recorded_stream = nullptr;
thread_local cudaGraph_t recording = nullptr;

bool within(int device, const void* pointer, size_t bytes) {
  const auto* start = static_cast<const std::byte*>(pointer);
  auto after = allocations.upper_bound(start);
  if (after == allocations.begin()) return false;
  --after;
  return after->second.device == device && start + bytes <= after->first + after->second.bytes;
}

size_t bytes_on(int device) {
  size_t total = 0;
  for (const auto& [start, allocation] : allocations)
    total += allocation.device == device ? allocation.bytes : 0;
  return total;
}

size_t mapped_bytes(size_t bytes) {
  return (bytes / kRedZone + 2) * kRedZone;
}

// A GPU's memory can be touched only while the work of one of its streams runs.
void protect_memory(int device, int protection) {
  for (const auto& [start, allocation] : allocations) {
    if (allocation.device != device) continue;
    mprotect(const_cast<std::byte*>(start), mapped_bytes(allocation.bytes), protection);
  }
}

// The host waits for the first `position` pieces of work that the stream was ever given.
void run_until(cudaStream_t stream, size_t position) {
  num_queued -= position - *stream->num_done;
  ++calls.waits;
  calls.waits_with_other_work += num_queued > 0 ? 1 : 0;
  protect_memory(stream->device, PROT_READ | PROT_WRITE);
  for (; *stream->num_done < position; ++*stream->num_done) {
    stream->queued.front()();
    stream->queued.pop_front();
  }
  protect_memory(stream->device, PROT_NONE);
}

}  // namespace

// NaN as floats and as doubles, and far out of range as indices.
void poison(void* memory, size_t bytes) {
  std::fill_n(static_cast<uint16_t*>(memory), bytes / 2, uint16_t{0x7FFF});
}

bool is_recording() {
  return recording != nullptr;
}

bool on_device(const void* pointer, size_t bytes) {
  const std::scoped_lock lock(driver);
  return within(active_device(), pointer, bytes);
}

size_t device_bytes_in_use() {
  return bytes_on(0) + bytes_on(1);
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::scoped_lock lock(driver);
  if (stream->device != active_device()) return cudaErrorInvalidResourceHandle;
  if (stream == recorded_stream) {
    recording->queued.push_back(std::move(work));
    return cudaSuccess;
  }
  stream->queued.push_back(std::move(work));
  ++num_queued;
  ++calls.launches_and_copies;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> kernel) {
  const unsigned threads = config.blockDim.x;
  if (config.gridDim.x == 0 || config.gridDim.x > INT32_MAX || threads == 0 || threads > 1024 ||
      config.dynamicSmemBytes > kSharedBytes) {
    return cudaErrorInvalidConfiguration;
  }
  return enqueue(config.stream, [config, kernel = std::move(kernel)] { run_grid(config, kernel); });
}

}  // namespace emulator

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::scoped_lock lock(emulator::driver);
  *total = emulator::kDeviceBytes;
  *free = *total - emulator::bytes_on(emulator::active_device());
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  const std::scoped_lock lock(emulator::driver);
  if (emulator::recording != nullptr) return cudaErrorStreamCaptureUnsupported;
  ++emulator::calls.allocations;
  if (bytes > emulator::kDeviceBytes - emulator::bytes_on(emulator::active_device())) {
    return cudaErrorMemoryAllocation;
  }
  const size_t mapped = emulator::mapped_bytes(bytes);
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  emulator::poison(start, bytes);
  ASAN_POISON_MEMORY_REGION(start + bytes, mapped - bytes);
  mprotect(start, mapped, PROT_NONE);
  emulator::allocations[start] = {bytes, emulator::active_device()};
  *pointer = start;
  return cudaSuccess;
}

// Unlike CUDA's it does not wait, so queued work that still needs the memory faults.
cudaError_t cudaFree(void* pointer) {
  const std::scoped_lock lock(emulator::driver);
  emulator::active_device();
  const auto allocation = emulator::allocations.extract(static_cast<std::byte*>(pointer));
  if (allocation.empty()) return cudaErrorInvalidValue;
  const size_t mapped = emulator::mapped_bytes(allocation.mapped().bytes);
  ASAN_UNPOISON_MEMORY_REGION(pointer, mapped);
  munmap(pointer, mapped);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  const std::scoped_lock lock(emulator::driver);
  if (emulator::recording != nullptr) return cudaErrorStreamCaptureUnsupported;
  ++emulator::calls.allocations;
  *pointer = ::operator new(bytes);
  emulator::active_device();
  emulator::allocations[static_cast<std::byte*>(*pointer)] = {bytes, emulator::kHost};
  emulator::poison(*pointer, bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* pointer) {
  const std::scoped_lock lock(emulator::driver);
  emulator::active_device();
  emulator::allocations.erase(static_cast<std::byte*>(pointer));
  ::operator delete(pointer);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::scoped_lock lock(emulator::driver);
  if (emulator::recording != nullptr) return cudaErrorStreamCaptureUnsupported;
  emulator::run_until(stream, *stream->num_done + stream->queued.size());
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream, stream->num_done, *stream->num_done + stream->queued.size()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::scoped_lock lock(emulator::driver);
  if (*event->num_done < event->position) emulator::run_until(event->stream, event->position);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const std::scoped_lock lock(emulator::driver);
  const bool to_device = kind == cudaMemcpyHostToDevice;
  if (emulator::on_device(to, bytes) != to_device ||
      emulator::on_device(from, bytes) == to_device) {
    return cudaErrorInvalidValue;
  }
  if (!emulator::within(emulator::kHost, to_device ? from : to, bytes)) {
    if (stream == emulator::recorded_stream) return cudaErrorStreamCaptureUnsupported;
    emulator::calls.pageable_bytes += bytes;
  }
  return emulator::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const std::scoped_lock lock(emulator::driver);
  if (emulator::recording != nullptr) return cudaErrorStreamCaptureUnsupported;
  emulator::recorded_stream = stream;
  emulator::recording = new CUgraph_st;
  ++emulator::calls.recordings;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (stream != emulator::recorded_stream) return cudaErrorInvalidValue;
  emulator::recorded_stream = nullptr;
  *graph = std::exchange(emulator::recording, nullptr);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          uint64_t /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const std::scoped_lock lock(emulator::driver);
  if (stream->device != emulator::active_device()) return cudaErrorInvalidResourceHandle;
  stream->queued.insert(stream->queued.end(), executable->queued.begin(), executable->queued.end());
  emulator::num_queued += executable->queued.size();
  ++emulator::calls.graph_launches;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
