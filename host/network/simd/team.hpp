// The Team of host/network/mlp.hpp for one CPU thread, on vectors of kLanes floats.
// instruction_sets.hpp explains the unnamed namespace.
#pragma once

#include "host/network/passes.hpp"
#include "host/network/simd/products.hpp"

namespace dagpool {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

template <int kLanes>
struct SimdTeam {
  static constexpr int kFusedRows = 96;

  template <class Body>
  static void for_each(int32_t count, const Body& body) {
    for (int32_t index = 0; index < count; ++index) body(index);
  }

  template <class Body>
  [[gnu::flatten]] static void for_each_pack(int32_t rows, int32_t width, const Body& body) {
    for_each_columns<kLanes>(width, [&](auto columns) {
      for (int32_t row = 0; row < rows; ++row) body(row, columns);
    });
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
    for (int32_t index = kNone; index < num_buckets; ++index) first[index] = 0;
    for (int32_t item = 0; item < count; ++item) position[item] = first[bucket[item]]++;
    exclusive_scan(first, num_buckets);
    for (int32_t item = 0; item < count; ++item) {
      position[item] = index_if(bucket[item] != kNone, position[item] + first[bucket[item]]);
    }
  }

  DAGPOOL_INLINE static void linear(Matrix in, int32_t rows, const Layer& layer,
                                    const float* weights, Activation activation,
                                    const Addend& addend, Matrix out) {
    const bool leaky = !activation.is_tanh && activation.slope != 1;
    multiply<kLanes>({in, layer.matrix(weights), rows, layer.inputs, layer.outputs,
                      layer.bias == kNone ? nullptr : weights + layer.bias, addend,
                      leaky ? Finish::kLeaky : Finish::kStore, activation.slope, out});
    // A pass of its own: the product leaves no registers for tanh's constants.
    if (!activation.is_tanh) return;
    for_each_pack(rows, layer.outputs, [=](int32_t row, auto columns) {
      columns.store(out, row, columns.load(out, row).tanh(activation));
    });
  }

  DAGPOOL_INLINE static void linear_backward(Matrix d_out, int32_t rows, const Layer& layer,
                                             const float* weights, Into into, Activation activation,
                                             Matrix d_in) {
    const Finish through = activation.is_tanh ? Finish::kThroughTanh : Finish::kThroughLeaky;
    multiply<kLanes>({d_out, layer.transposed_matrix(weights), rows, layer.outputs,
                      layer.learned_inputs, nullptr, into == Into::kAdd ? Addend{d_in} : Addend{},
                      into == Into::kThroughActivation ? through : Finish::kStore, activation.slope,
                      d_in});
  }

  static void add_gradient(Matrix in, Matrix d_out, int32_t rows, const Layer& layer,
                           float* gradient) {
    add_product<kLanes>({in, d_out, rows, layer.inputs, layer.outputs, layer.matrix(gradient),
                         layer.bias == kNone ? nullptr : gradient + layer.bias});
  }

  static void dot(Matrix in, int32_t rows, const Layer& layer, const float* weights, float* out) {
    const Matrix weight = layer.transposed_matrix(weights);
    for_each_columns<kLanes>(layer.inputs, [&](auto columns) {
      const auto factors = columns.load(weight, 0);
      const float bias = weights[layer.bias];
      for (int32_t row = 0; row < rows; ++row) {
        out[row] = (columns.first == 0 ? bias : out[row]) + (columns.load(in, row) * factors).sum();
      }
    });
  }

  // A score's bias has no gradient: a softmax does not see it.
  static void dot_backward(Matrix in, const float* d_scores, int32_t rows, const Layer& layer,
                           const float* weights, Activation activation, float* gradient) {
    const Matrix weight = layer.transposed_matrix(weights);
    const Matrix d_weight{gradient + layer.weight, kPanelWidth};
    for_each_columns<kLanes>(layer.inputs, [&](auto columns) {
      const auto factors = columns.load(weight, 0);
      auto sum = columns.zero();
      for (int32_t row = 0; row < rows; ++row) {
        const auto value = columns.load(in, row);
        const float d_score = d_scores[row];
        sum += value * d_score;
        columns.store(in, row, factors * d_score * value.derivative(activation));
      }
      columns.store(d_weight, 0, columns.load(d_weight, 0) + sum);
    });
  }

  // Works on whole registers. The last one of a sample reaches into the next sample's options, or
  // into the room after the arrays, and leaves those as they are.
  static void softmax(const Options& options, int32_t num_samples, Distributions& softmax) {
    using Register = FloatRegister<kLanes>;
    using Part = typename Register::Type;
    constexpr auto kLarger = [](auto a, auto b) { return a > b ? a : b; };
    constexpr auto kSum = [](auto a, auto b) { return a + b; };
    Part lane{};
    for (int at = 0; at < kLanes; ++at) lane[at] = static_cast<float>(at);

    float highest[kMaxTileSamples];  // NOLINT(*-avoid-c-arrays)
    float totals[kMaxTileSamples];   // NOLINT(*-avoid-c-arrays)
    for (int32_t sample = 0; sample < num_samples; ++sample) {
      const int32_t begin = softmax.first[sample];
      const int32_t end = softmax.first[sample + 1];
      const auto scores_at = [&](int32_t at) {
        return lane < static_cast<float>(end - at) ? Register::load(options.scores + at)
                                                   : Register::splat(-1e30F);
      };
      Part most = scores_at(begin);
      for (int32_t at = begin + kLanes; at < end; at += kLanes) most = kLarger(most, scores_at(at));
      highest[sample] = Register::reduce(most, kLarger);
      Part total{};
      Part weighted{};
      for (int32_t at = begin; at < end; at += kLanes) {
        const Part shifted = scores_at(at) - highest[sample];
        const Part weight = Register::exp(shifted);
        Register::store(options.probs + at, weight);
        total += weight;
        weighted += weight * shifted;
      }
      totals[sample] = Register::reduce(total, kSum);
      softmax.entropy[sample] = Register::reduce(weighted, kSum);
    }
    float log_totals[kMaxTileSamples];  // NOLINT(*-avoid-c-arrays)
    for (int32_t sample = 0; sample < num_samples; ++sample) {
      log_totals[sample] = logf(totals[sample]);
      totals[sample] = 1 / totals[sample];
      softmax.entropy[sample] = log_totals[sample] - softmax.entropy[sample] * totals[sample];
    }
    for (int32_t option = 0; option < softmax.first[num_samples]; ++option) {
      const int32_t sample = options.sample[option];
      options.scores[option] = options.scores[option] - highest[sample] - log_totals[sample];
      options.probs[option] *= totals[sample];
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
};

}  // namespace
}  // namespace dagpool
