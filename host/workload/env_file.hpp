// The `env` of a workload file: the defaults that it brings for some settings.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "dagpool/settings.hpp"
#include "host/workload/fields.hpp"

namespace dagpool {

struct FileSettings {
  std::vector<std::pair<std::string, int64_t>> values;  // by their keys; a choice by its position
  std::vector<ExecutorClass> classes;                   // with these, `values` has num_executors
};

FileSettings read_env(Field given);

}  // namespace dagpool
