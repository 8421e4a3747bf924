#include "host/network/layout.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "host/errors.hpp"

namespace dagpool {
namespace {

// A block's input in the state dict: features, then embeddings, then the count head's fraction.
struct BlockInput {
  int features;
  int embeddings;
};

BlockInput block_input(const Architecture& architecture, Block block) {
  const int features = architecture.node_features();
  const std::array<BlockInput, kNumBlocks> inputs{{{features, 0},
                                                   {0, 1},
                                                   {0, 1},
                                                   {features, 1},
                                                   {0, 1},
                                                   {features, 3},
                                                   {architecture.count_features(), 2}}};
  return inputs.at(block);
}

// The row of the packed matrix for each input of a block's first layer, the fraction aside.
std::vector<int32_t> first_layer_rows(BlockInput input, int32_t embed_dim, int32_t padded) {
  std::vector<int32_t> rows(input.features);
  std::iota(rows.begin(), rows.end(), input.embeddings * padded);
  for (int embedding = 0; embedding < input.embeddings; ++embedding) {
    for (int32_t at = 0; at < embed_dim; ++at) rows.push_back(embedding * padded + at);
  }
  return rows;
}

Activation kernel_activation(const MlpSpec& spec) {
  return {spec.activation == ActivationKind::kTanh,
          spec.activation == ActivationKind::kLeakyRelu ? spec.parameter : 0};
}

}  // namespace

std::optional<std::string> kernel_obstacle(const Architecture& architecture) {
  for (const Block block : {kPrep, kStageHead}) {
    const MlpSpec& spec = architecture.mlp(block);
    const bool leaky =
        spec.activation == ActivationKind::kLeakyRelu && spec.parameter >= 0 && spec.parameter <= 1;
    if (!leaky && spec.activation != ActivationKind::kRelu &&
        spec.activation != ActivationKind::kTanh) {
      return "the kernels cover only Tanh, ReLU and LeakyReLU with a slope from 0 to 1";
    }
    if (spec.hidden.empty() || spec.hidden.size() >= kMaxKernelLayers) {
      return concat("the kernels cover only 1 to ", kMaxKernelLayers - 1, " hidden layers");
    }
    const int32_t widest = *std::max_element(spec.hidden.begin(), spec.hidden.end());
    if (std::max(widest, architecture.embed_dim()) > kMaxKernelWidth) {
      return concat("the kernels cover only widths up to ", kMaxKernelWidth);
    }
  }
  return std::nullopt;
}

WeightPacker::WeightPacker(const Architecture& architecture)
    : position_(architecture.num_weights()), transposed_position_(architecture.num_weights()) {
  if (const auto obstacle = kernel_obstacle(architecture)) reject(*obstacle);
  const auto reserve = [&](int32_t count) {
    return std::exchange(layout_.size, layout_.size + round_up(count, kWidthStep));
  };
  const auto matrix_size = [](const Layer& layer) {
    return round_up(layer.inputs, kFeatureWidth) * layer.outputs;
  };

  layout_.embed = round_up(architecture.embed_dim(), kWidthStep);
  layout_.features = round_up(architecture.node_features(), kFeatureWidth);
  layout_.count_features = architecture.count_features();
  layout_.extended = architecture.extended();
  layout_.factors = factors_of(architecture.scales());
  for (int index = 0; index < kNumBlocks; ++index) {
    const auto block = static_cast<Block>(index);
    Mlp& mlp = layout_.blocks[block];
    mlp.activation = kernel_activation(architecture.mlp(block));
    const BlockInput input = block_input(architecture, block);
    mlp.embedding_inputs = input.embeddings * layout_.embed;
    int32_t inputs = mlp.embedding_inputs + input.features;
    for (const LinearSpec& spec : architecture.layers(block)) {
      const bool is_score = block >= kStageHead && &spec == &architecture.layers(block).back();
      Layer& layer = mlp.layers[mlp.num_layers++];
      layer.inputs = inputs;
      inputs = layer.outputs = is_score ? 1 : round_up(spec.outputs, kWidthStep);
      layer.weight = reserve(matrix_size(layer));
      layer.bias = reserve(layer.outputs);
    }
  }
  layout_.count_fraction = reserve(layout_.blocks[kCountHead].layers[0].outputs);
  layout_.gradient_size = layout_.size;

  for (int index = 0; index < kNumBlocks; ++index) {
    const auto block = static_cast<Block>(index);
    std::vector<int32_t> rows =
        first_layer_rows(block_input(architecture, block), architecture.embed_dim(), layout_.embed);
    Layer* layer = &layout_.blocks[block].layers[0];
    for (const LinearSpec& spec : architecture.layers(block)) {
      layer->transposed = reserve(matrix_size(*layer));
      place_layer(spec, *layer++, rows);
      rows.resize(spec.outputs);
      std::iota(rows.begin(), rows.end(), 0);
    }
  }
}

// An input beyond `rows` is the count head's fraction.
void WeightPacker::place_layer(const LinearSpec& spec, const Layer& layer,
                               const std::vector<int32_t>& rows) {
  const int32_t transposed_stride = round_up(layer.inputs, kFeatureWidth);
  const auto place = [&](int32_t flat, int32_t position, int32_t transposed) {
    position_[flat] = position;
    transposed_position_[flat] = transposed;
  };
  for (int32_t output = 0; output < spec.outputs; ++output) {
    place(spec.bias + output, layer.bias + output, layer.bias + output);
    for (int32_t input = 0; input < spec.inputs; ++input) {
      const int32_t flat = spec.weight + output * spec.inputs + input;
      if (input < std::ssize(rows)) {
        place(flat, layer.weight + rows[input] * layer.outputs + output,
              layer.transposed + output * transposed_stride + rows[input]);
      } else {
        place(flat, layout_.count_fraction + output, layout_.count_fraction + output);
      }
    }
  }
}

void WeightPacker::pack(std::span<const float> weights, std::span<float> packed) const {
  if (weights.size() != position_.size()) {
    reject("the network has ", position_.size(), " parameters, not ", weights.size());
  }
  for (size_t flat = 0; flat < weights.size(); ++flat) {
    packed[position_[flat]] = packed[transposed_position_[flat]] = weights[flat];
  }
}

void WeightPacker::unpack_gradient(std::span<const float> packed, std::span<float> gradient) const {
  for (size_t flat = 0; flat < position_.size(); ++flat) gradient[flat] = packed[position_[flat]];
}

}  // namespace dagpool
