// A kernel of nothing but float32 multiply-adds, to measure a GPU's peak.
#pragma once

#include "cuda/runtime.hpp"

namespace dagpool::cuda {

inline constexpr double kPeakMultiplyAdds = 0x1p37;

// Queues that many. `result` is one float on the device.
void multiply_add(float* result, Stream& stream);

}  // namespace dagpool::cuda
