// The two steps of graph encoding (host/network/encode.hpp) in which a block's threads must
// cooperate. A tile has some hundreds of stages, so one warp does the serial part.
#pragma once

#include "cuda/warp.cuh"

namespace dagpool::cuda {

// In place; values[count] receives the total.
__device__ inline void block_exclusive_scan(int32_t* values, int32_t count) {
  if (warp_index() == 0) {
    int32_t carried = 0;
    for (int32_t first = 0; first < count; first += kWarpSize) {
      const int32_t at = first + lane_index();
      const int32_t value = at < count ? values[at] : 0;
      const int32_t running = carried + warp_running_sum(value);
      if (at < count) values[at] = running - value;
      carried = last_lane(running);
    }
    if (lane_index() == 0) values[count] = carried;
  }
  __syncthreads();
}

// position[i] is item i's place in order of bucket, or kNone if that is its bucket. first[b] is
// where bucket b begins. Stable, unlike counting with atomics, so that gradients are reproducible.
__device__ inline void block_sort_into_buckets(const int32_t* bucket, int32_t count,
                                               int32_t num_buckets, int32_t* first,
                                               int32_t* position) {
  for (int32_t at = thread_index(); at < num_buckets; at += kThreads) first[at] = 0;
  __syncthreads();

  if (warp_index() == 0) {
    const unsigned lanes_below = (1U << lane_index()) - 1;
    for (int32_t begin = 0; begin < count; begin += kWarpSize) {
      const int32_t item = begin + lane_index();
      const int32_t own = item < count ? bucket[item] : kNone;
      const unsigned peers = __match_any_sync(kAllLanes, own);
      const int32_t rank = own == kNone ? kNone : first[own] + __popc(peers & lanes_below);
      if (item < count) position[item] = rank;
      __syncwarp();  // all have read the counts
      if (own != kNone && (peers & lanes_below) == 0) first[own] += __popc(peers);
      __syncwarp();
    }
  }
  __syncthreads();

  block_exclusive_scan(first, num_buckets);
  for (int32_t item = thread_index(); item < count; item += kThreads) {
    if (bucket[item] != kNone) position[item] += first[bucket[item]];
  }
  __syncthreads();
}

}  // namespace dagpool::cuda
