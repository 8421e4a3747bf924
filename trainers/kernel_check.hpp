// The check at start-up that a GPU's kernels compute what plain libtorch does. It serves the
// SIMD kernels too, on request.
#pragma once

#include <optional>
#include <string>

#include "trainers/learner.hpp"

namespace dagpool {

// Lets `oracle` play one small batch, then compares the two learners' decisions, advantages, loss
// and gradient on it. Both must hold the same weights. Returns the first difference, if any.
std::optional<std::string> find_mismatch(Learner& tested, Learner& oracle, const EnvConfig& env,
                                         int32_t num_weights, ThreadPool& pool);

}  // namespace dagpool
