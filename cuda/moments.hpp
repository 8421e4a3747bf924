// The sums from which a batch's advantages are normalised.
#pragma once

#include "cuda/runtime.hpp"
#include "host/learning/loss.hpp"

namespace dagpool::cuda {

// The sums are the same from run to run on one GPU.
class MomentSums {
 public:
  // Queues the sums of the batch's advantages less *origin, or less nothing if that is null. The
  // pointers are the device's. It waits and allocates only for a larger batch than any before, and
  // must be given the same stream each time.
  void queue(const float* advantages, const Batch& batch, const float* origin, Moments* moments,
             Stream& stream);

 private:
  DeviceArray<std::byte> cub_memory_;
};

}  // namespace dagpool::cuda
