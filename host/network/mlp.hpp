// The fused MLP, forward and backward, from which both kinds of kernel build the network.
//
// This header, encode.hpp, embeddings.hpp, heads.hpp and passes.hpp are written once for a Team:
// whoever works on a tile. SimdTeam is a CPU thread and BlockTeam a CUDA block. All members of a
// team make every call, and a call's writes are visible to all of them when it returns.
//
//   for_each(n, f)                    f(i) for each i, in any order
//   for_each_pack(rows, width, f)     f(row, columns) for each row and each run of its columns.
//                                     columns.load(matrix, row) gives a pack of floats, which has
//                                     +, *, activated() and derivative(); columns.store puts one
//                                     back, and columns.zero() is one to add to
//   exclusive_scan(values, n)         in place; values[n] receives the total
//   sort_into_buckets(...)            a stable counting sort
//   linear(...)                       out = activate(in * W + bias + addend)
//   linear_backward(...)              d_in = d_out * transposed W, stored in one of three ways
//   add_gradient(...)                 dW += transposed in * d_out, and the bias's in the same pass
//   dot(...), dot_backward(...)       the same for a layer with one output, a score
//   softmax(...), sample(...)         over each sample's options
//
// The backward pass overwrites each value with its gradient as soon as nothing needs it. Gradients
// are gathered, never scattered, so the sums have a fixed order and need no atomics.
#pragma once

#include "host/network/tile.hpp"

namespace dagpool {

// What linear_backward does with each value of its result.
enum class Into : uint8_t {
  kOverwrite,
  kAdd,
  kThroughActivation,  // the destination holds an activation's output
};

// A range of rows, or of an MLP's layers.
struct Span {
  int32_t begin;
  int32_t end;

  [[nodiscard]] DAGPOOL_SHARED int32_t count() const { return end - begin; }
};

// Terms that a layer adds to its sums before the activation, if `values` has data.
struct Addend {
  Matrix values = {};
  const int32_t* row_of = nullptr;  // for each row of the result; without it, the same row

