// The AVX-512 kernels' source without the instructions, so that any processor can test it.
#include "host/simd/team.hpp"
#include "tests/support/learners.hpp"

namespace dagpool::testing {

constinit const SimdKernels kWideKernels = make_simd_kernels<16>("wide");

}  // namespace dagpool::testing
