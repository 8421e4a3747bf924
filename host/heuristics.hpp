// The hand-written schedulers. docs/simulator.md states their rules.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/scheduler.hpp"

namespace dagpool {

using Parameters = std::map<std::string, double>;

// Each heuristic's name, with its parameters at their defaults.
std::vector<std::pair<std::string, Parameters>> list_heuristics();

std::unique_ptr<Scheduler> make_heuristic(const std::string& name, const Parameters& given = {});

}  // namespace dagpool
