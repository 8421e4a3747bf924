// A block's matrix products for the fused MLP (host/network/mlp.hpp), in float32.
//
// Layers are 16 to 64 wide, so a thread keeps up to 4 x 4 results in registers and reads both
// operands through the L1 cache, 16 bytes at a time. Every row that these functions see is aligned
// to that, and padded with zeros to a multiple of 4. They are not inlined, because the network
// calls them from dozens of places, and take their Layer by value, because its address would tie up
// registers in the caller.
#pragma once

#include "cuda/launch.cuh"
#include "host/network/mlp.hpp"

namespace dagpool::cuda {

struct alignas(16) Quad {
  float x, y, z, w;

  __device__ static Quad load(const float* from) { return *reinterpret_cast<const Quad*>(from); }
  // To global memory. nvcc would cut a plain assignment that follows a branch into four stores.
  __device__ void store(float* to) const { __stwb(reinterpret_cast<float4*>(to), {x, y, z, w}); }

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

  [[nodiscard]] __device__ Quad activated(Activation activation) const {
    if (activation.is_tanh) return map([](float v) { return tanhf(v); });
    return map([=](float v) { return v > 0 ? v : v * activation.slope; });
  }
  // Of the activation whose output this is.
  [[nodiscard]] __device__ Quad derivative(Activation activation) const {
    if (activation.is_tanh) return map([](float v) { return 1 - v * v; });
    return map([=](float v) { return v > 0 ? 1 : activation.slope; });
  }
};
static_assert(kInputStep == 4);

// Four columns, from `first` on.
struct QuadColumns {
  [[nodiscard]] __device__ Quad zero() const { return {}; }
  [[nodiscard]] __device__ Quad load(Matrix matrix, int32_t row) const {
    return Quad::load(matrix.at(row, first));
  }
  __device__ void store(Matrix matrix, int32_t row, Quad quad) const {
    quad.store(matrix.at(row, first));
  }

