// A block's matrix products for the fused MLP (host/network/mlp.hpp), in float32.
//
// Layers are 16 to 64 wide, so a thread keeps up to 4 x 4 results in registers and reads both
// operands through the L1 cache, 16 bytes at a time. Every row that these functions see is aligned
// to that, and padded with zeros to a multiple of 4. They are not inlined, because the network
// calls them from dozens of places.
#pragma once

#include "cuda/launch.cuh"
#include "host/network/mlp.hpp"

namespace dagpool::cuda {

struct alignas(16) Quad {
  float x, y, z, w;

  __device__ static Quad load(const float* from) { return *reinterpret_cast<const Quad*>(from); }
  __device__ void store(float* to) const { *reinterpret_cast<Quad*>(to) = *this; }

  template <class Function>
  __device__ Quad map(const Function& f) const {
    return {f(x), f(y), f(z), f(w)};
  }
  __device__ Quad operator+(Quad b) const { return {x + b.x, y + b.y, z + b.z, w + b.w}; }
  __device__ Quad operator*(Quad b) const { return {x * b.x, y * b.y, z * b.z, w * b.w}; }
  __device__ Quad operator*(float b) const { return {x * b, y * b, z * b, w * b}; }
  __device__ void operator+=(Quad b) { *this = *this + b; }
  __device__ void add_product(float a, Quad b) {
    *this = {fmaf(a, b.x, x), fmaf(a, b.y, y), fmaf(a, b.z, z), fmaf(a, b.w, w)};
  }
};

__device__ inline Quad activate(Quad value, Activation activation) {
  if (activation.is_tanh) return value.map([](float v) { return tanhf(v); });
  return value.map([=](float v) { return v > 0 ? v : v * activation.slope; });
}

__device__ inline Quad derivative(Quad output, Activation activation) {
  if (activation.is_tanh) return output.map([](float v) { return 1 - v * v; });
  return output.map([=](float v) { return v > 0 ? 1 : activation.slope; });
}

// NOLINTBEGIN(*-avoid-c-arrays): registers and shared memory.

struct Product {
  Matrix a;  // [rows, depth]
  const float* b;
  int32_t b_stride;   // b is [depth, columns]
  const float* bias;  // may be null
  int32_t rows;
  int32_t depth;
  int32_t columns;
};

// Calls finish(row, column, sum) for each Quad of the result. A thread takes kRows rows.
template <int kRows, class Finish>
__device__ void multiply_rows(const Product& product, const Finish& finish) {
  const int32_t quads = product.columns / 4;
  const int32_t items = (product.rows + kRows - 1) / kRows * quads;
  for (int32_t item = thread_index(); item < items; item += kThreads) {
    const int32_t first_row = item / quads * kRows;
    const int32_t column = item % quads * 4;
    const float* a[kRows];
    Quad sums[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      a[r] = product.a[lesser(first_row + r, product.rows - 1)];  // past the end: computed, unused
      sums[r] = product.bias == nullptr ? Quad{} : Quad::load(product.bias + column);
    }
    const ptrdiff_t stride = product.b_stride;
    const float* b = product.b + column;
#pragma unroll 1
    for (int32_t k = 0; k < product.depth; k += 4, b += 4 * stride) {
      const Quad b0 = Quad::load(b);
      const Quad b1 = Quad::load(b + stride);
      const Quad b2 = Quad::load(b + 2 * stride);
      const Quad b3 = Quad::load(b + 3 * stride);
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const Quad values = Quad::load(a[r] + k);
        sums[r].add_product(values.x, b0);
        sums[r].add_product(values.y, b1);
        sums[r].add_product(values.z, b2);
        sums[r].add_product(values.w, b3);
      }
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (first_row + r < product.rows) finish(first_row + r, column, sums[r]);
    }
  }
}

// Both shapes add in the same order, so a row's result does not depend on the rest of its tile.
template <class Finish>
__device__ void multiply(const Product& product, const Finish& finish) {
  if (product.rows <= kThreads * 4 / product.columns) {
    multiply_rows<1>(product, finish);  // too few rows to keep all threads busy otherwise
  } else {
    multiply_rows<4>(product, finish);
  }
  __syncthreads();
}

__device__ DAGPOOL_NOINLINE inline void linear_forward(Matrix in, int32_t rows, Layer layer,
                                                       const float* weights, Activation activation,
                                                       Matrix out) {
  multiply({in, weights + layer.weight, layer.outputs, weights + layer.bias, rows, layer.inputs,
            layer.outputs},
           [=](int32_t row, int32_t column, Quad sum) {
             activate(sum, activation).store(out[row] + column);
           });
}

