// Sums a batch's gradient on many threads. The batch is cut into slices by its size alone and their
// sums are added in order, so the result is the same to the last bit for any number of threads.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "host/learning/loss.hpp"
#include "host/support/thread_pool.hpp"

namespace dagpool {

class GradientSlices {
 public:
  GradientSlices(size_t gradient_size, int64_t samples_in_slice)
      : size_(gradient_size),
        samples_in_slice_(samples_in_slice),
        max_slices_(std::clamp<int64_t>(kMaxFloats / static_cast<int64_t>(size_), 1, kMaxSlices)) {}

  // add_slice(slice, gradient, sums, worker) adds to a zeroed gradient and sums. Returns the means.
  template <class AddSlice>
  LossTerms sum(ThreadPool& pool, const Batch& batch, const AddSlice& add_slice) {
    const int64_t count = num_slices(batch);
    gradients_.resize(std::max(gradients_.size(), count * size_));
    sums_.resize(count);
    pool.run(static_cast<int>(count), [&](int slice, int worker) {
      float* gradient = &gradients_[slice * size_];
      std::fill_n(gradient, size_, 0.0F);
      LossTerms sums;
      add_slice(batch.part(slice, count), gradient, sums, worker);
      sums_[slice] = sums;
    });

    constexpr size_t kStrip = 2048;
    pool.run(static_cast<int>((size_ + kStrip - 1) / kStrip), [&](int strip, int /*worker*/) {
      const size_t end = std::min(size_, (strip + 1) * kStrip);
      float* total = gradients_.data();
      // Four at a time, so that four streams come from memory at once.
      int64_t slice = 1;
      for (; slice + 4 <= count; slice += 4) {
        const float* part = total + slice * size_;
        for (size_t at = strip * kStrip; at < end; ++at) {
          total[at] +=
              (part[at] + part[size_ + at]) + (part[2 * size_ + at] + part[3 * size_ + at]);
        }
      }
      for (; slice < count; ++slice) {
        for (size_t at = strip * kStrip; at < end; ++at) total[at] += total[slice * size_ + at];
      }
    });
    LossTerms means;
    for (const LossTerms& sums : sums_) means.add(sums, 1 / static_cast<double>(batch.size()));
    return means;
  }

  // Of the last sum().
  [[nodiscard]] std::span<const float> total() const { return {gradients_.data(), size_}; }

 private:
  static constexpr int64_t kMaxSlices = 256;
  static constexpr int64_t kMaxFloats = int64_t{1} << 26;

  // A power of two, which the usual numbers of threads share evenly.
  [[nodiscard]] int64_t num_slices(const Batch& batch) const {
    const auto most = static_cast<uint64_t>(batch.size() * 3 / 2 / samples_in_slice_);
    return std::clamp(static_cast<int64_t>(std::bit_floor(most)), int64_t{1}, max_slices_);
  }

  size_t size_;
  int64_t samples_in_slice_;
  int64_t max_slices_;
  std::vector<float> gradients_;  // [slice, size_]
  std::vector<LossTerms> sums_;
};

}  // namespace dagpool
