// The network's passes and the simulator's event loops, compiled for one instruction set.
//
// Each instruction set compiles build.hpp in a file of its own. An unnamed namespace keeps those
// copies apart, and they call nothing inline from the standard library; otherwise the linker could
// pick any one copy for all.
#pragma once

#include "host/network/passes.hpp"
#include "host/simulator/event_loop.hpp"

namespace dagpool {

struct SimdKernels {
  const char* name;
  void (*act)(const Model&, Tile&, const ActTask&);
  void (*score)(const Model&, Tile&);
  void (*learn)(const Model&, Tile&, const LearnTask&, float* gradient, LossTerms& sums);
  EventLoop sorted_loops[kNumSortedLoops];  // NOLINT(*-avoid-c-arrays); the smallest first
  EventLoop tree_loop;
};

extern const SimdKernels kPortableKernels;
#ifdef __x86_64__
extern const SimdKernels kAvx2Kernels;
extern const SimdKernels kAvx512Kernels;
#endif

}  // namespace dagpool
