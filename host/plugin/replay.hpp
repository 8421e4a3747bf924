// Replays recorded queries with the plug-in's own engine in a simulated driver, so that a replay
// predicts what a deployment does. SparkRules could not imitate it: a round that a drained stage
// opens comes at the next offer there, and not at once.
#pragma once

#include <span>

#include "host/cluster/config.hpp"
#include "host/cluster/history.hpp"
#include "host/plugin/live_scheduler.hpp"

namespace dagpool {

// `sparks_order` is the one that the application is set to, and `fingerprints` has each template's.
// The plug-in takes the configuration's max_wait.
History replay_with_plugin(EnvConfig config, uint64_t seed, Order sparks_order,
                           const Deployment& deployment, Time share_window,
                           std::span<const Fingerprints> fingerprints, Recording recording);

}  // namespace dagpool
