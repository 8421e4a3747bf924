// Stands in for the part of Thrust's header that cuda/ uses.
#pragma once

#include <stdexcept>

#include "thrust/system/cuda/execution_policy.h"

namespace thrust {

template <class Index, class Value>
void gather(cuda::WithoutWaiting policy, const Index* first, const Index* last, const Value* values,
            Value* result) {
  const cudaError_t error = emulator::enqueue(policy.stream, [=] {
    for (ptrdiff_t at = 0; at < last - first; ++at) result[at] = values[first[at]];
  });
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

}  // namespace thrust
