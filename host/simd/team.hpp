// The Team of host/network/mlp.hpp for one CPU thread, on vectors of kLanes floats.
// kernels.hpp explains the unnamed namespace.
#pragma once

#include "host/network/passes.hpp"
#include "host/simd/products.hpp"

namespace dagpool {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

template <int kLanes>
struct SimdTeam {
  using Pack = FloatPack<kLanes>;
  static constexpr int kFusedRows = 48;

  DAGPOOL_INLINE static Pack load(const float* from) { return Pack::load(from); }
  DAGPOOL_INLINE static void store(float* to, const Pack& pack) { pack.store(to); }
  DAGPOOL_INLINE static Pack activate(const Pack& x, Activation activation) {
    if (activation.is_tanh) return x.tanh(activation);
    return x.map([=](Part part) { return Register::leaky(part, activation.slope); });
  }
  DAGPOOL_INLINE static Pack derivative(const Pack& output, Activation activation) {
    return output.map([=](Part part) { return Register::derivative(part, activation); });
  }

  template <class Body>
  static void for_each(int32_t count, const Body& body) {
    for (int32_t index = 0; index < count; ++index) body(index);
  }

  template <class Body>
  static void for_each_pack(int32_t rows, int32_t width, const Body& body) {
    for (int32_t row = 0; row < rows; ++row) {
      for (int32_t column = 0; column < width; column += kWidthStep) body(row, column);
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
    const Product product{in.data,       in.stride,   1, weights + layer.weight,
                          layer.outputs, layer.inputs};
    const auto bias = [from = weights + layer.bias](int32_t column) {
      return Register::load(from + column);
    };
    if (!activation.is_tanh && activation.slope != 1) {
      return multiply<kLanes>(
          product, rows, layer.outputs, out, bias,
          [=](const float* /*to*/, Part sum) { return Register::leaky(sum, activation.slope); });
    }
    multiply<kLanes>(product, rows, layer.outputs, out, bias, kAsItIs);
    // A pass of its own: the product leaves no registers for tanh's constants.
    if (!activation.is_tanh) return;
    for_each_pack(rows, layer.outputs, [=](int32_t row, int32_t column) {
      load(out[row] + column).tanh(activation).store(out[row] + column);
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
    const auto store_with = [&](auto finish) {
      multiply<kLanes>(product, rows, columns, d_in, kFromZero, finish);
    };
    if (into == Into::kAdd) return store_with(kAdded);
    if (into == Into::kOverwrite) return store_with(kAsItIs);
    store_with([=](const float* to, Part sum) {
      return sum * Register::derivative(Register::load(to), activation);
    });
  }

  static void weight_gradient(Matrix in, Matrix d_out, int32_t rows, const Layer& layer,
                              float* gradient) {
    multiply<kLanes>({in.data, 1, in.stride, d_out.data, d_out.stride, rows}, layer.inputs,
                     layer.outputs, {gradient, layer.outputs}, kFromZero, kAdded);
  }

  // Without factors, each is 1.
  static void column_sums(Matrix values, int32_t rows, int32_t columns, const float* factors,
                          float* sums) {
    for (int32_t column = 0; column < columns; column += kWidthStep) {
      const auto term = [=](int32_t row) {
        const Pack value = load(values[row] + column);
        return factors == nullptr ? value : value * factors[row];
      };
      Pack sum{};
      int32_t row = 0;
      // Four at a time, because each addition to `sum` waits for the one before.
      for (; row + 4 <= rows; row += 4)
        sum += (term(row) + term(row + 1)) + (term(row + 2) + term(row + 3));
      for (; row < rows; ++row) sum += term(row);
      store(sums + column, load(sums + column) + sum);
    }
  }

  static void dot(Matrix in, int32_t rows, const Layer& layer, const float* weights, float* out) {
    for (int32_t row = 0; row < rows; ++row) {
      Pack sum{};
      for (int32_t column = 0; column < layer.inputs; column += kWidthStep) {
        sum += load(in[row] + column) * load(weights + layer.weight + column);
      }
      out[row] = weights[layer.bias] + sum.sum();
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
  using Register = FloatRegister<kLanes>;
  using Part = typename Register::Type;

  static constexpr auto kFromZero = [](int32_t /*column*/) { return Part{}; };
  static constexpr auto kAsItIs = [](const float* /*to*/, Part sum) { return sum; };
  // Summing first and adding last loses less of a small term to a large total.
  static constexpr auto kAdded = [](const float* to, Part sum) { return sum + Register::load(to); };
};

}  // namespace
}  // namespace dagpool
