// Stands in for the part of CUB's header that cuda/ uses.
#pragma once

#include "cub/temporary_memory.cuh"

namespace cub {

struct DeviceReduce {
  // Backwards, because CUB promises no order.
  template <class Input, class Value, class Combine>
  // NOLINTNEXTLINE(readability-identifier-naming)
  static cudaError_t Reduce(void* memory, size_t& bytes, Input values, Value* result, int64_t count,
                            Combine combine, Value initial, cudaStream_t stream) {
    return run_or_size(memory, bytes, (count / 64 + 1) * sizeof(Value), stream, [=] {
      *result = initial;
      for (int64_t at = count - 1; at >= 0; --at) *result = combine(*result, values[at]);
    });
  }
};

}  // namespace cub
