// The builds of the SIMD kernels that tests can run here.
#pragma once

#include "host/simd/instruction_sets.hpp"
#include "host/simd/kernels.hpp"

namespace dagpool::testing {

extern const SimdKernels kWideKernels;

inline std::vector<const SimdKernels*> testable_simd_kernels() {
  std::vector<const SimdKernels*> kernels = supported_simd_kernels();
  kernels.push_back(&kWideKernels);
  return kernels;
}

}  // namespace dagpool::testing
