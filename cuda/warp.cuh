// Reductions and scans within a warp. All 32 lanes must call them together.
#pragma once

#include <cub/warp/warp_scan.cuh>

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

// Combines the values of the lanes up to this one, by combine(lower, higher).
template <class T, class Combine>
__device__ T warp_scan(T value, Combine combine) {
  // A whole warp scans by shuffles, and never touches this.
  __shared__ typename cub::WarpScan<T>::TempStorage unused;
  cub::WarpScan<T>(unused).InclusiveScan(value, value, combine);
  return value;
}

// The sum over this lane and those below it.
template <class T>
__device__ T warp_running_sum(T value) {
  __shared__ typename cub::WarpScan<T>::TempStorage unused;
  cub::WarpScan<T>(unused).InclusiveSum(value, value);
  return value;
}

template <class T>
__device__ T last_lane(T value) {
  return __shfl_sync(kAllLanes, value, kWarpSize - 1);
}

}  // namespace dagpool::cuda
