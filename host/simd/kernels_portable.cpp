#include "host/simd/build.hpp"

namespace dagpool {

constinit const SimdKernels kPortableKernels = make_simd_kernels<4>("portable");

}  // namespace dagpool
