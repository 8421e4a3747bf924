// Names for the indices and times of the whole engine, and the limits on them.
#pragma once

#include <cstdint>
#include <limits>

// DAGPOOL_SHARED marks small helpers that both the host and CUDA kernels call. DAGPOOL_KERNEL marks
// code that is only ever part of a kernel, SIMD or CUDA, and DAGPOOL_IN_KERNEL such code that
// belongs inside its loops.
#ifdef __CUDACC__
#define DAGPOOL_SHARED __host__ __device__ __forceinline__
#define DAGPOOL_KERNEL __device__
#define DAGPOOL_IN_KERNEL __device__ __forceinline__
#else
// Always inlined, or the linker might hand the portable kernels a copy compiled for AVX-512.
#define DAGPOOL_SHARED __attribute__((always_inline)) inline
#define DAGPOOL_KERNEL
#define DAGPOOL_IN_KERNEL DAGPOOL_SHARED
#endif

namespace dagpool {

using Time = int64_t;        // ms since the episode began
using Duration = int32_t;    // ms
using TemplateId = int32_t;  // position in the workload
using ExecutorId = int32_t;  // within one environment

inline constexpr int32_t kNone = -1;
inline constexpr Time kNever = std::numeric_limits<Time>::max();

// docs/simulator.md lists these for users.
namespace limits {
inline constexpr int kExecutors = 1 << 15;
inline constexpr int kStagesInJob = 1 << 16;
inline constexpr int kTasksInStage = 100'000'000;
inline constexpr int kJobsInEpisode = 1'000'000'000;
inline constexpr int kLadderLevels = 256;
inline constexpr Duration kDuration = 1'000'000'000;  // a task or a delay: 11.5 days
inline constexpr Time kTime = 1'000'000'000'000'000;  // an arrival or a limit: exact as a double
inline constexpr int kStagesInObservation = 1 << 26;
inline constexpr int kEnvironments = 1 << 20;
inline constexpr int kThreads = 1024;
}  // namespace limits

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
