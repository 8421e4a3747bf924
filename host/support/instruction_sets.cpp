#include "host/support/instruction_sets.hpp"

#include <array>
#include <cstdlib>

#include "host/support/errors.hpp"

namespace dagpool {

const char* name_of(InstructionSet set) {
  return std::array{"portable", "avx2", "avx512"}.at(static_cast<size_t>(set));
}

std::vector<InstructionSet> supported_instruction_sets() {
  std::vector<InstructionSet> sets;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    sets.push_back(InstructionSet::kAvx512);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.push_back(InstructionSet::kAvx2);
  }
#endif
  sets.push_back(InstructionSet::kPortable);
  return sets;
}

InstructionSet default_instruction_set() {
  const char* wanted = std::getenv("DAGPOOL_SIMD");
  std::string names;
  for (const InstructionSet set : supported_instruction_sets()) {
    if (wanted == nullptr || *wanted == '\0' || std::string(wanted) == name_of(set)) return set;
    names += concat(names.empty() ? "" : ", ", name_of(set));
  }
  reject("DAGPOOL_SIMD is '", wanted, "', but this processor runs only: ", names);
}

}  // namespace dagpool
