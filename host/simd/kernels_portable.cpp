#include "host/simd/team.hpp"

namespace dagpool {

constinit const SimdKernels kPortableKernels = make_simd_kernels<4>("portable");

}  // namespace dagpool
