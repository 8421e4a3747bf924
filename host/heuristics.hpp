// The hand-written schedulers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/scheduler.hpp"

namespace dagpool {

std::vector<std::string> heuristic_names();

std::unique_ptr<Scheduler> make_heuristic(const std::string& name);

}  // namespace dagpool
