// Wrappers make any scheduler follow a signal. docs/signals.md states their rules.
#pragma once

#include "host/heuristics/heuristics.hpp"

namespace dagpool {

// Their rows have no `make`.
const std::vector<HeuristicKind>& wrapper_kinds();

// `inner` must outlive the result.
std::unique_ptr<Scheduler> make_wrapper(const std::string& name, Parameters given,
                                        Scheduler& inner);

// CAP's quota: `fewest` of the executors at the highest value, and all of them at the lowest.
int32_t cap_quota(const SignalFacts& signal, int32_t fewest, int32_t num_executors);

}  // namespace dagpool
