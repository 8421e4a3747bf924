#include "host/simd/build.hpp"

namespace dagpool {

constinit const SimdKernels kAvx2Kernels = make_simd_kernels<8>("avx2");

}  // namespace dagpool
