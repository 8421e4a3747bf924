#include "bench/cuda_peak.hpp"
#include "cuda/launch.cuh"

namespace dagpool::cuda {
namespace {

constexpr int kBlocks = 1 << 15;
constexpr int kTurns = 1 << 13;
static_assert(4.0 * kTurns * kBlocks * kThreads == kPeakMultiplyAdds);

__global__ void peak_kernel(float factor, float* result) {
  float4 sums{static_cast<float>(thread_index()), factor, 2 * factor, 3 * factor};
  const float term = sums.x;
#pragma unroll 64
  for (int turn = 0; turn < kTurns; ++turn) {
    sums = {fmaf(sums.x, factor, term), fmaf(sums.y, factor, term), fmaf(sums.z, factor, term),
            fmaf(sums.w, factor, term)};
  }
  // Never so, but the compiler cannot know.
  if (sums.x + sums.y + sums.z + sums.w < 0) *result = 1;
}

}  // namespace

void multiply_add(float* result, Stream& stream) {
  launch("peak_kernel", peak_kernel, kBlocks, 0, stream, 0.5F, result);
}

}  // namespace dagpool::cuda
