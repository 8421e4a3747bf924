// The shape of the network, and where each parameter lies in one flat array of weights.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "host/observation/features.hpp"

namespace dagpool {

// Each has its own set of features (features.hpp). The first four are graph networks with the same
// seven MLPs. But for Decima's, they give all of the chosen stage's features to the count head, and
// take means over rows and jobs instead of sums. The flat networks have only the two heads,
// and the last two of those see the class that a candidate names.
enum class Variant : uint8_t {
  kDecima,
  kExtended,
  kObjectives,
  kRelative,
  kFlat,
  kClasses,
  kDispatch
};
inline constexpr std::array kVariantNames{"decima", "extended", "objectives", "relative",
                                          "flat",   "classes",  "dispatch"};

DAGPOOL_SHARED bool is_flat(Variant variant) {
  return variant >= Variant::kFlat;
}

struct ClusterView;
// Throws std::invalid_argument unless the cluster's observations have what its features read.
void require_inputs(Variant variant, bool waits, const ClusterView& cluster);

// Those of a stage, with its job's and the cluster's.
std::vector<FeatureRow> feature_rows(Variant variant);

class ObservationBatch;

// Further features that a user's function computes. They follow the built-in ones.
struct OwnFeatures {
  static constexpr int kMost = 64;

  int32_t count = 0;
  std::function<void(ObservationBatch&)> fill = {};  // sets each column
};

DAGPOOL_SHARED bool needs_facts(Variant variant) {
  return variant == Variant::kObjectives || variant == Variant::kRelative;
}

// In the order of a state dict.
enum Block : uint8_t { kPrep, kMsg, kUpdate, kJob, kCluster, kStageHead, kCountHead, kNumBlocks };

// A row of the table of blocks, from which the state dict and the kernels' layout follow. In the
// state dict, a block's input is features, then embeddings, then the count head's i / E.
struct BlockSpec {
  enum Features : uint8_t { kNoFeatures, kOfNode, kOfCount };
  enum Output : uint8_t { kEmbedding, kSummedEmbedding, kScore };

  const char* name;  // in a state dict
  Features features;
  int32_t embeddings;
  Output output;
  bool takes_fraction = false;
};

inline constexpr std::array<BlockSpec, kNumBlocks> kBlocks{{
    {"encoder.node_encoder.mlp_prep", BlockSpec::kOfNode, 0, BlockSpec::kEmbedding},
    {"encoder.node_encoder.mlp_msg", BlockSpec::kNoFeatures, 1, BlockSpec::kEmbedding},
    {"encoder.node_encoder.mlp_update", BlockSpec::kNoFeatures, 1, BlockSpec::kEmbedding},
    {"encoder.dag_encoder.mlp", BlockSpec::kOfNode, 1, BlockSpec::kSummedEmbedding},
    {"encoder.global_encoder.mlp", BlockSpec::kNoFeatures, 1, BlockSpec::kSummedEmbedding},
    {"stage_policy_network.mlp_score", BlockSpec::kOfNode, 3, BlockSpec::kScore},
    {"exec_policy_network.mlp_score", BlockSpec::kOfCount, 2, BlockSpec::kScore, true},
}};

enum class ActivationKind : uint8_t {
  kLeakyRelu,
  kRelu,
  kTanh,
  kElu,
  kGelu,
  kGeluTanh,
  kSilu,
  kSigmoid
};

struct MlpSpec {
  std::vector<int32_t> hidden;
  ActivationKind activation = ActivationKind::kTanh;
  float parameter = 0;  // LeakyReLU's negative slope, ELU's alpha
};

// A linear layer: weights[weight..] is [outputs, inputs] row by row, and the biases follow it.
struct LinearSpec {
  std::string name;  // in a state dict, without ".weight" or ".bias"
  int32_t inputs;
  int32_t outputs;
  int32_t weight;
  int32_t bias;
};

class Architecture {
 public:
  static constexpr int kMaxWidth = 4096;
  static constexpr int kMaxHiddenLayers = 16;
  static constexpr int kMaxWeights = 100'000'000;

  explicit Architecture(int32_t embed_dim = 16,
                        MlpSpec graph = {{32, 16}, ActivationKind::kLeakyRelu, 0.2F},
                        MlpSpec head = {{64, 64}, ActivationKind::kTanh},
                        Variant variant = Variant::kDecima, FeatureScales scales = {},
                        OwnFeatures own = {}, bool waits = false);

  [[nodiscard]] bool extended() const { return variant_ != Variant::kDecima; }
  [[nodiscard]] bool flat() const { return is_flat(variant_); }
  [[nodiscard]] Variant variant() const { return variant_; }
  // Whether it reads a signal's features, after all others, and has waiting among its choices.
  [[nodiscard]] bool waits() const { return waits_; }
  [[nodiscard]] const OwnFeatures& own_features() const { return own_; }
  [[nodiscard]] int32_t node_features() const { return node_features_; }
  // How many of those, from the first, the count head sees.
  [[nodiscard]] int32_t count_features() const {
    return extended() ? node_features_ : kDecimaJobFeatures;
  }
  [[nodiscard]] int32_t features_of(Block block) const {
    return std::array{0, node_features(), count_features()}.at(kBlocks.at(block).features);
  }
  [[nodiscard]] FeatureScales scales() const { return scales_; }
  [[nodiscard]] int32_t embed_dim() const { return embed_dim_; }
  [[nodiscard]] const MlpSpec& mlp(Block block) const {
    return kBlocks.at(block).output == BlockSpec::kScore ? head_ : graph_;
  }
  // None, for a block that it lacks.
  [[nodiscard]] const std::vector<LinearSpec>& layers(Block block) const {
    return layers_.at(block);
  }
  [[nodiscard]] int32_t num_weights() const { return num_weights_; }

  // Weights as torch.nn.Linear starts them, uniform within 1 / sqrt(inputs), and biases of 0.
  [[nodiscard]] std::vector<float> initial_weights(uint64_t seed) const;

 private:
  void add_block(Block block);

  int32_t embed_dim_;
  MlpSpec graph_;
  MlpSpec head_;
  Variant variant_;
  FeatureScales scales_;
  OwnFeatures own_;
  bool waits_;
  int32_t node_features_;
  std::array<std::vector<LinearSpec>, kNumBlocks> layers_;
  int32_t num_weights_ = 0;
};

}  // namespace dagpool
