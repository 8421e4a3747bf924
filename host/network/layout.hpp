// How the SIMD and CUDA kernels hold the network's weights.
//
// Widths are padded with zeros to a multiple of kWidthStep, so kernels need no remainder loops.
// Where a layer's input joins embeddings and features, the embeddings come first: they are then
// aligned, and the only columns that need a gradient.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/network/architecture.hpp"
#include "host/network/features.hpp"

namespace dagpool {

inline constexpr int kWidthStep = 16;    // floats in the widest vector register
inline constexpr int kFeatureWidth = 8;  // the features of a row are padded to a multiple
inline constexpr int kMaxKernelLayers = 5;
inline constexpr int kMaxKernelWidth = 256;

// max(x, slope * x), which covers ReLU and no activation at all, or tanh.
struct Activation {
  bool is_tanh = false;
  float slope = 1;
  // Beyond it tanh is 1 in float32. Clamping to a constant would cost GCC twice the instructions.
  float tanh_limit = 7.9F;
};

// The last three are offsets into the packed weights. A packed gradient has the same layout, up to
// where the transposed copies begin.
struct Layer {
  int32_t inputs;      // features not padded; its weights have zero rows up to kFeatureWidth
  int32_t outputs;     // padded, or 1 for a head's score
  int32_t weight;      // [inputs, outputs]
  int32_t bias;        // [outputs]
  int32_t transposed;  // [outputs, round_up(inputs, kFeatureWidth)], for the backward pass
};

// NOLINTBEGIN(*-avoid-c-arrays): CUDA kernels cannot call std::array's members.
struct Mlp {
  int32_t num_layers;
  int32_t embedding_inputs;  // padded
  Activation activation;
  Layer layers[kMaxKernelLayers];
};

struct Layout {
  int32_t embed;     // padded
  int32_t features;  // padded
  int32_t count_features;
  bool extended;
  FeatureFactors factors;
  Mlp blocks[kNumBlocks];
  // The count head's first layer without its last input, i / E, is the same for all counts and is
  // computed once. These are the weights of that last input.
  int32_t count_fraction;
  int32_t gradient_size;
  int32_t size;
};
// NOLINTEND(*-avoid-c-arrays)

// Why the kernels do not cover this network, if they do not.
std::optional<std::string> kernel_obstacle(const Architecture& architecture);

// Converts between the flat order of an Architecture and the kernels'.
class WeightPacker {
 public:
  explicit WeightPacker(const Architecture& architecture);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  // `packed` holds layout().size floats, whose padding the caller has zeroed once.
  void pack(std::span<const float> weights, std::span<float> packed) const;
  void unpack_gradient(std::span<const float> packed, std::span<float> gradient) const;

 private:
  void place_layer(const LinearSpec& spec, const Layer& layer, const std::vector<int32_t>& rows);

  Layout layout_{};
  std::vector<int32_t> position_;             // of each flat parameter
  std::vector<int32_t> transposed_position_;  // the same position where there is no second copy
};

}  // namespace dagpool
