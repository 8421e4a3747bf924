// The network's passes, compiled for one instruction set.
#pragma once

#include "host/network/passes.hpp"
#include "host/support/instruction_sets.hpp"

namespace dagpool {

struct SimdKernels {
  const char* name;
  void (*act)(const Model&, Tile&, const ActTask&);
  void (*score)(const Model&, Tile&);
  void (*learn)(const Model&, Tile&, const LearnTask&, float* gradient, LossTerms& sums);
  // out = a * b, for the optimiser. `columns` are whole panels.
  void (*multiply)(Matrix a, Matrix b, int32_t rows, int32_t depth, int32_t columns, Matrix out);
};

const SimdKernels& simd_kernels(InstructionSet set = default_instruction_set());

}  // namespace dagpool
