// Stands in for the part of CUB's header that cuda/ uses.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "cub/temporary_memory.cuh"

namespace cub {

struct DeviceRadixSort {
  template <class Key, class Value>
  // NOLINTNEXTLINE(readability-identifier-naming)
  static cudaError_t SortPairs(void* memory, size_t& bytes, const Key* keys, Key* sorted_keys,
                               const Value* values, Value* sorted_values, int64_t count,
                               int begin_bit, int end_bit, cudaStream_t stream) {
    return run_or_size(memory, bytes, count * (sizeof(Key) + sizeof(Value)), stream, [=] {
      const auto digits = [&](int at) {
        return keys[at] << (64 - end_bit) >> (64 - end_bit + begin_bit);
      };
      std::vector<int> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](int a, int b) { return digits(a) < digits(b); });
      for (int at = 0; at < count; ++at) {
        sorted_keys[at] = keys[order[at]];
        sorted_values[at] = values[order[at]];
      }
    });
  }
};

}  // namespace cub
