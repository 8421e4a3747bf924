// The Team of host/network/mlp.hpp for one CPU thread, on vectors of kLanes floats.
//
// Each instruction set compiles this in a file of its own. The unnamed namespace keeps those
// copies, and the network templates made from them, apart; otherwise the linker could pick any one
// for all.
#pragma once

#include <cstring>

#include "host/network/passes.hpp"
#include "host/simd/kernels.hpp"

namespace dagpool {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

template <int kLanes>
struct FloatVector {
  // GCC drops the attribute from a `using` that depends on a template parameter.
  typedef float Type __attribute__((vector_size(4 * kLanes)));  // NOLINT(modernize-use-using)
};

// NOLINTBEGIN(*-avoid-c-arrays): the accumulators, which must become registers.
template <int kLanes>
struct SimdTeam {
  using Pack = typename FloatVector<kLanes>::Type;

  // A product's register block: its accumulators, two weights and a broadcast fill 16 registers.
  static constexpr int kBlockRows = kLanes == 16 ? 8 : 6;
  static constexpr int kFusedRows = 48;

  static Pack load(const float* from) {
    Pack pack;
    std::memcpy(&pack, from, sizeof pack);
    return pack;
  }
  static void store(float* to, Pack pack) { std::memcpy(to, &pack, sizeof pack); }
  static Pack splat(float value) { return value - Pack{}; }

  // A rational function fitted by minimax on [0, 7.9]; in float32 it is within 4e-7 everywhere.
  static Pack tanh(Pack x) {
    const Pack limit = splat(7.9F);
    x = limit < x ? limit : x;
    x = x < -limit ? -limit : x;
    const Pack u = x * x;
    const Pack p =
        (((u * 1.548963844e-8F + 2.206694479e-5F) * u + 3.581643393e-3F) * u + 1.345285878e-1F) * u;
    const Pack q =
        (((u * 8.623720452e-7F + 3.427984445e-4F) * u + 2.620233903e-2F) * u + 4.678618854e-1F) * u;
    return (x * p + x) / (q + 1.0F);
  }
  static Pack leaky(Pack x, float slope) {
    const Pack scaled = x * slope;
    return scaled > x ? scaled : x;
  }
  static Pack activate(Pack x, Activation activation) {
    return activation.is_tanh ? tanh(x) : leaky(x, activation.slope);
  }
  static Pack derivative(Pack output, Activation activation) {
    if (activation.is_tanh) return 1.0F - output * output;
    return output > Pack{} ? splat(1) : splat(activation.slope);
  }

  template <class Body>
  static void for_each(int32_t count, const Body& body) {
    for (int32_t index = 0; index < count; ++index) body(index);
  }

  template <class Body>
  static void for_each_pack(int32_t rows, int32_t width, const Body& body) {
    for (int32_t row = 0; row < rows; ++row) {
      for (int32_t column = 0; column < width; column += kLanes) body(row, column);
    }
  }

  static void exclusive_scan(int32_t* values, int32_t count) {
    int32_t sum = 0;
    for (int32_t index = 0; index < count; ++index) {
      const int32_t value = values[index];
      values[index] = sum;
      sum += value;
    }
    values[count] = sum;
  }

  // position[i] is item i's place in order of bucket, or kNone if that is its bucket.
  // first[b] is where bucket b begins, and first[num_buckets] the total.
  static void sort_into_buckets(const int32_t* bucket, int32_t count, int32_t num_buckets,
                                int32_t* first, int32_t* position) {
    for (int32_t index = 0; index < num_buckets; ++index) first[index] = 0;
    for (int32_t item = 0; item < count; ++item) {
      position[item] = bucket[item] == kNone ? kNone : first[bucket[item]]++;
    }
    exclusive_scan(first, num_buckets);
    for (int32_t item = 0; item < count; ++item) {
      if (bucket[item] != kNone) position[item] += first[bucket[item]];
    }
  }

