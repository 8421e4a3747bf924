#include "trainers/optimizer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "host/support/subnormals.hpp"

namespace dagpool {
namespace {

float single(double value) {
  return static_cast<float>(value);
}

}  // namespace

Optimizer::Optimizer(const AlgorithmSettings& algorithm, const OptimizerSettings& settings,
                     std::vector<float> weights, const TensorShapes& shapes)
    : kind_(algorithm.opt_cls),
      settings_(settings),
      max_grad_norm_(algorithm.max_grad_norm),
      weights_(std::move(weights)) {
  if (kind_ == OptimizerKind::kSoap) soap_.emplace(shapes, settings, weights_.size());
}

double Optimizer::lr() const {
  return lr_share_ * settings_.lr.value_or(kind_ == OptimizerKind::kRmsProp ? 1e-2 : 1e-3);
}

double Optimizer::clip(std::span<float> gradient) const {
  const double norm =
      std::sqrt(std::transform_reduce(gradient.begin(), gradient.end(), 0.0, std::plus(),
                                      [](double value) { return value * value; }));
  if (!std::isfinite(norm)) {
    throw std::runtime_error("the gradient is not finite: try a lower trainer.opt_kwargs.lr");
  }
  const float factor = single(max_grad_norm_.value_or(INFINITY) / (norm + 1e-6));
  if (factor >= 1) return norm;
  for (float& value : gradient) value *= factor;
  return norm;
}

void Optimizer::make_averages() {
  const int momentum = settings_.momentum.value_or(0) != 0 ? 1 : 0;
  int count = settings_.amsgrad.value_or(false) ? 3 : 2;
  if (kind_ == OptimizerKind::kSgd) count = momentum;
  if (kind_ == OptimizerKind::kRmsProp) {
    count = 1 + momentum + (settings_.centered.value_or(false) ? 1 : 0);
  }
  averages_.assign(count, std::vector<float>(weights_.size()));
}

double Optimizer::step(std::span<float> gradient, ThreadPool& pool) {
  const double norm = clip(gradient);
  ++steps_;
  if (soap_) {
    soap_->step(gradient, lr(), steps_, weights_, pool);
    return norm;
  }

  const bool is_first = averages_.empty();
  if (is_first) make_averages();
  constexpr size_t kStrip = 4096;
  pool.run(static_cast<int>((weights_.size() + kStrip - 1) / kStrip),
           [&](int strip, int /*worker*/) {
             [[maybe_unused]] const FlushSubnormals flush;
             const size_t begin = strip * kStrip;
             const size_t end = std::min(begin + kStrip, weights_.size());
             if (kind_ == OptimizerKind::kSgd) return sgd(gradient.data(), begin, end, is_first);
             if (kind_ == OptimizerKind::kRmsProp) return rmsprop(gradient.data(), begin, end);
             adam(gradient.data(), begin, end);
           });
  return norm;
}

void Optimizer::adam(const float* gradient, size_t begin, size_t end) {
  const bool is_decoupled = kind_ == OptimizerKind::kAdamW;
  const double decay = settings_.weight_decay.value_or(is_decoupled ? 1e-2 : 0);
  const float kept = is_decoupled ? single(1 - lr() * decay) : 1;
  const float pull = is_decoupled ? 0 : single(decay);
  const auto [beta1, beta2] = settings_.betas.value_or(std::array{0.9, 0.999});
  const float rate = single(lr() / (1 - std::pow(beta1, steps_)));
  const float root_correction = single(std::sqrt(1 - std::pow(beta2, steps_)));
  const float eps = single(settings_.eps.value_or(1e-8));
  float* mean = averages_[0].data();
  float* square = averages_[1].data();
  float* largest = averages_.back().data();  // without AMSGrad, the square itself
  for (size_t at = begin; at < end; ++at) {
    const float own = gradient[at] + pull * weights_[at];
    mean[at] = single(beta1) * mean[at] + single(1 - beta1) * own;
    square[at] = single(beta2) * square[at] + single(1 - beta2) * own * own;
    largest[at] = std::max(largest[at], square[at]);
    weights_[at] =
        kept * weights_[at] - rate * mean[at] / (std::sqrt(largest[at]) / root_correction + eps);
  }
}

void Optimizer::sgd(const float* gradient, size_t begin, size_t end, bool is_first) {
  const float decay = single(settings_.weight_decay.value_or(0));
  const float momentum = single(settings_.momentum.value_or(0));
  const float share = is_first ? 1 : single(1 - settings_.dampening.value_or(0));
  const float rate = single(lr());
  for (size_t at = begin; at < end; ++at) {
    float own = gradient[at] + decay * weights_[at];
    if (!averages_.empty()) {
      const float velocity = averages_[0][at] = momentum * averages_[0][at] + share * own;
      own = settings_.nesterov.value_or(false) ? own + momentum * velocity : velocity;
    }
    weights_[at] -= rate * own;
  }
}

void Optimizer::rmsprop(const float* gradient, size_t begin, size_t end) {
  const float decay = single(settings_.weight_decay.value_or(0));
  const float momentum = single(settings_.momentum.value_or(0));
  const double alpha = settings_.alpha.value_or(0.99);
  const float eps = single(settings_.eps.value_or(1e-8));
  const float rate = single(lr());
  const auto follow = [&](float& average, float term) {
    return average = single(alpha) * average + single(1 - alpha) * term;
  };
  for (size_t at = begin; at < end; ++at) {
    const float own = gradient[at] + decay * weights_[at];
    const float mean = settings_.centered.value_or(false) ? follow(averages_.back()[at], own) : 0;
    const float variance = follow(averages_[0][at], own * own) - mean * mean;
    float move = own / (std::sqrt(std::max(variance, 0.0F)) + eps);
    if (settings_.momentum.value_or(0) != 0) {
      move = averages_[1][at] = momentum * averages_[1][at] + move;
    }
    weights_[at] -= rate * move;
  }
}

template <class Visit>
size_t Optimizer::for_each_value(const Visit& visit) {
  size_t num_averages = averages_.size();
  for (std::vector<float>& average : averages_) std::ranges::for_each(average, visit);
  if (soap_) {
    soap_->for_each_average([&](Dense& matrix) {
      ++num_averages;
      for (int32_t row = 0; row < matrix.rows(); ++row) {
        for (int32_t column = 0; column < matrix.columns(); ++column) visit(matrix(row, column));
      }
    });
  }
  std::ranges::for_each(weights_, visit);
  return num_averages;
}

void Optimizer::save(StateWriter& out) {
  out.write(weights_.size(), for_each_value([](float /*value*/) {}), steps_);
  for_each_value([&](float value) { out.write(value); });
}

void Optimizer::load(StateReader& in) {
  in.between(std::ssize(weights_), std::ssize(weights_));
  const size_t num_averages = in.count();
  if (num_averages > 0 && !soap_) make_averages();
  if (for_each_value([](float /*value*/) {}) != num_averages) {
    reject("the saved optimiser is of another kind");
  }
  in.read(steps_);
  for_each_value([&](float& value) { in.read(value); });
  if (soap_) soap_->after_loading();
}

}  // namespace dagpool
