// The network in plain libtorch, behind the same interface as the kernels.
#pragma once

#include <memory>

#include "host/network/network.hpp"
#include "host/support/thread_pool.hpp"

namespace dagpool {

// `device` is as torch spells it. Observations and samples stay in host memory wherever it runs.
// The pool's threads each take a part of the work, so torch's own should be set to 1.
// As an oracle it works in doubles, so that the rounding errors seen are the kernels' alone.
std::unique_ptr<Network> make_torch_network(const Architecture& architecture, ThreadPool& pool,
                                            const std::string& device = "cpu",
                                            bool in_doubles = false);

}  // namespace dagpool
