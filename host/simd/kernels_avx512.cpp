#include "host/simd/build.hpp"

namespace dagpool {

constinit const SimdKernels kAvx512Kernels = make_simd_kernels<16>("avx512");

}  // namespace dagpool
