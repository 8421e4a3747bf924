// `search:SCHEDULER`, which docs/search.md describes. It tries a few decisions on forks, lets the
// scheduler play on in each, and leaves that one's own decision only for one that is clearly
// better.
#pragma once

#include "host/heuristics/heuristics.hpp"

namespace dagpool {

const HeuristicKind& search_kind();

// `inner` must outlive it, and serve as many workers as it has to.
std::unique_ptr<Scheduler> make_search(Parameters given, Scheduler& inner);

}  // namespace dagpool
