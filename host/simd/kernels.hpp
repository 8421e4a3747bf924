// The passes of host/network/passes.hpp, compiled for one instruction set.
#pragma once

#include "host/network/passes.hpp"

namespace dagpool {

struct SimdKernels {
  const char* name;
  void (*act)(const Model&, Tile&, const ActTask&);
  void (*score)(const Model&, Tile&);
  void (*learn)(const Model&, Tile&, const LearnTask&, float* gradient, LossTerms& sums);
};

extern const SimdKernels kPortableKernels;
#ifdef __x86_64__
extern const SimdKernels kAvx2Kernels;
extern const SimdKernels kAvx512Kernels;
#endif

}  // namespace dagpool
