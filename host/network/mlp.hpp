// The fused MLP, forward and backward, from which both kinds of kernel build the network.
//
// This header, encode.hpp, forward.hpp, backward.hpp and passes.hpp are written once for a Team:
// whoever works on a tile. SimdTeam is a CPU thread and BlockTeam a CUDA block. All members of a
// team make every call, and a call's writes are visible to all of them when it returns.
//
//   Pack, load(p), store(p, v)        floats side by side, with + and multiplication
//   activate(v, activation)
//   derivative(output, activation)    of the activation, from its output
//   for_each(n, f)                    f(i) for each i, in any order
//   for_each_pack(rows, width, f)     f(row, column) for each Pack of a matrix
//   exclusive_scan(values, n)         in place; values[n] receives the total
//   sort_into_buckets(...)            a stable counting sort
//   linear(...)                       out = activate(in * W + bias)
//   linear_backward(...)              d_in = d_out * transposed W, stored in one of three ways
//   weight_gradient(...)              dW += transposed in * d_out
//   column_sums(...)                  sums += the rows of a matrix, each times a factor
//   dot(...)                          out = in * w + bias, for a layer with one output
//   softmax(...), sample(...)         over each sample's options
#pragma once

#include "host/network/tile.hpp"

namespace dagpool {

// What linear_backward does with each value of its result.
enum class Into : uint8_t {
  kOverwrite,
  kAdd,
  kThroughActivation,  // the destination holds an activation's output
};

struct Rows {
  int32_t begin;
  int32_t end;

  [[nodiscard]] DAGPOOL_SHARED int32_t count() const { return end - begin; }
};

template <class Team>
DAGPOOL_KERNEL void mlp_forward(Team& team, const Model& model, const Tile& tile, Block block,
                                Rows rows, int first_layer = 0) {
  const Mlp& mlp = model.layout.blocks[block];
  const MlpValues& values = tile.memory.values[block];
  // A few rows go through all the layers before the next few, while they are still in cache.
  for (int32_t row = rows.begin; row < rows.end; row += Team::kFusedRows) {
    const int32_t count = lesser(Team::kFusedRows, rows.end - row);
    for (int index = first_layer; index < mlp.num_layers; ++index) {
      const Layer& layer = mlp.layers[index];
      const Matrix in = values.at[index].from(row);
      const Matrix out = values.at[index + 1].from(row);
      if (layer.outputs == 1) {
        team.dot(in, count, layer, model.weights, out.data);
      } else {
        const bool hidden = index + 1 < mlp.num_layers;
        team.linear(in, count, layer, model.weights, hidden ? mlp.activation : Activation{}, out);
      }
    }
  }
}

template <class Team>
DAGPOOL_KERNEL void add_layer_gradient(Team& team, const Layer& layer, Matrix in, Matrix d_out,
                                       int32_t count, float* gradient) {
  team.weight_gradient(in, d_out, count, layer, gradient + layer.weight);
  team.column_sums(d_out, count, layer.outputs, nullptr, gradient + layer.bias);
}

// Adds to `gradient` for the layers from `first_layer` on, and leaves the gradient of each hidden
// layer before its activation in place of its value.
template <class Team>
DAGPOOL_KERNEL void mlp_backward(Team& team, const Model& model, const Tile& tile, Block block,
                                 Rows rows, Matrix d_output, float* gradient, int first_layer = 0) {
  const Mlp& mlp = model.layout.blocks[block];
  const MlpValues& values = tile.memory.values[block];
  for (int32_t row = rows.begin; row < rows.end; row += Team::kFusedRows) {
    const int32_t count = lesser(Team::kFusedRows, rows.end - row);
    Matrix d_out = d_output.from(row);
    for (int index = mlp.num_layers - 1; index >= first_layer; --index) {
      const Layer& layer = mlp.layers[index];
      const Matrix in = values.at[index].from(row);
      if (layer.outputs == 1) {
        // A score's bias has no gradient: a softmax does not see it.
        team.column_sums(in, count, layer.inputs, d_out.data, gradient + layer.weight);
        const float* weight = model.weights + layer.weight;
        const Activation activation = mlp.activation;
        team.for_each_pack(count, layer.inputs, [&](int32_t at, int32_t column) {
          float* value = in[at] + column;
          Team::store(value, Team::load(weight + column) * d_out.data[at] *
                                 Team::derivative(Team::load(value), activation));
        });
      } else {
        add_layer_gradient(team, layer, in, d_out, count, gradient);
        if (index == 0) break;
        team.linear_backward(d_out, count, layer, model.weights, layer.inputs,
                             Into::kThroughActivation, mlp.activation, in);
      }
      d_out = in;
    }
  }
}

// After mlp_backward: the gradient of the embeddings among the MLP's inputs.
template <class Team>
DAGPOOL_KERNEL void mlp_input_gradient(Team& team, const Model& model, const Tile& tile,
                                       Block block, Rows rows, Into into, Matrix d_input) {
  const Mlp& mlp = model.layout.blocks[block];
  team.linear_backward(tile.memory.values[block].at[1].from(rows.begin), rows.count(),
                       mlp.layers[0], model.weights, mlp.embedding_inputs, into, Activation{},
                       d_input.from(rows.begin));
}

DAGPOOL_SHARED Matrix input_of(const Tile& tile, Block block) {
  return tile.memory.values[block].at[0];
}

DAGPOOL_SHARED Matrix output_of(const Model& model, const Tile& tile, Block block) {
  return tile.memory.values[block].at[model.layout.blocks[block].num_layers];
}

}  // namespace dagpool
