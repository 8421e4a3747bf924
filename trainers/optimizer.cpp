#include "trainers/optimizer.hpp"

#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/rmsprop.h>
#include <torch/optim/sgd.h>

#include <cmath>
#include <stdexcept>

namespace dagpool {
namespace {

namespace optim = torch::optim;

template <class Given, class Option>
void take(const std::optional<Given>& given, Option& option) {
  if (given) option = *given;
}

template <class Adam, class Options>
std::unique_ptr<optim::Optimizer> make_adam(const OptimizerSpec& spec, const at::Tensor& weights) {
  Options options;
  take(spec.lr, options.lr());
  take(spec.eps, options.eps());
  take(spec.weight_decay, options.weight_decay());
  take(spec.amsgrad, options.amsgrad());
  if (spec.betas) options.betas({(*spec.betas)[0], (*spec.betas)[1]});
  return std::make_unique<Adam>(std::vector{weights}, options);
}

std::unique_ptr<optim::Optimizer> make_sgd(const OptimizerSpec& spec, const at::Tensor& weights) {
  optim::SGDOptions options(spec.lr.value_or(1e-3));
  take(spec.momentum, options.momentum());
  take(spec.dampening, options.dampening());
  take(spec.weight_decay, options.weight_decay());
  take(spec.nesterov, options.nesterov());
  return std::make_unique<optim::SGD>(std::vector{weights}, options);
}

std::unique_ptr<optim::Optimizer> make_rmsprop(const OptimizerSpec& spec,
                                               const at::Tensor& weights) {
  optim::RMSpropOptions options;
  take(spec.lr, options.lr());
  take(spec.alpha, options.alpha());
  take(spec.eps, options.eps());
  take(spec.weight_decay, options.weight_decay());
  take(spec.momentum, options.momentum());
  take(spec.centered, options.centered());
  return std::make_unique<optim::RMSprop>(std::vector{weights}, options);
}

std::unique_ptr<optim::Optimizer> make(const OptimizerSpec& spec, const at::Tensor& weights) {
  switch (spec.kind) {
    case OptimizerKind::kAdam:
      return make_adam<optim::Adam, optim::AdamOptions>(spec, weights);
    case OptimizerKind::kAdamW:
      return make_adam<optim::AdamW, optim::AdamWOptions>(spec, weights);
    case OptimizerKind::kSgd:
      return make_sgd(spec, weights);
    case OptimizerKind::kRmsProp:
      break;
  }
  return make_rmsprop(spec, weights);
}

}  // namespace

struct Optimizer::State {
  at::Tensor weights;
  std::unique_ptr<optim::Optimizer> optimizer;
  std::optional<double> max_grad_norm;
};

Optimizer::Optimizer(const OptimizerSpec& spec, const std::vector<float>& weights) {
  const at::Tensor parameter = at::tensor(at::ArrayRef<float>(weights)).set_requires_grad(true);
  state_ = std::make_unique<State>(State{parameter, make(spec, parameter), spec.max_grad_norm});
}

Optimizer::~Optimizer() = default;

void Optimizer::step(std::span<const float> gradient) {
  double sum_of_squares = 0;
  for (const double value : gradient) sum_of_squares += value * value;
  if (!std::isfinite(sum_of_squares)) {
    throw std::runtime_error("the gradient is not finite: try a lower trainer.opt_kwargs.lr");
  }
  at::Tensor applied = at::tensor(at::ArrayRef<float>(gradient.data(), gradient.size()));
  if (state_->max_grad_norm) {
    // As torch.nn.utils.clip_grad_norm_ does.
    applied *= std::min(1.0, *state_->max_grad_norm / (std::sqrt(sum_of_squares) + 1e-6));
  }
  state_->weights.mutable_grad() = applied;
  state_->optimizer->step();
}

std::span<const float> Optimizer::weights() const {
  return {state_->weights.const_data_ptr<float>(), static_cast<size_t>(state_->weights.numel())};
}

}  // namespace dagpool
