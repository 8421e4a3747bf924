// Stands in for the part of CUB's header that cuda/ uses.
#pragma once

#include "cub/temporary_memory.cuh"

namespace cub {

struct DeviceScan {
  template <class Key, class Value, class Equal>
  // NOLINTNEXTLINE(readability-identifier-naming)
  static cudaError_t InclusiveSumByKey(void* memory, size_t& bytes, const Key* keys,
                                       const Value* values, Value* sums, int count, Equal equal,
                                       cudaStream_t stream) {
    return run_or_size(memory, bytes, 1024, stream, [=] {
      for (int at = 0; at < count; ++at) {
        sums[at] = values[at] + (at > 0 && equal(keys[at - 1], keys[at]) ? sums[at - 1] : 0);
      }
    });
  }
};

}  // namespace cub