__device__ DAGPOOL_NOINLINE inline void linear_backward(Matrix d_out, int32_t rows, Layer layer,
                                                        const float* weights, int32_t columns,
                                                        Into into, Activation activation,
                                                        Matrix d_in) {
  multiply({d_out, weights + layer.transposed, round_up(layer.inputs, kFeatureWidth), nullptr, rows,
            layer.outputs, columns},
           [=](int32_t row, int32_t column, Quad sum) {
             float* to = d_in[row] + column;
             if (into == Into::kAdd) sum += Quad::load(to);
             if (into == Into::kThroughActivation)
               sum = sum * derivative(Quad::load(to), activation);
             sum.store(to);
           });
}

// For a layer with one output.
__device__ inline void dot_forward(Matrix in, int32_t rows, Layer layer, const float* weights,
                                   float* out) {
  for (int32_t row = thread_index(); row < rows; row += kThreads) {
    Quad sum{};
#pragma unroll 2
    for (int32_t k = 0; k < layer.inputs; k += 4) {
      sum += Quad::load(in[row] + k) * Quad::load(weights + layer.weight + k);
    }
    out[row] = weights[layer.bias] + (sum.x + sum.y) + (sum.z + sum.w);
  }
  __syncthreads();
}

// In shared memory.
struct PartialSums {
  Quad of_thread[4][kThreads];
};

// Adds sums over all rows to memory. An item is kQuads results: add_row(item, row, sums) adds a
// row's terms to them, and target(item, q) is where result q goes. When there are fewer items than
// threads, several threads share an item's rows and their sums are then added in order.
template <int kQuads, class AddRow, class Target>
__device__ void sum_over_rows(int32_t items, int32_t rows, PartialSums& partial,
                              const AddRow& add_row, const Target& target) {
  const auto add_to = [](float* to, Quad sum) { (Quad::load(to) + sum).store(to); };
  const int32_t shares = greater(kThreads / items, 1);
  for (int32_t work = thread_index(); work < items * shares; work += kThreads) {
    const int32_t item = work % items;
    Quad sums[kQuads] = {};
    for (int32_t row = work / items; row < rows; row += shares) add_row(item, row, &sums[0]);
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      if (shares == 1) {
        add_to(target(item, q), sums[q]);
      } else {
        partial.of_thread[q][work] = sums[q];
      }
    }
  }
  __syncthreads();
  if (shares == 1) return;

  for (int32_t result = thread_index(); result < items * kQuads; result += kThreads) {
    const int32_t item = result % items;
    const int32_t q = result / items;
    Quad sum{};
    for (int32_t share = 0; share < shares; ++share) {
      sum += partial.of_thread[q][share * items + item];
    }
    add_to(target(item, q), sum);
  }
  __syncthreads();
}

// NOLINTEND(*-avoid-c-arrays)

// gradient [inputs, outputs] += transposed in * d_out. An item is 4 inputs by 4 outputs.
__device__ DAGPOOL_NOINLINE inline void add_weight_gradient(Matrix in, Matrix d_out, int32_t rows,
                                                            Layer layer, PartialSums& partial,
                                                            float* gradient) {
  const int32_t quads = layer.outputs / 4;
  const Matrix out{gradient, layer.outputs};
  const auto input_of = [=](int32_t item) { return item / quads * 4; };
  const auto output_of = [=](int32_t item) { return item % quads * 4; };
  sum_over_rows<4>((layer.inputs + 3) / 4 * quads, rows, partial,
                   [=](int32_t item, int32_t row, Quad* sums) {
                     const Quad values = Quad::load(in[row] + input_of(item));
                     const Quad d = Quad::load(d_out[row] + output_of(item));
                     sums[0].add_product(values.x, d);
                     sums[1].add_product(values.y, d);
                     sums[2].add_product(values.z, d);
                     sums[3].add_product(values.w, d);
                   },
                   [=](int32_t item, int q) { return out[input_of(item) + q] + output_of(item); });
}

// sums [columns] += each row of `values` times its factor, or times 1 if there are none.
__device__ DAGPOOL_NOINLINE inline void add_column_sums(Matrix values, int32_t rows,
                                                        int32_t columns, const float* factors,
                                                        PartialSums& partial, float* sums) {
  sum_over_rows<1>(
      columns / 4, rows, partial,
      [=](ptrdiff_t item, int32_t row, Quad* sum) {
        sum->add_product(factors == nullptr ? 1 : factors[row], Quad::load(values[row] + 4 * item));
      },
      [=](ptrdiff_t item, int /*q*/) { return sums + 4 * item; });
}

}  // namespace dagpool::cuda
