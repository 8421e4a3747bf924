// Which build of the SIMD kernels runs.
#pragma once

#include <vector>

namespace dagpool {

struct SimdKernels;

// Those that this processor can run, the fastest first.
std::vector<const SimdKernels*> supported_simd_kernels();

// The fastest, or those that the environment variable DAGPOOL_SIMD names.
const SimdKernels& default_simd_kernels();

}  // namespace dagpool
