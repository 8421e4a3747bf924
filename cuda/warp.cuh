// Reductions and scans within a warp. All 32 lanes must call them together.
#pragma once

#include "cuda/launch.cuh"

namespace dagpool::cuda {

// Every lane receives the same result.
template <class T>
__device__ T warp_sum(T value) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
}

__device__ inline float warp_max(float value) {
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// The sum over this lane and those below it.
template <class T>
__device__ T warp_running_sum(T value) {
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const T below = __shfl_up_sync(kAllLanes, value, distance);
    if (lane_index() >= distance) value += below;
  }
  return value;
}

template <class T>
__device__ T last_lane(T value) {
  return __shfl_sync(kAllLanes, value, kWarpSize - 1);
}

}  // namespace dagpool::cuda
