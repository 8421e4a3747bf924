// libtorch's optimisers and SOAP, on the flat weights. They run on the CPU whatever the device: the
// gradient is some 80 KB, and PPO has to wait for each batch's KL anyway.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/learning/settings.hpp"
#include "host/support/saved_state.hpp"

namespace dagpool {

// The tensors that the flat weights hold, in order.
using TensorShapes = std::vector<std::vector<int64_t>>;

class Optimizer {
 public:
  Optimizer(const AlgorithmSettings& algorithm, const OptimizerSettings& settings,
            const std::vector<float>& weights, const TensorShapes& shapes = {});
  ~Optimizer();
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  // Clips the gradient and applies it. Throws, changing nothing, if it is not finite.
  void step(std::span<const float> gradient);

  [[nodiscard]] std::span<const float> weights() const;
  // Sets the learning rate to this share of the one in the settings.
  void set_lr_share(double share);

  // The state includes the weights, and loads into a new optimiser with the same settings.
  // libtorch's own archives are not used, because they are TorchScript, whose loading can run code.
  void save(StateWriter& out) const;
  void load(StateReader& in);

 private:
  struct State;  // keeps libtorch's headers, which are slow to compile, out of this one
  std::unique_ptr<State> state_;
};

}  // namespace dagpool
