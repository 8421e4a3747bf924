// Stands in for the part of Thrust's header that cuda/ uses. The other policies are left out on
// purpose: they wait for the stream.
#pragma once

#include <cuda_runtime.h>

namespace thrust::cuda {

struct WithoutWaiting {
  cudaStream_t stream = nullptr;

  [[nodiscard]] WithoutWaiting on(cudaStream_t other) const { return {other}; }
};

inline constexpr WithoutWaiting par_nosync;

}  // namespace thrust::cuda
