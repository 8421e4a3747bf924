// Reads our own workload format, which docs/workloads.md describes.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "host/workload/workload.hpp"

namespace dagpool {

// Format 2 adds importances and deadlines, and what Spark's rules read.
inline constexpr int kWorkloadFormat = 2;
// A workload from a file runs at this load and without delays, unless it or its user says
// otherwise.
inline constexpr double kLoadOfFiles = 0.8;

namespace limits {
inline constexpr size_t kWorkloadBytes = size_t{512} << 20;
inline constexpr size_t kTemplatesInFile = 1'000'000;
inline constexpr size_t kDurationsInFile = 100'000'000;
// A workload keeps a record for each stage at each level.
inline constexpr size_t kStagesTimesLevels = size_t{1} << 25;
}  // namespace limits

struct WorkloadFile {
  Workload workload;
  std::vector<std::pair<std::string, int64_t>>
      env;  // the defaults that it brings, by their keys; a choice by its position
};

// How a stage's estimates at its levels are added up. From three levels on, the last bit may
// differ. Saved environments and checkpoints hold a fingerprint of those bits as Python's sum()
// gave them, and that is compensated from Python 3.12 on.
enum class Summation : uint8_t { kPlain, kCompensated };

// `json` is the file's content in UTF-8. Errors start with `name`, and go on to name the job, the
// stage and the key. Only one job is held in any form but the workload's own.
WorkloadFile read_workload(std::string_view json, const std::string& name,
                           Summation summation = Summation::kPlain);

}  // namespace dagpool
