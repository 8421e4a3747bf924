// Which steps make up a batch. A shuffle is a function, not an array, so the CPU and a GPU form the
// same batches and neither stores millions of indices.
#pragma once

#include <array>
#include <bit>
#include <numeric>
#include <span>

#include "host/support/random.hpp"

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
    do {
      position = permuted(position);
    } while (position >= size_);
    return position;
  }

  // The same for a run of positions. Which of them need another turn cannot be predicted, so they
  // are listed without branches.
  static constexpr int64_t kMostAtOnce = 256;
  void fill(int64_t first, std::span<int64_t> results) const {
    std::iota(results.begin(), results.end(), first);
    if (half_bits_ == 0) return;
    std::array<uint8_t, kMostAtOnce> pending{};
    std::iota(pending.begin(), pending.end(), 0);
    for (size_t count = results.size(); count > 0;) {
      size_t left = 0;
      for (const uint8_t at : std::span(pending).first(count)) {
        results[at] = permuted(results[at]);
        pending[left] = at;
        left += results[at] >= size_ ? 1 : 0;
      }
      count = left;
    }
  }

 private:
  static constexpr uint64_t kRounds = 4;

  [[nodiscard]] DAGPOOL_SHARED int64_t permuted(uint64_t value) const {
    const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
    uint64_t left = value >> half_bits_;
    uint64_t right = value & mask;
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t mixed = left ^ (draw(key_, right * kRounds + round) & mask);
      left = right;
      right = mixed;
    }
    return static_cast<int64_t>(left << half_bits_ | right);
  }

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

  // On the host: calls visit(steps) for one run of its steps after another.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    std::array<int64_t, Shuffle::kMostAtOnce> steps{};
    const int64_t count = (size() + Shuffle::kMostAtOnce - 1) / Shuffle::kMostAtOnce;
    for (int64_t index = 0; index < count; ++index) {
      const Batch run = part(index, count);
      order.fill(run.begin, std::span(steps).first(run.size()));
      visit(std::span<const int64_t>(steps).first(run.size()));
    }
  }
};

}  // namespace dagpool
