#include "trainers/soap.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/support/subnormals.hpp"

namespace dagpool {
namespace {

constexpr int64_t kStepsToRefresh = 10;
constexpr int32_t kWidest = 512;  // a wider side is not rotated

// average += share * (term(at) - average), for each value.
template <class Term>
void move_towards(Dense& average, float share, const Term& term) {
  const std::span<float> values = average.padded();
  for (size_t at = 0; at < values.size(); ++at) values[at] += share * (term(at) - values[at]);
}

}  // namespace

Soap::Side::Side(int32_t size) : products(size, size), basis(size, size) {
  for (int32_t at = 0; at < size; ++at) basis(at, at) = 1;
  transposed_basis = basis;
}

void Soap::Side::follow(const Dense& gradient, const Dense& transposed, float beta) {
  multiply(gradient, transposed, latest);
  move_towards(products, 1 - beta, [terms = latest.padded()](size_t at) { return terms[at]; });
}

// One step of the power method towards the eigenvectors, the strongest first.
Dense Soap::Side::refresh() {
  const int32_t size = basis.rows();
  Dense pushed;
  multiply(products, basis, pushed);
  // Without the shift, directions that no gradient has taken would come out arbitrary.
  float shift = 1e-30F;
  for (int32_t at = 0; at < size; ++at) shift += 1e-7F * products(at, at);
  std::vector<double> strength(size);
  for (int32_t row = 0; row < size; ++row) {
    for (int32_t column = 0; column < size; ++column) {
      pushed(row, column) += shift * basis(row, column);
      strength[column] += double{pushed(row, column)} * basis(row, column);
    }
  }
  std::vector<int32_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t at) { return strength[at]; });

  const Dense before = std::exchange(basis, orthonormalised(pushed, order));
  transpose(basis, transposed_basis);
  Dense shares;
  multiply(transposed_basis, before, shares);
  for (float& share : shares.padded()) share *= share;
  return shares;
}

Soap::Layer::Layer(int64_t first_weight, int32_t num_rows, int32_t num_inputs, bool has_bias)
    : first(first_weight),
      inputs(num_inputs),
      mean(num_rows, num_inputs + (has_bias ? 1 : 0)),
      squares(mean),
      gradient(mean) {
  if (mean.rows() > 1 && mean.rows() <= kWidest) rows.emplace(mean.rows());
  if (mean.columns() > 1 && mean.columns() <= kWidest) columns.emplace(mean.columns());
}

template <class Visit>
void Soap::Layer::for_each_weight(const Visit& visit) const {
  int64_t place = first;
  for (int32_t row = 0; row < mean.rows(); ++row) {
    for (int32_t column = 0; column < inputs; ++column) visit(row, column, place++);
  }
  for (int32_t row = 0; row < mean.rows() && inputs < mean.columns(); ++row) {
    visit(row, inputs, place++);
  }
}

void Soap::Layer::rotate(Dense& values, bool back) {
  if (rows) {
    multiply(back ? rows->basis : rows->transposed_basis, values, scratch);
    std::swap(values, scratch);
  }
  if (columns) {
    multiply(values, back ? columns->transposed_basis : columns->basis, scratch);
    std::swap(values, scratch);
  }
}

// The squares are carried over into the new bases.
void Soap::Layer::refresh() {
  if (rows) {
    multiply(rows->refresh(), squares, scratch);
    std::swap(squares, scratch);
  }
  if (columns) {
    Dense shares;
    transpose(columns->refresh(), shares);
    multiply(squares, shares, scratch);
    std::swap(squares, scratch);
  }
}

Soap::Soap(const TensorShapes& shapes, const OptimizerSettings& settings, size_t num_weights)
    : betas_(settings.betas.value_or(std::array{0.9, 0.99})),
      eps_(static_cast<float>(settings.eps.value_or(1e-8))),
      weight_decay_(settings.weight_decay.value_or(0)) {
  int64_t first = 0;
  for (size_t index = 0; index < shapes.size(); ++index) {
    const std::vector<int64_t>& shape = shapes[index];
    const int64_t size = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    if (size == 0) continue;
    const int64_t rows = shape.size() > 1 ? shape.front() : 1;
    const bool has_bias =
        shape.size() > 1 && index + 1 < shapes.size() && shapes[index + 1] == std::vector{rows};
    layers_.emplace_back(first, rows, size / rows, has_bias);
    first += size + (has_bias ? rows : 0);
    index += has_bias ? 1 : 0;
  }
  if (std::cmp_not_equal(first, num_weights)) {
    throw std::logic_error("SOAP needs the shapes of all weights");
  }
}

void Soap::step(std::span<const float> gradient, double lr, int64_t step, std::span<float> weights,
                ThreadPool& pool) {
  const auto correction = [&](double beta) { return 1 - std::pow(beta, step); };
  const auto rate =
      static_cast<float>(lr * std::sqrt(correction(betas_[1])) / correction(betas_[0]));
  const auto kept = static_cast<float>(1 - lr * weight_decay_);
  const auto beta1 = static_cast<float>(betas_[0]);
  const auto beta2 = static_cast<float>(betas_[1]);

  pool.run(static_cast<int>(layers_.size()), [&](int index, int /*worker*/) {
    [[maybe_unused]] const FlushSubnormals flush;
    Layer& layer = layers_[index];
    layer.for_each_weight([&](int32_t row, int32_t column, int64_t place) {
      layer.gradient(row, column) = gradient[place];
    });
    move_towards(layer.mean, 1 - beta1,
                 [own = layer.gradient.padded()](size_t at) { return own[at]; });
    if (layer.rows || layer.columns) transpose(layer.gradient, layer.transposed);
    if (layer.rows) layer.rows->follow(layer.gradient, layer.transposed, beta2);
    if (layer.columns) layer.columns->follow(layer.transposed, layer.gradient, beta2);

    layer.rotate(layer.gradient, /*back=*/false);
    move_towards(layer.squares, 1 - beta2,
                 [own = layer.gradient.padded()](size_t at) { return own[at] * own[at]; });
    layer.direction = layer.mean;
    layer.rotate(layer.direction, /*back=*/false);
    std::ranges::transform(
        layer.direction.padded(), layer.squares.padded(), layer.direction.padded().begin(),
        [eps = eps_](float mean, float square) { return mean / (std::sqrt(square) + eps); });
    layer.rotate(layer.direction, /*back=*/true);
    layer.for_each_weight([&](int32_t row, int32_t column, int64_t place) {
      weights[place] = kept * weights[place] - rate * layer.direction(row, column);
    });
    if (step % kStepsToRefresh == 1) layer.refresh();
  });
}

void Soap::after_loading() {
  for (Layer& layer : layers_) {
    for (auto* side : {&layer.rows, &layer.columns}) {
      if (*side) transpose((*side)->basis, (*side)->transposed_basis);
    }
  }
}

}  // namespace dagpool
