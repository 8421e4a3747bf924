// Every version of the network that this build and this machine can run, by name.
#pragma once

#include "host/network/simd_network.hpp"
#include "tests/support/simd_builds.hpp"
#include "trainers/learner.hpp"
#include "trainers/torch_network.hpp"

namespace dagpool::testing {

// "cuda" is the emulator or a real GPU, whichever this program was linked with.
inline std::vector<std::string> kernel_names() {
  std::vector<std::string> names{"cuda"};
  for (const SimdBuild& build : simd_builds()) names.push_back(build.name());
  return names;
}

// `name` is one of those, "torch", "torch-cuda", or "oracle": libtorch in doubles.
inline std::unique_ptr<Learner> make_learner(const std::string& name,
                                             const Architecture& architecture,
                                             std::span<const float> weights, const EnvConfig& env,
                                             ThreadPool& pool, size_t budget = SIZE_MAX) {
  std::unique_ptr<Learner> learner;
  for (const SimdBuild& build : simd_builds()) {
    if (name != build.name()) continue;
    learner = make_host_learner(std::make_unique<SimdNetwork>(architecture, pool, *build.kernels),
                                pool, budget);
  }
  if (name == "cuda") {
    learner = make_cuda_learner(architecture, shown_workload(env), 0, pool, budget);
  } else if (!learner) {
    const std::string device = name == "torch-cuda" ? "cuda" : "cpu";
    learner = make_host_learner(make_torch_network(architecture, pool, device, name == "oracle"),
                                pool, budget);
  }
  learner->network().set_weights(weights);
  return learner;
}

}  // namespace dagpool::testing
