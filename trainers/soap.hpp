// SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner. Each layer's
// gradient is rotated so that its rows, and its columns, are uncorrelated. Our features are
// strongly correlated, and Adam alone crawls along the directions in which they differ.
//
// Only optimizer.cpp includes this, because libtorch's headers are slow to compile.
#pragma once

#include <torch/optim/adam.h>

#include <cmath>

#include "trainers/optimizer.hpp"

namespace dagpool {

class Soap final : public torch::optim::Optimizer {
 public:
  // `weights` is flat, and holds tensors of these shapes.
  Soap(const at::Tensor& weights, const TensorShapes& shapes,
       const torch::optim::AdamOptions& options)
      : Optimizer(std::vector{weights}, std::make_unique<torch::optim::AdamOptions>(options)) {
    int64_t first = 0;
    for (size_t index = 0; index < shapes.size(); ++index) {
      const int64_t size = c10::multiply_integers(shapes[index]);
      const int64_t rows = shapes[index].size() > 1 ? shapes[index].front() : 1;
      if (size == 0) continue;
      at::Tensor places = at::arange(first, first + size).view({rows, -1});
      first += size;
      // A bias is one more column of its layer.
      if (shapes[index].size() > 1 && index + 1 < shapes.size() &&
          shapes[index + 1] == std::vector{rows}) {
        places = at::cat({places, at::arange(first, first + rows).view({rows, 1})}, 1);
        first += rows;
        ++index;
      }
      layers_.emplace_back(places);
    }
    if (first != weights.numel()) throw std::logic_error("SOAP needs the shapes of all weights");
  }

  at::Tensor step(LossClosure /*closure*/) override {
    const at::NoGradGuard no_gradient;
    const at::Tensor& weights = param_groups().front().params().front();
    const auto& options =
        dynamic_cast<torch::optim::AdamOptions&>(param_groups().front().options());
    const auto [beta1, beta2] = options.betas();
    const auto count = static_cast<double>(++steps_);
    const double rate =
        options.lr() * std::sqrt(1 - std::pow(beta2, count)) / (1 - std::pow(beta1, count));
    if (options.weight_decay() > 0) weights.mul_(1 - options.lr() * options.weight_decay());

    for (Layer& layer : layers_) {
      const at::Tensor gradient = weights.grad().take(layer.places);
      layer.mean.lerp_(gradient, 1 - beta1);
      const at::Tensor rotated = layer.rotate(gradient);
      layer.squares.lerp_(rotated * rotated, 1 - beta2);
      const at::Tensor direction =
          layer.rotate(layer.mean) / layer.squares.sqrt().add_(options.eps());
      weights.put_(layer.places, layer.rotate_back(direction).mul_(-rate), /*accumulate=*/true);

      layer.rows.follow(gradient, beta2);
      layer.columns.follow(gradient.t(), beta2);
      if (steps_ % kStepsToRefresh != 1) continue;
      layer.rows.refresh(layer.squares);
      layer.columns.refresh(layer.squares.t());
    }
    return {};
  }

  int64_t& steps() { return steps_; }
  // All that it has learned, in contiguous tensors that keep their memory.
  [[nodiscard]] std::vector<at::Tensor> averages() const {
    std::vector<at::Tensor> all;
    for (const Layer& own : layers_) {
      all.insert(all.end(), {own.mean, own.squares, own.rows.products, own.rows.basis,
                             own.columns.products, own.columns.basis});
    }
    return all;
  }

 private:
  static constexpr int64_t kStepsToRefresh = 10;
  static constexpr int64_t kWidest = 512;  // a wider side is not rotated

  // The rows of a layer, or those of its transpose. If it is not rotated, its tensors are
  // undefined.
  struct Side {
    explicit Side(int64_t size) {
      if (size == 1 || size > kWidest) return;
      products = at::zeros({size, size});
      basis = at::eye(size);
    }

    void follow(const at::Tensor& gradient, double beta) const {
      if (basis.defined()) products.addmm_(gradient, gradient.t(), beta, 1 - beta);
    }

    // One step of the power method towards the eigenvectors, the strongest first. The rows of
    // `squares` are carried over into the new basis.
    void refresh(const at::Tensor& squares) const {
      if (!basis.defined()) return;
      // Without the shift, directions that no gradient has taken would come out arbitrary.
      const at::Tensor pushed = products.mm(basis) + basis * (1e-7 * products.trace() + 1e-30);
      const at::Tensor order = (basis * pushed).sum(0).argsort(/*stable=*/true, 0, true);
      const at::Tensor next = std::get<0>(at::linalg_qr(pushed.index_select(1, order)));
      squares.copy_(next.t().mm(basis).square_().mm(squares));
      basis.copy_(next);
    }

    at::Tensor products;
    at::Tensor basis;
  };

  struct Layer {
    explicit Layer(const at::Tensor& own)
        : places(own),
          mean(at::zeros(own.sizes())),
          squares(at::zeros(own.sizes())),
          rows(own.size(0)),
          columns(own.size(1)) {}

    [[nodiscard]] at::Tensor rotate(const at::Tensor& values) const {
      const at::Tensor half = rows.basis.defined() ? rows.basis.t().mm(values) : values;
      return columns.basis.defined() ? half.mm(columns.basis) : half;
    }
    [[nodiscard]] at::Tensor rotate_back(const at::Tensor& values) const {
      const at::Tensor half = rows.basis.defined() ? rows.basis.mm(values) : values;
      return columns.basis.defined() ? half.mm(columns.basis.t()) : half;
    }

    at::Tensor places;   // in the flat weights
    at::Tensor mean;     // of the gradient
    at::Tensor squares;  // of the rotated gradient
    Side rows;
    Side columns;
  };

  std::vector<Layer> layers_;
  int64_t steps_ = 0;
};

}  // namespace dagpool
