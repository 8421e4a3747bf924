// Stands in for CUDA's header, so that the files of cuda/ compile as C++ and run on the CPU.
//
// It is unkind on purpose, to show the faults that a real GPU would often forgive:
//   - a block's threads run one at a time, in random order, each up to a barrier or a shuffle
//   - threads that wait at different barriers, or for a lane that has returned, abort the test
//   - nothing in a stream runs until the host waits for that very stream, or for an event in it
//   - new device and shared memory is full of NaN, and the host faults if it touches device memory
//   - the limits on launches, on shared memory and on alignment (through UBSan) are enforced
//   - while a graph is recorded, waiting, allocating, loading a kernel and copying memory that is
//     not pinned all fail
//   - there are two GPUs, and a stream works only while its own is current, and on its own memory
//   - a test can make the driver fail, or leave a GPU without code
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <mutex>
#include <set>
#include <tuple>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's names.

#define CUDART_VERSION 13000
#define __global__
#define __shared__ static
#define __device__
#define __grid_constant__
#define __launch_bounds__(...)
#define DAGPOOL_NOINLINE __attribute__((noinline))

struct dim3 {
  dim3() = default;
  explicit dim3(unsigned size) : x(size) {}
  unsigned x = 1;
};

enum cudaError_t : uint8_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorInvalidDevice,
  cudaErrorStreamCaptureUnsupported,
  cudaErrorInvalidResourceHandle,
  cudaErrorNoKernelImageForDevice,
  cudaErrorNoDevice,
  cudaErrorInsufficientDriver,
  cudaErrorSystemDriverMismatch,
};
enum cudaMemcpyKind : uint8_t { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned cudaEventDisableTiming = 2;
inline constexpr unsigned cudaEnableDefault = 0;

struct CUstream_st;
using cudaStream_t = CUstream_st*;
struct CUevent_st;
using cudaEvent_t = CUevent_st*;
struct CUgraph_st;
using cudaGraph_t = CUgraph_st*;
struct CUgraphExec_st;
using cudaGraphExec_t = CUgraphExec_st*;
enum cudaStreamCaptureMode : uint8_t { cudaStreamCaptureModeThreadLocal };

struct cudaDeviceProp {
  char name[256];  // NOLINT(*-avoid-c-arrays)
  int multiProcessorCount;
  int major;
  int minor;
};

struct cudaFuncAttributes {};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

namespace emulator {

using Lanes = std::array<uint64_t, 32>;

// For kernels.
void* shared_memory();
void barrier(int line);
// Waits for the whole warp, and returns the value of each lane.
const Lanes& exchange(unsigned mask, uint64_t value, int line);
int lane();

// For the runtime, which serves one of the host's threads at a time.
inline std::recursive_mutex driver;
void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& kernel);
cudaError_t load(const void* kernel);
cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> kernel);
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
int active_device();  // makes GPU 0 current if none is, as most calls do
bool is_recording();
bool on_device(const void* pointer, size_t bytes);
void poison(void* memory, size_t bytes);

// For tests of what happens on a faulty machine.
struct Faults {
  int driver_version = CUDART_VERSION;
  cudaError_t driver_error = cudaSuccess;  // of every call that starts the driver
  bool no_kernel_image = false;
  bool broken_shuffles = false;  // __shfl_xor_sync returns a lane's own value
};
inline Faults faults;

// As in a new process, without faults, contexts or loaded kernels.
void restart();
// The GPUs that have been current, which on a real one takes memory for good.
inline std::set<int> contexts;
size_t device_bytes_in_use();  // on all GPUs

// Calls to the runtime, for tests of what a step costs. Recording a graph counts as one call.
struct Calls {
  int64_t launches_and_copies = 0;
  int64_t graph_launches = 0;
  int64_t recordings = 0;
  int64_t allocations = 0;
  size_t pageable_bytes = 0;  // copied from or to host memory that is not pinned
  int64_t waits = 0;
  int64_t waits_with_other_work = 0;  // queued on another stream
};
inline Calls calls;

template <class T>
T shuffle(unsigned mask, T value, int from, int line) {
  static_assert(sizeof(T) <= sizeof(uint64_t));
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, &exchange(mask, bits, line).at(from), sizeof value);
  return value;
}

template <class Predicate>
unsigned lanes_where(const Lanes& lanes, const Predicate& predicate) {
  unsigned mask = 0;
  for (size_t at = 0; at < lanes.size(); ++at) mask |= (predicate(lanes.at(at)) ? 1U : 0U) << at;
  return mask;
}

}  // namespace emulator

inline dim3 threadIdx, blockIdx, gridDim;

struct alignas(16) float4 {
  float x, y, z, w;
};
inline void __stwb(float4* to, float4 value) {
  *to = value;
}

inline void __syncthreads(int line = __builtin_LINE()) {
  emulator::barrier(line);
}
inline void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE()) {
  emulator::exchange(mask, 0, line);
}
template <class T>
T __shfl_sync(unsigned mask, T value, int from, int line = __builtin_LINE()) {
  return emulator::shuffle(mask, value, from, line);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int line = __builtin_LINE()) {
  const int from = emulator::lane() ^ (emulator::faults.broken_shuffles ? 0 : bits);
  return emulator::shuffle(mask, value, from, line);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance, int line = __builtin_LINE()) {
  const int own = emulator::lane();
  return emulator::shuffle(mask, value, own >= distance ? own - distance : own, line);
}
inline unsigned __ballot_sync(unsigned mask, int predicate, int line = __builtin_LINE()) {
  return emulator::lanes_where(emulator::exchange(mask, predicate != 0 ? 1 : 0, line),
                               [](uint64_t other) { return other != 0; });
}
inline unsigned __match_any_sync(unsigned mask, int value, int line = __builtin_LINE()) {
  const auto own = static_cast<uint64_t>(value);
  return emulator::lanes_where(emulator::exchange(mask, own, line),
                               [&](uint64_t other) { return other == own; });
}
inline int __popc(unsigned bits) {
  return std::popcount(bits);
}
inline int __clz(int bits) {
  return std::countl_zero(static_cast<unsigned>(bits));
}

const char* cudaGetErrorString(cudaError_t error);
const char* cudaGetErrorName(cudaError_t error);
cudaError_t cudaGetLastError();
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaRuntimeGetVersion(int* version);
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             uint64_t flags);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMalloc(void** pointer, size_t bytes);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaMallocHost(void** pointer, size_t bytes);
cudaError_t cudaFreeHost(void* pointer);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          uint64_t flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);

template <class... Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/,
                                  void (*kernel)(Parameters...)) {
  return emulator::load(reinterpret_cast<const void*>(kernel));
}

// The arguments are copied at once, as CUDA does.
template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ...) <= 4096, "too many bytes of kernel parameters");
  static_assert((std::is_trivially_copyable_v<Parameters> && ...));
  if (const cudaError_t error = cudaFuncGetAttributes(nullptr, kernel)) return error;
  return emulator::launch(*config, [kernel, copies = std::tuple<Parameters...>(arguments...)] {
    std::apply(kernel, copies);
  });
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
