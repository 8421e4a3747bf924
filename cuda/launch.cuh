// What every file of kernels needs: error checks, launches, and a block's shared memory.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <stdexcept>

#include "cuda/runtime.hpp"
#include "host/support/errors.hpp"
#include "host/support/types.hpp"

// The emulator cannot define __noinline__, which the standard library uses as an attribute's name.
#ifdef __CUDACC__
#define DAGPOOL_NOINLINE __noinline__
#endif

namespace dagpool::cuda {

inline constexpr int kThreads = 128;  // in every block
inline constexpr int kWarpSize = 32;
inline constexpr int kWarps = kThreads / kWarpSize;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

// Throws the driver's own words, with its version and the runtime's.
[[noreturn]] void fail(cudaError_t error, const char* what);

inline void check(cudaError_t error, const char* what) {
  if (error != cudaSuccess) fail(error, what);
}

__device__ inline int thread_index() {
  return static_cast<int>(threadIdx.x);
}
__device__ inline int lane_index() {
  return thread_index() % kWarpSize;
}
__device__ inline int warp_index() {
  return thread_index() / kWarpSize;
}
__device__ inline int block_index() {
  return static_cast<int>(blockIdx.x);
}
__device__ inline int num_blocks() {
  return static_cast<int>(gridDim.x);
}

// Calls body(i) for each i below count, spread over the whole grid.
template <class Body>
__device__ void for_each_in_grid(int64_t count, const Body& body) {
  const int64_t stride = int64_t{num_blocks()} * kThreads;
  for (int64_t at = int64_t{block_index()} * kThreads + thread_index(); at < count; at += stride) {
    body(at);
  }
}

// Enough blocks for a thread to each of `count` items, up to a number that fills any GPU.
inline int blocks_for(int64_t count) {
  return static_cast<int>(std::clamp<int64_t>((count + kThreads - 1) / kThreads, 1, 4096));
}

// The block's shared memory, uninitialised. The kernel must be launched with sizeof(T) of it.
template <class T>
__device__ T& shared_memory() {
#ifdef __CUDACC__
  extern __shared__ __align__(16) unsigned char bytes[];
#else
  void* bytes = emulator::shared_memory();
#endif
  return *reinterpret_cast<T*>(bytes);
}

// CUDA would otherwise load the kernel at its first launch, which may allocate and wait for the
// whole device. It fails here if the build has no code for this GPU.
template <class... Parameters>
void load(const char* name, void (*kernel)(Parameters...)) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), concat("loading ", name).c_str());
}

template <class... Parameters, class... Arguments>
void launch(const char* name, void (*kernel)(Parameters...), int blocks, size_t shared_bytes,
            Stream& stream, const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream.handle();
  check(cudaLaunchKernelEx(&config, kernel, arguments...), name);
}

}  // namespace dagpool::cuda
