// The AVX-512 kernels' source without the instructions, so that any processor can test it.
#include "tests/support/wide_kernels.hpp"
#include "host/simd/build.hpp"

namespace dagpool::testing {

constinit const SimdKernels kWideKernels = make_simd_kernels<16>("wide");

}  // namespace dagpool::testing
