// Which steps make up a batch. A shuffle is a function, not an array, so the CPU and a GPU form the
// same batches and neither stores millions of indices.
#pragma once

#include <bit>

#include "host/random.hpp"

namespace dagpool {

// A pseudo-random permutation of [0, size): a Feistel network over the next power of four, applied
// again until the result is in range. A default Shuffle changes nothing.
class Shuffle {
 public:
  Shuffle() = default;
  Shuffle(int64_t size, uint64_t key)
      : key_(key),
        size_(size),
        half_bits_(static_cast<int>(std::bit_width(static_cast<uint64_t>(size - 1)) + 1) / 2) {}

  DAGPOOL_SHARED int64_t operator()(int64_t position) const {
    if (half_bits_ == 0) return position;
    const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
    auto value = static_cast<uint64_t>(position);
    do {
      uint64_t left = value >> half_bits_;
      uint64_t right = value & mask;
      for (uint64_t round = 0; round < kRounds; ++round) {
        const uint64_t mixed = left ^ (draw(key_, right * kRounds + round) & mask);
        left = right;
        right = mixed;
      }
      value = left << half_bits_ | right;
    } while (value >= static_cast<uint64_t>(size_));
    return static_cast<int64_t>(value);
  }

 private:
  static constexpr uint64_t kRounds = 4;

  uint64_t key_ = 0;
  int64_t size_ = 0;
  int half_bits_ = 0;
};

// The steps order(begin), ..., order(end - 1).
struct Batch {
  Shuffle order;
  int64_t begin = 0;
  int64_t end = 0;

  [[nodiscard]] DAGPOOL_SHARED int64_t size() const { return end - begin; }
  // Part `index` of `count` parts whose sizes differ by one at most.
  [[nodiscard]] DAGPOOL_SHARED Batch part(int64_t index, int64_t count) const {
    return {order, begin + size() * index / count, begin + size() * (index + 1) / count};
  }
};

}  // namespace dagpool
