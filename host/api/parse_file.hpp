// Gives every error in a file that holds JSON the file's name.
#pragma once

#include <nlohmann/json.hpp>

#include "host/api/files.hpp"
#include "host/support/errors.hpp"

namespace dagpool {

// Returns parse(the file's bytes).
template <class Parse>
auto parse_file(const std::filesystem::path& path, size_t most_bytes, const Parse& parse) {
  const std::string bytes = read_file(path, most_bytes);
  try {
    return parse(bytes);
  } catch (const nlohmann::json::exception& error) {
    reject(path.string(), ": it is damaged (", error.what(), ")");
  } catch (const std::invalid_argument& error) {
    reject(path.string(), ": ", error.what());
  }
}

}  // namespace dagpool
