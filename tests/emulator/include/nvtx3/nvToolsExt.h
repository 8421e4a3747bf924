// Stands in for NVTX, which does nothing unless a profiler is attached.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): NVTX's names.
inline void nvtxRangePushA(const char* /*name*/) {}
inline void nvtxRangePop() {}
// NOLINTEND(readability-identifier-naming)