  static void linear(Matrix in, int32_t rows, const Layer& layer, const float* weights,
                     Activation activation, Matrix out) {
    const float* bias = weights + layer.bias;
    const float slope = activation.is_tanh ? 1 : activation.slope;
    multiply(
        {in.data, in.stride, 1, weights + layer.weight, layer.outputs, layer.inputs}, rows,
        layer.outputs, out,
        [=](const float* /*to*/, int32_t column) { return load(bias + column); },
        [=](const float* /*to*/, Pack sum) { return leaky(sum, slope); });
    // A pass of its own: the product leaves no registers for tanh's constants.
    if (!activation.is_tanh) return;
    for_each_pack(rows, layer.outputs, [=](int32_t row, int32_t column) {
      store(out[row] + column, tanh(load(out[row] + column)));
    });
  }

  static void linear_backward(Matrix d_out, int32_t rows, const Layer& layer, const float* weights,
                              int32_t columns, Into into, Activation activation, Matrix d_in) {
    const Product product{d_out.data,
                          d_out.stride,
                          1,
                          weights + layer.transposed,
                          round_up(layer.inputs, kFeatureWidth),
                          layer.outputs};
    if (into == Into::kAdd) return accumulate(product, rows, columns, d_in);
    const auto zero = [](const float* /*to*/, int32_t /*column*/) { return Pack{}; };
    if (into == Into::kOverwrite) {
      multiply(product, rows, columns, d_in, zero,
               [](const float* /*to*/, Pack sum) { return sum; });
    } else {
      multiply(product, rows, columns, d_in, zero,
               [=](const float* to, Pack sum) { return sum * derivative(load(to), activation); });
    }
  }

  static void weight_gradient(Matrix in, Matrix d_out, int32_t rows, const Layer& layer,
                              float* gradient) {
    accumulate({in.data, 1, in.stride, d_out.data, d_out.stride, rows}, layer.inputs, layer.outputs,
               {gradient, layer.outputs});
  }

  // Without factors, each is 1.
  static void column_sums(Matrix values, int32_t rows, int32_t columns, const float* factors,
                          float* sums) {
    const float one = 1;
    const bool given = factors != nullptr;
    accumulate({given ? factors : &one, 0, given ? 1 : 0, values.data, values.stride, rows}, 1,
               columns, {sums, 0});
  }

  static void dot(Matrix in, int32_t rows, const Layer& layer, const float* weights, float* out) {
    for (int32_t row = 0; row < rows; ++row) {
      Pack sum{};
      for (int32_t column = 0; column < layer.inputs; column += kLanes) {
        sum += load(in[row] + column) * load(weights + layer.weight + column);
      }
      float total = weights[layer.bias];
      for (int lane = 0; lane < kLanes; ++lane) total += sum[lane];
      out[row] = total;
    }
  }

  static void softmax(const Options& options, int32_t num_samples, Distributions& softmax) {
    for (int32_t sample = 0; sample < num_samples; ++sample) {
      float* scores = options.scores + softmax.first[sample];
      float* probs = options.probs + softmax.first[sample];
      const int32_t count = softmax.first[sample + 1] - softmax.first[sample];
      float highest = scores[0];
      for (int32_t at = 1; at < count; ++at) highest = greater(highest, scores[at]);
      double total = 0;  // there may be thousands of counts
      for (int32_t at = 0; at < count; ++at) total += probs[at] = expf(scores[at] - highest);

      const float log_total = logf(static_cast<float>(total));
      const auto scale = static_cast<float>(1 / total);
      double entropy = 0;
      for (int32_t at = 0; at < count; ++at) {
        scores[at] = scores[at] - highest - log_total;
        probs[at] *= scale;
        entropy -= probs[at] * scores[at];
      }
      softmax.entropy[sample] = static_cast<float>(entropy);
    }
  }

  // Should rounding leave the total short of uniform(sample), the last possible option is taken.
  template <class Uniform>
  static void sample(const Options& options, int32_t num_samples, Distributions& softmax,
                     const Uniform& uniform) {
    for (int32_t sample = 0; sample < num_samples; ++sample) {
      const float threshold = uniform(sample);
      int32_t choice = softmax.first[sample];
      float cumulative = 0;
      for (int32_t at = choice; at < softmax.first[sample + 1] && cumulative <= threshold; ++at) {
        if (options.probs[at] > 0) choice = at;
        cumulative += options.probs[at];
      }
      softmax.choice[sample] = choice;
    }
  }

