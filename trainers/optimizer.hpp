// libtorch's optimisers on the flat weights. They run on the CPU whatever the device: the gradient
// is some 80 KB, and PPO has to wait for each batch's KL anyway.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/words.hpp"

namespace dagpool {

enum class OptimizerKind : uint8_t { kAdam, kAdamW, kSgd, kRmsProp };

// The arguments of the torch.optim classes. One that is not given has its default there.
struct OptimizerSpec {
  OptimizerKind kind = OptimizerKind::kAdam;
  std::optional<double> lr;
  std::optional<std::array<double, 2>> betas;
  std::optional<double> eps;
  std::optional<double> weight_decay;
  std::optional<bool> amsgrad;
  std::optional<double> momentum;
  std::optional<double> dampening;
  std::optional<bool> nesterov;
  std::optional<double> alpha;
  std::optional<bool> centered;
  std::optional<double> max_grad_norm;
};

class Optimizer {
 public:
  Optimizer(const OptimizerSpec& spec, const std::vector<float>& weights);
  ~Optimizer();
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  // Clips the gradient and applies it. Throws, changing nothing, if it is not finite.
  void step(std::span<const float> gradient);

  [[nodiscard]] std::span<const float> weights() const;
  // Of the spec's.
  void set_lr_share(double share);

  // With the weights. It loads into a new optimiser of the same spec.
  void save(WordWriter& out) const;
  void load(WordReader& in);

 private:
  struct State;  // keeps libtorch's headers, which are slow to compile, out of this one
  std::unique_ptr<State> state_;
};

}  // namespace dagpool
