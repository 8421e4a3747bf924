// Reads our own workload format, which docs/workloads.md describes. A file of the kind "traces"
// holds the built-in workload or a folder of Decima's traces, and keeps Decima's rules for levels
// and estimates.
#pragma once

#include <string>
#include <string_view>

#include "host/workload/env_file.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {

// Format 2 adds importances and deadlines, and what Spark's rules read. Format 3 adds barriers,
// broadcasts, wide tasks, shared stages and classes.
inline constexpr int kWorkloadFormat = 3;
// A workload from a file has no delays, and jobs arrive at the rate that gives its own cluster this
// load, unless it or its user says otherwise. Traces have the standard settings instead.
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
  FileSettings env;
};

// `text` is the file's content in UTF-8. Errors start with `name`, and go on to name the job, the
// stage and the key. Only one job is held in any form but the workload's own.
WorkloadFile read_workload(std::string_view text, const std::string& name);

}  // namespace dagpool