  [[nodiscard]] DAGPOOL_SHARED int32_t row_for(int32_t row) const {
    return row_of == nullptr ? row : row_of[row];
  }
  [[nodiscard]] DAGPOOL_SHARED Addend from(int32_t row) const {
    if (values.data == nullptr) return {};
    return row_of == nullptr ? Addend{values.from(row)} : Addend{values, row_of + row};
  }
};

DAGPOOL_SHARED Matrix input_of(const Tile& tile, Block block) {
  return tile.memory.values[block].at[0];
}

DAGPOOL_SHARED Matrix output_of(const Model& model, const Tile& tile, Block block) {
  return tile.memory.values[block].at[model.layout.blocks[block].num_layers];
}

// The values that an MLP's last layer reads.
DAGPOOL_SHARED Matrix last_hidden_of(const Model& model, const Tile& tile, Block block) {
  return tile.memory.values[block].at[model.layout.blocks[block].num_layers - 1];
}

DAGPOOL_SHARED Span all_layers(const Model& model, Block block) {
  return {0, model.layout.blocks[block].num_layers};
}

DAGPOOL_SHARED Span hidden_layers(const Model& model, Block block) {
  return {0, model.layout.blocks[block].num_layers - 1};
}

// What an MLP does besides passing its rows from layer to layer.
struct MlpEnds {
  Addend to_first = {};     // for the first of the layers
  Addend to_last = {};      // for the MLP's last
  float* scores = nullptr;  // a head's results, and then their gradients
};

template <class Team>
DAGPOOL_KERNEL void mlp_forward(Team& team, const Model& model, const Tile& tile, Block block,
                                Span rows, Span layers, const MlpEnds& ends = {}) {
  const Mlp& mlp = model.layout.blocks[block];
  const MlpValues& values = tile.memory.values[block];
  // A few rows go through all the layers before the next few, while they are still in cache. If no
  // backward pass will read their hidden values, the next few reuse that memory.
  for (int32_t row = rows.begin; row < rows.end; row += Team::kFusedRows) {
    const int32_t count = lesser(Team::kFusedRows, rows.end - row);
    const int32_t hidden_row = tile.pass == Pass::kLearn ? row : 0;
    Matrix in = values.at[layers.begin].from(row);
    for (int index = layers.begin; index < layers.end; ++index) {
      const Layer& layer = mlp.layers[index];
      if (layer.outputs == 1) {
        team.dot(in, count, layer, model.weights, ends.scores + row);
        break;
      }
      const bool is_last = index + 1 == mlp.num_layers;
      const Matrix out = values.at[index + 1].from(index + 1 < layers.end ? hidden_row : row);
      const Addend addend = is_last                 ? ends.to_last
                            : index == layers.begin ? ends.to_first
                                                    : Addend{};
      team.linear(in, count, layer, model.weights, is_last ? Activation{} : mlp.activation,
                  addend.from(row), out);
      in = out;
    }
  }
}

// Where the backward pass of an MLP's layers starts, and where it ends.
struct MlpGradients {
  Matrix d_output = {};             // before the activation, if there is one
  const float* d_scores = nullptr;  // a head's, in its place
  Matrix d_input = {};              // for the MLP's first layer, if that has learned inputs
  Into into = Into::kOverwrite;
};

// Adds to `gradient`, and leaves the gradient of each hidden layer before its activation in place
// of its value.
template <class Team>
DAGPOOL_KERNEL void mlp_backward(Team& team, const Model& model, const Tile& tile, Block block,
                                 Span rows, Span layers, const MlpGradients& ends,
                                 float* gradient) {
  const Mlp& mlp = model.layout.blocks[block];
  const MlpValues& values = tile.memory.values[block];
  for (int32_t row = rows.begin; row < rows.end; row += Team::kFusedRows) {
    const int32_t count = lesser(Team::kFusedRows, rows.end - row);
    for (int index = layers.end - 1; index >= layers.begin; --index) {
      const Layer& layer = mlp.layers[index];
      const Matrix in = values.at[index].from(row);
      if (layer.outputs == 1) {
        team.dot_backward(in, ends.d_scores + row, count, layer, model.weights, mlp.activation,
                          gradient);
        continue;
      }
      const Matrix d_out =
          (index + 1 == layers.end ? ends.d_output : values.at[index + 1]).from(row);
      team.add_gradient(in, d_out, count, layer, gradient);
      if (layer.learned_inputs == 0) continue;
      team.linear_backward(d_out, count, layer, model.weights,
                           index == 0 ? ends.into : Into::kThroughActivation, mlp.activation,
                           index == 0 ? ends.d_input.from(row) : in);
    }
  }
}

// The backward pass of a layer that is not part of an MLP's chain. `d_in` may be `in`.
template <class Team>
DAGPOOL_KERNEL void layer_backward(Team& team, const Model& model, const Layer& layer, Matrix in,
                                   Matrix d_out, int32_t rows, Matrix d_in, float* gradient) {
  team.add_gradient(in, d_out, rows, layer, gradient);
  team.linear_backward(d_out, rows, layer, model.weights, Into::kOverwrite, Activation{}, d_in);
}

template <class Columns>
DAGPOOL_IN_KERNEL auto sum_of_rows(Columns columns, Matrix values, int32_t begin, int32_t end) {
  auto sum = columns.zero();
  for (int32_t row = begin; row < end; ++row) sum += columns.load(values, row);
  return sum;
}

// Row i of `sums` becomes the sum of the rows of `values` from first[i] up to first[i + 1].
template <class Team>
DAGPOOL_KERNEL void sum_segments(Team& team, Matrix values, int32_t width, const int32_t* first,
                                 int32_t count, Matrix sums) {
  team.for_each_pack(count, width, [=](int32_t segment, auto columns) {
    columns.store(sums, segment, sum_of_rows(columns, values, first[segment], first[segment + 1]));
  });
}

}  // namespace dagpool
