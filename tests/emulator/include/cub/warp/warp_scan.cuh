// Stands in for the part of CUB's header that cuda/ uses, with CUB's order of operations.
#pragma once

#include <cuda_runtime.h>

namespace cub {

// NOLINTBEGIN(readability-identifier-naming): CUB's names.
template <class T>
class WarpScan {
 public:
  struct TempStorage {};

  explicit WarpScan(TempStorage& /*storage*/) {}

  template <class Combine>
  void InclusiveScan(T value, T& result, Combine combine) {
    for (int distance = 1; distance < 32; distance *= 2) {
      const T below = shuffle_up(value, distance);
      if (emulator::lane() >= distance) value = combine(below, value);
    }
    result = value;
  }

  void InclusiveSum(T value, T& result) { InclusiveScan(value, result, std::plus()); }

 private:
  static T shuffle_up(const T& value, int distance) {
    using Word = std::conditional_t<sizeof(T) % 8 == 0, uint64_t, uint32_t>;
    auto words = std::bit_cast<std::array<Word, sizeof(T) / sizeof(Word)>>(value);
    for (Word& word : words) word = __shfl_up_sync(~0U, word, distance);
    return std::bit_cast<T>(words);
  }
};
// NOLINTEND(readability-identifier-naming)

}  // namespace cub
