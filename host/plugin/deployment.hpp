// The plug-in's files: the folder that `dagpool deploy` has written, and what drivers have learnt.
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

// What drivers have learnt, in the format of history.json. It is empty if there is no such file.
QueryHistory read_learnt(const std::filesystem::path& file);
// Adds to that file, whole or not at all. One with other content is left alone, and that throws.
void add_to_learnt(const std::filesystem::path& file, const QueryHistory& history);

}  // namespace dagpool
