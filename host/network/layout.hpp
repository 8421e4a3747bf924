// How the SIMD and CUDA kernels hold the network's weights.
//
// Widths are padded with zeros to whole panels, so kernels need no remainder loops. Where a layer's
// input joins embeddings and features, the embeddings come first: they are then aligned, and the
// only columns that need a gradient.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/network/architecture.hpp"
#include "host/network/matrix.hpp"
#include "host/observation/features.hpp"

namespace dagpool {

inline constexpr int kMaxKernelLayers = 5;
inline constexpr int kMaxKernelWidth = 256;

// max(x, slope * x), which covers ReLU and no activation at all, or tanh.
struct Activation {
  bool is_tanh = false;
  float slope = 1;
  // Beyond it tanh is 1 in float32. Clamping to a constant would cost GCC twice the instructions.
  float tanh_limit = 7.9F;
};

// A linear layer, or the part of one that takes some of its inputs. The last three fields are
// offsets into the packed weights. A packed gradient has the same layout, up to where the
// transposed copies begin.
struct Layer {
  int32_t inputs;
  int32_t learned_inputs;  // how many of those, from the first, need a gradient
  int32_t outputs;         // padded, or 1 for a head's score
  int32_t weight;          // a Matrix [inputs, outputs]; a score's is a plain array
  int32_t bias;            // [outputs], or kNone
  int32_t transposed;      // a Matrix [outputs, learned_inputs], for the backward pass

  // `packed` is the weights or a gradient. Only a gradient's matrix is ever written to.
  [[nodiscard]] DAGPOOL_SHARED Matrix matrix(const float* packed) const {
    return {const_cast<float*>(packed) + weight,
            ptrdiff_t{round_up(inputs, kInputStep)} * kPanelWidth};
  }
  [[nodiscard]] DAGPOOL_SHARED Matrix transposed_matrix(const float* packed) const {
    return {const_cast<float*>(packed) + transposed, ptrdiff_t{outputs} * kPanelWidth};
  }
};

// NOLINTBEGIN(*-avoid-c-arrays): CUDA kernels cannot call std::array's members.
struct Mlp {
  int32_t num_layers;
  Activation activation;
  Layer layers[kMaxKernelLayers];

  [[nodiscard]] DAGPOOL_SHARED const Layer& last() const { return layers[num_layers - 1]; }
};

// The layers are rearranged so that nothing is computed twice:
//  - The job and cluster MLPs end in a linear layer and a sum, so the sum comes first. The layer's
//    bias then counts once for each term, and is stored as the weight of one more input.
//  - A head's first layer is cut by who shares each input. The stage head's z is the same for a
//    whole observation, and its y for a job; all of the count head's but i / E for all counts.
struct Layout {
  [[nodiscard]] DAGPOOL_SHARED bool extended() const { return variant != Variant::kDecima; }
  [[nodiscard]] DAGPOOL_SHARED bool flat() const { return is_flat(variant); }

  int32_t embed;  // padded
  int32_t node_features;
  int32_t own_features;  // the last of those, but for a signal's
  int32_t count_features;
  Variant variant;
  bool waits;
  FeatureFactors factors;
  Mlp blocks[kNumBlocks];
  Layer stage_head_z;
  Layer stage_head_y;
  Layer count_head_shared;  // y | z | features
  // Offsets of what interpolation.hpp needs: its table, and the largest weight of i / E.
  int32_t interpolation_table;
  int32_t count_steepness;
  int32_t gradient_size;
  int32_t size;
};
// NOLINTEND(*-avoid-c-arrays)

// Why the kernels do not cover this network, if they do not.
std::optional<std::string> why_kernels_cannot_run(const Architecture& architecture);

// Converts between the flat order of an Architecture and the kernels'.
class WeightPacker {
 public:
  explicit WeightPacker(const Architecture& architecture);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  // `packed` holds layout().size floats, whose padding the caller has zeroed once.
  void pack(std::span<const float> weights, std::span<float> packed) const;
  void unpack_gradient(std::span<const float> packed, std::span<float> gradient) const;

 private:
  struct Inputs;
  struct Part;

  std::vector<Part> parts_of(const Architecture& architecture, Block block, int index);
  void place(const Part& part);

  Layout layout_{};
  std::vector<int32_t> position_;             // of each flat parameter
  std::vector<int32_t> transposed_position_;  // the same position where there is no second copy
  std::vector<float> interpolation_table_;
};

}  // namespace dagpool
