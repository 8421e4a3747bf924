// What all of the engine shares besides the public types: the marks on code that also runs in
// kernels, and the small helpers that such code needs.
#pragma once

#include "dagpool/types.hpp"

// DAGPOOL_SHARED marks small helpers that both the host and CUDA kernels call. DAGPOOL_KERNEL marks
// code that is only ever part of a kernel, SIMD or CUDA, and DAGPOOL_IN_KERNEL such code that
// belongs inside its loops. DAGPOOL_UNROLL is for a loop of fixed length, which nvcc unrolls
// unasked.
#ifdef __CUDACC__
#define DAGPOOL_SHARED __host__ __device__ __forceinline__
#define DAGPOOL_KERNEL __device__
#define DAGPOOL_IN_KERNEL __device__ __forceinline__
#define DAGPOOL_UNROLL
#else
// Always inlined, or the linker might hand the portable kernels a copy compiled for AVX-512.
#define DAGPOOL_SHARED __attribute__((always_inline)) inline
#define DAGPOOL_KERNEL
#define DAGPOOL_IN_KERNEL DAGPOOL_SHARED
#define DAGPOOL_UNROLL _Pragma("GCC unroll 32")
#endif

namespace dagpool {

using ExecutorId = int32_t;  // within one environment
using ClassId = int32_t;     // into EnvConfig::classes

DAGPOOL_SHARED constexpr int round_up(int value, int multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// std::min and std::max are not available in CUDA kernels.
template <class T>
DAGPOOL_SHARED constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
DAGPOOL_SHARED constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace dagpool
