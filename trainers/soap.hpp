// SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner. Each layer's
// gradient is rotated so that its rows, and its columns, are uncorrelated. Our features are
// strongly correlated, and Adam alone crawls along the directions in which they differ.
#pragma once

#include <optional>
#include <vector>

#include "host/learning/settings.hpp"
#include "host/support/saved_state.hpp"
#include "host/support/thread_pool.hpp"
#include "trainers/dense.hpp"

namespace dagpool {

// The tensors that the flat weights hold, in order.
using TensorShapes = std::vector<std::vector<int64_t>>;

class Soap {
 public:
  Soap(const TensorShapes& shapes, const OptimizerSettings& settings, size_t num_weights);

  // All layers are one run of the pool. Steps count from 1.
  void step(std::span<const float> gradient, double lr, int64_t step, std::span<float> weights,
            ThreadPool& pool);

  // Calls visit(matrix) for all that it has learned, in the order of a saved state.
  template <class Visit>
  void for_each_average(const Visit& visit) {
    for (Layer& layer : layers_) {
      visit(layer.mean);
      visit(layer.squares);
      for (auto* side : {&layer.rows, &layer.columns}) {
        if (!*side) continue;
        visit((*side)->products);
        visit((*side)->basis);
      }
    }
  }
  // Due once the averages have been overwritten.
  void after_loading();

 private:
  // The rows of a layer, or its columns.
  struct Side {
    explicit Side(int32_t size);
    // Of a gradient with this side as its rows, and its transpose.
    void follow(const Dense& gradient, const Dense& transposed, float beta);
    // Moves the basis on, and returns the shares in which the old directions make up each new one.
    Dense refresh();

    Dense products;
    Dense basis;  // its columns are the directions
    Dense transposed_basis;
    Dense latest;  // one gradient's products
  };

  // A bias is one more column of its layer.
  struct Layer {
    Layer(int64_t first_weight, int32_t num_rows, int32_t num_inputs, bool has_bias);
    // Calls visit(row, column, its place in the flat weights).
    template <class Visit>
    void for_each_weight(const Visit& visit) const;
    void rotate(Dense& values, bool back);
    void refresh();

    int64_t first;
    int32_t inputs;
    Dense mean;                // of the gradient
    Dense squares;             // of the rotated gradient
    std::optional<Side> rows;  // if they are rotated
    std::optional<Side> columns;
    Dense gradient, transposed, direction, scratch;
  };

  std::vector<Layer> layers_;
  std::array<double, 2> betas_;
  float eps_;
  double weight_decay_;
};

}  // namespace dagpool