  int32_t first;
};

// NOLINTBEGIN(*-avoid-c-arrays): registers and shared memory.

struct Product {
  Matrix a;           // [rows, depth]
  Matrix b;           // [depth, columns]
  const float* bias;  // may be null
  int32_t rows;
  int32_t depth;
  int32_t columns;
};

// Calls finish(row, columns, sum) for each Quad of the result. A thread takes kRows rows.
template <int kRows, class Finish>
__device__ void multiply_rows(const Product& product, const Finish& finish) {
  const int32_t quads = product.columns / 4;
  const int32_t items = (product.rows + kRows - 1) / kRows * quads;
  for (int32_t item = thread_index(); item < items; item += kThreads) {
    const int32_t first_row = item / quads * kRows;
    const QuadColumns columns{item % quads * 4};
    const int32_t last = product.rows - 1 - first_row;  // past it, this row again: computed, unused
    Quad sums[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      sums[r] = product.bias == nullptr ? Quad{} : Quad::load(product.bias + columns.first);
    }
#pragma unroll 1
    for (int32_t k = 0; k < product.depth; k += 4) {
      const Quad b0 = columns.load(product.b, k);
      const Quad b1 = columns.load(product.b.from(1), k);
      const Quad b2 = columns.load(product.b.from(2), k);
      const Quad b3 = columns.load(product.b.from(3), k);
      const float* a = product.a.at(first_row, k);
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const Quad values = Quad::load(a + ptrdiff_t{lesser(r, last)} * kPanelWidth);
        sums[r].add_product(values.x, b0);
        sums[r].add_product(values.y, b1);
        sums[r].add_product(values.z, b2);
        sums[r].add_product(values.w, b3);
      }
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (r <= last) finish(first_row + r, columns, sums[r]);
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
                                                       Addend addend, Matrix out) {
  multiply({in, layer.matrix(weights), layer.bias == kNone ? nullptr : weights + layer.bias, rows,
            layer.inputs, layer.outputs},
           [=](int32_t row, QuadColumns columns, Quad sum) {
             if (addend.values.data != nullptr) {
               sum += columns.load(addend.values, addend.row_for(row));
             }
             columns.store(out, row, sum.activated(activation));
           });
}

__device__ DAGPOOL_NOINLINE inline void linear_backward(Matrix d_out, int32_t rows, Layer layer,
                                                        const float* weights, Into into,
                                                        Activation activation, Matrix d_in) {
  multiply(
      {d_out, layer.transposed_matrix(weights), nullptr, rows, layer.outputs, layer.learned_inputs},
      [=](int32_t row, QuadColumns columns, Quad sum) {
        if (into == Into::kAdd) sum += columns.load(d_in, row);
        if (into == Into::kThroughActivation) {
          sum = sum * columns.load(d_in, row).derivative(activation);
        }
        columns.store(d_in, row, sum);
      });
}

// For a layer with one output.
__device__ inline void dot_forward(Matrix in, int32_t rows, const Layer& layer,
                                   const float* weights, float* out) {
  for (int32_t row = thread_index(); row < rows; row += kThreads) {
    Quad sum{};
#pragma unroll 2
    for (int32_t k = 0; k < layer.inputs; k += 4) {
      sum += Quad::load(in.at(row, k)) * Quad::load(weights + layer.weight + k);
    }
    out[row] = weights[layer.bias] + (sum.x + sum.y) + (sum.z + sum.w);
  }
  __syncthreads();
}

// Four inputs' gradients, and the bias's.
inline constexpr int kGradientQuads = 5;

// The rows that add_gradient reads at once: the most with which no kernel spills registers.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr int kGradientUnroll = 6;
#else
inline constexpr int kGradientUnroll = 8;
#endif

// In shared memory.
struct PartialSums {
  Quad of_thread[kGradientQuads][kThreads];
};

// Adds sums over all rows to memory. An item is kQuads results: add_row(read(item, row), sums) adds
// a row's terms to them, and target(item, q) is where result q goes, or null. When there are fewer
// items than threads, several threads share an item's rows and their sums are then added in order.
template <int kQuads, int kUnroll, class Read, class AddRow, class Target>
__device__ void sum_over_rows(int32_t items, int32_t rows, PartialSums& partial, const Read& read,
                              const AddRow& add_row, const Target& target) {
  const auto add_to = [](float* to, Quad sum) {
    if (to != nullptr) (Quad::load(to) + sum).store(to);
  };
  const int32_t shares = greater(kThreads / items, 1);
  for (int32_t work = thread_index(); work < items * shares; work += kThreads) {
    const int32_t item = work % items;
    Quad sums[kQuads] = {};
    int32_t row = work / items;
    // All the reads of a turn come before its sums, so the thread waits for memory once.
#pragma unroll 1
    for (; row + (kUnroll - 1) * shares < rows; row += kUnroll * shares) {
      decltype(read(item, row)) terms[kUnroll];
#pragma unroll
      for (int at = 0; at < kUnroll; ++at) terms[at] = read(item, row + at * shares);
#pragma unroll
      for (int at = 0; at < kUnroll; ++at) add_row(terms[at], &sums[0]);
    }
#pragma unroll 1
    for (; row < rows; row += shares) add_row(read(item, row), &sums[0]);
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

// Adds transposed in * d_out to the weights' gradient, and d_out's rows to the bias's. An item is 4
// inputs by 4 outputs. All items sum the bias's too, and those of the first inputs keep that.
__device__ DAGPOOL_NOINLINE inline void add_gradient(Matrix in, Matrix d_out, int32_t rows,
                                                     Layer layer, PartialSums& partial,
                                                     float* gradient) {
  struct Terms {
    Quad in;
    Quad d_out;
  };
  const int32_t quads = layer.outputs / 4;
  const auto input_of = [=](int32_t item) { return item / quads * 4; };
  const auto output_of = [=](int32_t item) { return item % quads * 4; };
  sum_over_rows<kGradientQuads, kGradientUnroll>(
      (layer.inputs + 3) / 4 * quads, rows, partial,
      [=](int32_t item, int32_t row) {
        return Terms{Quad::load(in.at(row, input_of(item))),
                     Quad::load(d_out.at(row, output_of(item)))};
      },
      [](const Terms& terms, Quad* sums) {
        sums[0].add_product(terms.in.x, terms.d_out);
        sums[1].add_product(terms.in.y, terms.d_out);
        sums[2].add_product(terms.in.z, terms.d_out);
        sums[3].add_product(terms.in.w, terms.d_out);
        sums[4] += terms.d_out;
      },
      [&](int32_t item, int q) -> float* {
        if (q < 4) return layer.matrix(gradient).at(input_of(item) + q, output_of(item));
        return item < quads && layer.bias != kNone ? gradient + layer.bias + output_of(item)
                                                   : nullptr;
      });
}

// Adds to the gradient of a score's weights, and leaves that of its input in the input's place.
__device__ DAGPOOL_NOINLINE inline void dot_backward(Matrix in, const float* d_scores, int32_t rows,
                                                     Layer layer, const float* weights,
                                                     Activation activation, PartialSums& partial,
                                                     float* gradient) {
  struct Terms {
    float* place;
    Quad value;
    Quad weight;
    float d_score;
  };
  const int32_t offset = layer.weight;
  sum_over_rows<1, 4>(
      layer.inputs / 4, rows, partial,
      [=](int32_t item, int32_t row) {
        float* place = in.at(row, 4 * item);
        return Terms{place, Quad::load(place), Quad::load(weights + offset + ptrdiff_t{4} * item),
                     d_scores[row]};
      },
      [=](const Terms& terms, Quad* sum) {
        sum->add_product(terms.d_score, terms.value);
        (terms.weight * terms.d_score * terms.value.derivative(activation)).store(terms.place);
      },
      [=](ptrdiff_t item, int /*q*/) { return gradient + offset + 4 * item; });
}

}  // namespace dagpool::cuda
