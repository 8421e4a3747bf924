// SOAP, and the update rules of torch.optim's classes, on the flat weights in host memory. They are
// written out here because loading libtorch takes longer than some whole runs do.
#pragma once

#include <span>
#include <vector>

#include "trainers/soap.hpp"

namespace dagpool {

class Optimizer {
 public:
  Optimizer(const AlgorithmSettings& algorithm, const OptimizerSettings& settings,
            std::vector<float> weights, const TensorShapes& shapes = {});

  // Clips the gradient in its place and applies it, and returns its norm from before. Throws,
  // changing nothing, if that is not finite.
  double step(std::span<float> gradient, ThreadPool& pool);

  [[nodiscard]] std::span<const float> weights() const { return weights_; }
  [[nodiscard]] double lr() const;
  // Sets the learning rate to this share of the one in the settings.
  void set_lr_share(double share) { lr_share_ = share; }

  // The state includes the weights, and loads into a new optimiser with the same settings.
  void save(StateWriter& out);
  void load(StateReader& in);

 private:
  double clip(std::span<float> gradient) const;
  void make_averages();
  // Each is for the weights from `begin` up to `end`.
  void adam(const float* gradient, size_t begin, size_t end);
  void sgd(const float* gradient, size_t begin, size_t end, bool is_first);
  void rmsprop(const float* gradient, size_t begin, size_t end);
  // Calls visit(value) for each value of the state, and returns the number of averages.
  template <class Visit>
  size_t for_each_value(const Visit& visit);

  OptimizerKind kind_;
  OptimizerSettings settings_;
  std::optional<double> max_grad_norm_;
  double lr_share_ = 1;
  std::vector<float> weights_;
  int64_t steps_ = 0;
  std::optional<Soap> soap_;
  std::vector<std::vector<float>> averages_;  // of the others, from their first step on
};

}  // namespace dagpool
