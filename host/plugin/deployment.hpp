// Reads the folder that `dagpool deploy` has written. docs/plugin.md describes its files.
#pragma once

#include <filesystem>

#include "dagpool/dagpool.hpp"
#include "host/plugin/query_history.hpp"

namespace dagpool {

inline constexpr int kDeploymentFormat = 1;

struct Deployment {
  Policy policy;
  QueryHistory history;
  bool recognises = true;  // A model that never trained with a history is shown none.
};

// Throws std::invalid_argument, naming the file, if one is missing or damaged.
Deployment read_deployment(const std::filesystem::path& folder);

}  // namespace dagpool
