// Which build of the SIMD code runs.
//
// The simulator and the network each have a simd/build.cpp, which is compiled once for each
// instruction set, with DAGPOOL_SIMD_SET as its namespace and DAGPOOL_SIMD_LANES values of 32 bits
// in a vector. An unnamed namespace keeps the helpers of those copies apart, and they call nothing
// inline from the standard library; otherwise the linker could pick any one copy for all.
#pragma once

#include <cstdint>
#include <vector>

namespace dagpool {

enum class InstructionSet : uint8_t { kPortable, kAvx2, kAvx512 };

const char* name_of(InstructionSet set);

// Those that this processor can run, the fastest first.
std::vector<InstructionSet> supported_instruction_sets();

// The fastest, or the one that the environment variable DAGPOOL_SIMD names.
InstructionSet default_instruction_set();

}  // namespace dagpool
