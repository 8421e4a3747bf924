// Reads the files that C++ programs load.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "host/network/architecture.hpp"

namespace dagpool {

// Refuses a file of more than `most_bytes` before reading it.
std::string read_file(const std::filesystem::path& path, size_t most_bytes);

struct StoredModel {
  Architecture architecture;
  std::vector<float> weights;
};

// Reads a safetensors file that `dagpool export` has written. docs/cpp.md describes its content.
StoredModel read_model(const std::filesystem::path& path);

}  // namespace dagpool
