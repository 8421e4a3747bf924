// The interface of the network's three versions: SIMD kernels, CUDA kernels and plain libtorch.
//
// The first two are one source, this folder, compiled for two kinds of team: a SimdTeam is one CPU
// thread in its L2 cache, and a BlockTeam one CUDA block. A team takes a tile of a few observations
// through encoding, the MLPs and sampling, or on through the backward pass, in one call or launch.
// So a change of features or heads is made once for both, and a deep DAG costs no launches.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/learning/loss.hpp"
#include "host/network/architecture.hpp"
#include "host/observation/scheduler.hpp"

namespace dagpool {

struct Scores {
  std::vector<float> stages;  // one for each candidate
  std::vector<float> counts;  // for 1, 2, ... executors given to the stage in question
};

// decide() samples a stage by the high half of its draw and a count by the low half: the first
// whose cumulative probability exceeds uniform_float() of that half.
class Network : public Scheduler {
 public:
  [[nodiscard]] virtual std::string description() const = 0;

  // Whether decide() writes a critic's value into each observation.
  [[nodiscard]] virtual bool gives_values() const { return false; }

  // Weights and gradients are flat, as Architecture lays them out, and in host memory.
  virtual void set_weights(std::span<const float> weights) = 0;

  // The counts are those for the stage of observation.decision.
  virtual Scores scores(const ClusterView& cluster, const Observation& observation) = 0;

  // Writes the gradient of the batch's loss, and returns the means of the loss's terms.
  virtual LossTerms gradient(const ClusterView& cluster, const Samples& samples, const Batch& batch,
                             const LossSpec& loss, std::span<float> gradient) = 0;

  // Makes decide() take the likeliest stage, and then the likeliest count, instead of sampling.
  void set_greedy(bool greedy) { greedy_ = greedy; }
  [[nodiscard]] bool greedy() const { return greedy_; }

 private:
  bool greedy_ = false;
};

}  // namespace dagpool
