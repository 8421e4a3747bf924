#include "trainers/optimizer.hpp"

#include <torch/nn/utils/clip_grad.h>
#include <torch/optim/adam.h>
#include <torch/optim/adamw.h>
#include <torch/optim/rmsprop.h>
#include <torch/optim/sgd.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "trainers/soap.hpp"

namespace dagpool {
namespace {

namespace optim = torch::optim;

template <class Given, class Option>
void take(const std::optional<Given>& given, Option& option) {
  if (given) option = *given;
}

template <class Adam, class Options>
std::unique_ptr<optim::Optimizer> make_adam(const OptimizerSettings& settings,
                                            const at::Tensor& weights) {
  Options options;
  take(settings.lr, options.lr());
  take(settings.eps, options.eps());
  take(settings.weight_decay, options.weight_decay());
  take(settings.amsgrad, options.amsgrad());
  if (settings.betas) options.betas({(*settings.betas)[0], (*settings.betas)[1]});
  return std::make_unique<Adam>(std::vector{weights}, options);
}

std::unique_ptr<optim::Optimizer> make_sgd(const OptimizerSettings& settings,
                                           const at::Tensor& weights) {
  optim::SGDOptions options(settings.lr.value_or(1e-3));
  take(settings.momentum, options.momentum());
  take(settings.dampening, options.dampening());
  take(settings.weight_decay, options.weight_decay());
  take(settings.nesterov, options.nesterov());
  return std::make_unique<optim::SGD>(std::vector{weights}, options);
}

std::unique_ptr<optim::Optimizer> make_rmsprop(const OptimizerSettings& settings,
                                               const at::Tensor& weights) {
  optim::RMSpropOptions options;
  take(settings.lr, options.lr());
  take(settings.alpha, options.alpha());
  take(settings.eps, options.eps());
  take(settings.weight_decay, options.weight_decay());
  take(settings.momentum, options.momentum());
  take(settings.centered, options.centered());
  return std::make_unique<optim::RMSprop>(std::vector{weights}, options);
}

std::unique_ptr<optim::Optimizer> make_soap(const OptimizerSettings& settings,
                                            const at::Tensor& weights, const TensorShapes& shapes) {
  const auto betas = settings.betas.value_or(std::array{0.9, 0.99});
  const auto options = optim::AdamOptions(settings.lr.value_or(1e-3))
                           .betas({betas[0], betas[1]})
                           .eps(settings.eps.value_or(1e-8))
                           .weight_decay(settings.weight_decay.value_or(0));
  return std::make_unique<Soap>(weights, shapes, options);
}

std::unique_ptr<optim::Optimizer> make(OptimizerKind kind, const OptimizerSettings& settings,
                                       const at::Tensor& weights, const TensorShapes& shapes) {
  switch (kind) {
    case OptimizerKind::kSoap:
      return make_soap(settings, weights, shapes);
    case OptimizerKind::kAdam:
      return make_adam<optim::Adam, optim::AdamOptions>(settings, weights);
    case OptimizerKind::kAdamW:
      return make_adam<optim::AdamW, optim::AdamWOptions>(settings, weights);
    case OptimizerKind::kSgd:
      return make_sgd(settings, weights);
    case OptimizerKind::kRmsProp:
      break;
  }
  return make_rmsprop(settings, weights);
}

// What it has learned about its one parameter; nothing before its first step.
struct Memory {
  int64_t* steps = nullptr;
  std::vector<at::Tensor> averages;
};

Memory all_memory_of(optim::Optimizer& optimizer) {
  if (auto* soap = dynamic_cast<Soap*>(&optimizer)) return {&soap->steps(), soap->averages()};
  if (optimizer.state().empty()) return {};
  optim::OptimizerParamState* state = optimizer.state().begin()->second.get();
  const auto of_adam = [](auto* adam) {
    return Memory{&adam->step(), {adam->exp_avg(), adam->exp_avg_sq(), adam->max_exp_avg_sq()}};
  };
  Memory memory;
  if (auto* adam = dynamic_cast<optim::AdamParamState*>(state)) {
    memory = of_adam(adam);
  } else if (auto* adam_w = dynamic_cast<optim::AdamWParamState*>(state)) {
    memory = of_adam(adam_w);
  } else if (auto* rms = dynamic_cast<optim::RMSpropParamState*>(state)) {
    memory = {&rms->step(), {rms->square_avg(), rms->momentum_buffer(), rms->grad_avg()}};
  } else {
    memory.averages = {dynamic_cast<optim::SGDParamState&>(*state).momentum_buffer()};
  }
  return memory;
}

Memory memory_of(optim::Optimizer& optimizer) {
  Memory memory = all_memory_of(optimizer);
  std::erase_if(memory.averages, [](const at::Tensor& tensor) { return !tensor.defined(); });
  return memory;
}

std::span<float> values_of(const at::Tensor& tensor) {
  return {tensor.data_ptr<float>(), static_cast<size_t>(tensor.numel())};
}

}  // namespace

struct Optimizer::State {
  at::Tensor weights;
  std::unique_ptr<optim::Optimizer> optimizer;
  std::optional<double> max_grad_norm;
  double lr = optimizer->param_groups().front().options().get_lr();
};

Optimizer::Optimizer(const AlgorithmSettings& algorithm, const OptimizerSettings& settings,
                     const std::vector<float>& weights, const TensorShapes& shapes) {
  const at::Tensor parameter = at::tensor(at::ArrayRef<float>(weights)).set_requires_grad(true);
  state_ = std::make_unique<State>(State{
      parameter, make(algorithm.opt_cls, settings, parameter, shapes), algorithm.max_grad_norm});
}

Optimizer::~Optimizer() = default;

void Optimizer::step(std::span<const float> gradient) {
  if (!std::ranges::all_of(gradient, [](float value) { return std::isfinite(value); })) {
    throw std::runtime_error("the gradient is not finite: try a lower trainer.opt_kwargs.lr");
  }
  state_->weights.mutable_grad() =
      at::tensor(at::ArrayRef<float>(gradient.data(), gradient.size()));
  if (state_->max_grad_norm)
    torch::nn::utils::clip_grad_norm_(state_->weights, *state_->max_grad_norm);
  state_->optimizer->step();
}

std::span<const float> Optimizer::weights() const {
  return values_of(state_->weights);
}

void Optimizer::set_lr_share(double share) {
  state_->optimizer->param_groups().front().options().set_lr(share * state_->lr);
}

void Optimizer::save(StateWriter& out) const {
  Memory memory = memory_of(*state_->optimizer);
  out.write(weights().size(), memory.averages.size(), memory.steps == nullptr ? 0 : *memory.steps);
  memory.averages.push_back(state_->weights);
  for (const at::Tensor& tensor : memory.averages) {
    for (const float value : values_of(tensor)) out.write(value);
  }
}

void Optimizer::load(StateReader& in) {
  in.between(std::ssize(weights()), std::ssize(weights()));
  const int32_t num_averages = in.count();
  if (num_averages > 0) step(std::vector<float>(weights().size()));  // which makes them
  Memory memory = memory_of(*state_->optimizer);
  if (std::ssize(memory.averages) != num_averages) reject("the saved optimiser is of another kind");
  if (const auto steps = in.next<int64_t>(); memory.steps != nullptr) *memory.steps = steps;
  memory.averages.push_back(state_->weights);
  for (const at::Tensor& tensor : memory.averages) {
    for (float& value : values_of(tensor)) in.read(value);
  }
}

}  // namespace dagpool
