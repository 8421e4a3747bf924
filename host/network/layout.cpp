#include "host/network/layout.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/network/interpolation.hpp"
#include "host/support/errors.hpp"

namespace dagpool {
namespace {

Activation kernel_activation(const MlpSpec& spec) {
  return {spec.activation == ActivationKind::kTanh,
          spec.activation == ActivationKind::kLeakyRelu ? spec.parameter : 0};
}

}  // namespace

std::optional<std::string> why_kernels_cannot_run(const Architecture& architecture) {
  for (const Block block : {kPrep, kStageHead}) {
    if (architecture.layers(block).empty()) continue;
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
    if (std::max(widest, architecture.layers(block).back().outputs) > kMaxKernelWidth) {
      return concat("the kernels cover only widths up to ", kMaxKernelWidth);
    }
  }
  return std::nullopt;
}

// Neighbouring inputs of a layer in the state dict.
struct WeightPacker::Inputs {
  int32_t first;
  int32_t count;
};

// Which of a state dict's parameters one of the kernels' layers holds.
struct WeightPacker::Part {
  enum Bias : uint8_t { kNoBias, kBias, kBiasAsInput };

  Layer* layer;
  const LinearSpec* spec;
  std::vector<Inputs> learned;  // each padded to whole panels
  Inputs features;              // these follow them
  Bias bias;
};

WeightPacker::WeightPacker(const Architecture& architecture)
    : position_(architecture.num_weights()),
      transposed_position_(architecture.num_weights()),
      interpolation_table_(interpolation_table()) {
  if (const auto reason = why_kernels_cannot_run(architecture)) reject(*reason);
  layout_.embed = round_up(architecture.embed_dim(), kPanelWidth);
  layout_.node_features = architecture.node_features();
  layout_.own_features = architecture.own_features().count;
  layout_.count_features = architecture.count_features();
  layout_.variant = architecture.variant();
  layout_.waits = architecture.waits();
  layout_.factors = factors_of(architecture.scales());

  const auto reserve = [&](int32_t count) {
    return std::exchange(layout_.size, layout_.size + round_up(count, kPanelWidth));
  };
  std::vector<Part> parts;
  for (int number = 0; number < kNumBlocks; ++number) {
    const auto block = static_cast<Block>(number);
    Mlp& mlp = layout_.blocks[block];
    mlp.activation = kernel_activation(architecture.mlp(block));
    mlp.num_layers = static_cast<int32_t>(architecture.layers(block).size());
    for (int index = 0; index < mlp.num_layers; ++index) {
      const bool is_score = kBlocks.at(block).output == BlockSpec::kScore &&
                            index + 1 == mlp.num_layers &&
                            architecture.layers(block).back().outputs == 1;
      for (const Part& part : parts_of(architecture, block, index)) {
        Layer& layer = *part.layer;
        for (const Inputs run : part.learned) layer.inputs += round_up(run.count, kPanelWidth);
        layer.learned_inputs = layer.inputs;
        layer.inputs += part.features.count + (part.bias == Part::kBiasAsInput ? 1 : 0);
        layer.outputs = is_score ? 1 : round_up(part.spec->outputs, kPanelWidth);
        layer.weight = reserve(round_up(layer.inputs, kInputStep) * layer.outputs);
        layer.bias = part.bias == Part::kBias ? reserve(layer.outputs) : kNone;
        parts.push_back(part);
      }
    }
  }
  layout_.gradient_size = layout_.size;

  for (const Part& part : parts) {
    part.layer->transposed = reserve(part.layer->outputs * part.layer->learned_inputs);
    place(part);
  }
  layout_.interpolation_table = reserve(static_cast<int32_t>(interpolation_table_.size()));
  layout_.count_steepness = reserve(1);
}

std::vector<WeightPacker::Part> WeightPacker::parts_of(const Architecture& architecture,
                                                       Block block, int index) {
  Layer* own = &layout_.blocks[block].layers[index];
  const LinearSpec* spec = &architecture.layers(block)[index];
  if (index > 0) {
    const bool after_sum = kBlocks.at(block).output == BlockSpec::kSummedEmbedding &&
                           spec == &architecture.layers(block).back();
    return {{own, spec, {{0, spec->inputs}}, {}, after_sum ? Part::kBiasAsInput : Part::kBias}};
  }

  const Inputs x{0, architecture.features_of(block)};
  if (architecture.flat()) return {{own, spec, {}, x, Part::kBias}};
  const auto embedding = [&](int number) {
    return Inputs{x.count + number * architecture.embed_dim(), architecture.embed_dim()};
  };
  if (block == kStageHead) {
    return {{own, spec, {embedding(0)}, x, Part::kNoBias},
            {&layout_.stage_head_y, spec, {embedding(1)}, {}, Part::kNoBias},
            {&layout_.stage_head_z, spec, {embedding(2)}, {}, Part::kBias}};
  }
  std::vector<Inputs> embeddings(kBlocks.at(block).embeddings);
  for (int number = 0; Inputs & inputs : embeddings) inputs = embedding(number++);
  if (block == kCountHead) {
    return {{own, spec, {}, {spec->inputs - 1, 1}, Part::kNoBias},
            {&layout_.count_head_shared, spec, embeddings, x, Part::kBias}};
  }
  return {{own, spec, embeddings, x, Part::kBias}};
}

void WeightPacker::place(const Part& part) {
  const Layer& layer = *part.layer;
  const LinearSpec& spec = *part.spec;
  const auto offset = [](int32_t rows, int32_t row, int32_t column) {
    return (column / kPanelWidth * rows + row) * kPanelWidth + column % kPanelWidth;
  };
  const auto place_weight = [&](int32_t flat, int32_t input, int32_t output) {
    const int32_t rows = round_up(layer.inputs, kInputStep);
    position_[flat] = layer.weight + (layer.outputs == 1 ? input : offset(rows, input, output));
    transposed_position_[flat] = input < layer.learned_inputs
                                     ? layer.transposed + offset(layer.outputs, output, input)
                                     : position_[flat];
  };

  for (int32_t output = 0; output < spec.outputs; ++output) {
    int32_t input = 0;
    const auto place_inputs = [&](Inputs run) {
      for (int32_t at = 0; at < run.count; ++at) {
        place_weight(spec.weight + output * spec.inputs + run.first + at, input + at, output);
      }
      input += round_up(run.count, kPanelWidth);
    };
    for (const Inputs run : part.learned) place_inputs(run);
    place_inputs(part.features);

    const int32_t bias = spec.bias + output;
    if (part.bias == Part::kBiasAsInput) place_weight(bias, layer.learned_inputs, output);
    if (part.bias == Part::kBias)
      position_[bias] = transposed_position_[bias] = layer.bias + output;
  }
}

void WeightPacker::pack(std::span<const float> weights, std::span<float> packed) const {
  if (weights.size() != position_.size()) {
    reject("the network has ", position_.size(), " parameters, not ", weights.size());
  }
  for (size_t flat = 0; flat < weights.size(); ++flat) {
    packed[position_[flat]] = packed[transposed_position_[flat]] = weights[flat];
  }

  std::ranges::copy(interpolation_table_, &packed[layout_.interpolation_table]);
  const Layer& fraction = layout_.blocks[kCountHead].layers[0];
  float steepness = 0;
  for (int32_t output = 0; output < fraction.outputs; ++output) {
    steepness = std::max(steepness, std::abs(*fraction.matrix(packed.data()).at(0, output)));
  }
  packed[layout_.count_steepness] = steepness;
}

void WeightPacker::unpack_gradient(std::span<const float> packed, std::span<float> gradient) const {
  for (size_t flat = 0; flat < position_.size(); ++flat) gradient[flat] = packed[position_[flat]];
}

}  // namespace dagpool
