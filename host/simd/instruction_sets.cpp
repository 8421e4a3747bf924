#include "host/simd/instruction_sets.hpp"

#include <cstdlib>

#include "host/errors.hpp"
#include "host/simd/kernels.hpp"

namespace dagpool {

std::vector<const SimdKernels*> supported_simd_kernels() {
  std::vector<const SimdKernels*> kernels;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    kernels.push_back(&kAvx512Kernels);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    kernels.push_back(&kAvx2Kernels);
  }
#endif
  kernels.push_back(&kPortableKernels);
  return kernels;
}

const SimdKernels& default_simd_kernels() {
  const char* wanted = std::getenv("DAGPOOL_SIMD");
  std::string names;
  for (const SimdKernels* kernels : supported_simd_kernels()) {
    if (wanted == nullptr || *wanted == '\0' || std::string(wanted) == kernels->name)
      return *kernels;
    names += concat(names.empty() ? "" : ", ", kernels->name);
  }
  reject("DAGPOOL_SIMD is '", wanted, "', but this processor runs only: ", names);
}

}  // namespace dagpool
