// Wrappers make any scheduler follow a signal. docs/signals.md states their rules.
#pragma once

#include "host/heuristics/heuristics.hpp"

namespace dagpool {

// Their rows have no `make`.
const std::vector<HeuristicKind>& wrapper_kinds();

// `inner` must outlive the result.
std::unique_ptr<Scheduler> make_wrapper(const std::string& name, Parameters given,
                                        Scheduler& inner);

}  // namespace dagpool