 private:
  // result[r][c] = the sum over k < depth of a[r * a_row + k * a_step] * b[k * b_step + c]
  struct Product {
    const float* a;
    ptrdiff_t a_row;
    ptrdiff_t a_step;
    const float* b;
    ptrdiff_t b_step;
    int32_t depth;
  };

  // Each sum runs over k in order whatever the block's shape, so a row's result does not depend on
  // which rows it is batched with.
  template <int kRows, int kPacks, class Start, class Finish>
  __attribute__((always_inline)) static void multiply_block(const Product& product, int32_t row,
                                                            int32_t column, Matrix out, Start start,
                                                            Finish finish) {
    const Matrix to = out.from(row, column);
    Pack sums[kRows][kPacks];
#pragma GCC unroll 16
    for (int at = 0; at < kRows * kPacks; ++at) {
      const int offset = at % kPacks * kLanes;
      sums[at / kPacks][at % kPacks] = start(to[at / kPacks] + offset, column + offset);
    }
    const float* a = product.a + row * product.a_row;
    const float* b = product.b + column;
    for (int32_t k = 0; k < product.depth; ++k, a += product.a_step, b += product.b_step) {
#pragma GCC unroll 16
      for (int at = 0; at < kRows * kPacks; ++at) {
        const int offset = at % kPacks * kLanes;
        sums[at / kPacks][at % kPacks] += a[at / kPacks * product.a_row] * load(b + offset);
      }
    }
#pragma GCC unroll 16
    for (int at = 0; at < kRows * kPacks; ++at) {
      const int offset = at % kPacks * kLanes;
      float* value = to[at / kPacks] + offset;
      store(value, finish(value, sums[at / kPacks][at % kPacks]));
    }
  }

  // Blocks of kRows rows for as long as they fit, then one smaller block.
  template <int kRows, class Start, class Finish>
  static void multiply_rows(Product product, int32_t row, int32_t rows, int32_t columns, Matrix out,
                            Start start, Finish finish) {
    for (; row + kRows <= rows; row += kRows) {
      int32_t column = 0;
      for (; column + 2 * kLanes <= columns; column += 2 * kLanes) {
        multiply_block<kRows, 2>(product, row, column, out, start, finish);
      }
      if constexpr (2 * kLanes > kWidthStep) {
        if (column < columns) multiply_block<kRows, 1>(product, row, column, out, start, finish);
      }
    }
    if constexpr (kRows > 1) {
      if (row < rows) multiply_rows<kRows - 1>(product, row, rows, columns, out, start, finish);
    }
  }

  // out = finish(&out, start(&out, column) + product), for rows x columns.
  template <class Start, class Finish>
  static void multiply(const Product& product, int32_t rows, int32_t columns, Matrix out,
                       Start start, Finish finish) {
    multiply_rows<kBlockRows>(product, 0, rows, columns, out, start, finish);
  }

  // Summing first and adding last loses less of a small term to a large total.
  static void accumulate(const Product& product, int32_t rows, int32_t columns, Matrix out) {
    multiply(
        product, rows, columns, out, [](const float* /*to*/, int32_t /*column*/) { return Pack{}; },
        [](const float* to, Pack sum) { return sum + load(to); });
  }
};
// NOLINTEND(*-avoid-c-arrays)

template <int kLanes>
constexpr SimdKernels make_simd_kernels(const char* name) {
  return {
      name,
      [](const Model& model, Tile& tile, const ActTask& task) {
        SimdTeam<kLanes> team;
        act(team, model, tile, task);
      },
      [](const Model& model, Tile& tile) {
        SimdTeam<kLanes> team;
        score(team, model, tile);
      },
      [](const Model& model, Tile& tile, const LearnTask& task, float* gradient, LossTerms& sums) {
        SimdTeam<kLanes> team;
        learn(team, model, tile, task, gradient, sums);
      }};
}

}  // namespace
}  // namespace dagpool
