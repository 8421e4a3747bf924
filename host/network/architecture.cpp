#include "host/network/architecture.hpp"

#include <cmath>
#include <utility>

#include "host/observation/scheduler.hpp"
#include "host/support/errors.hpp"
#include "host/support/random.hpp"

namespace dagpool {

std::vector<FeatureRow> feature_rows(Variant variant) {
  constexpr std::array kSets{Features::Decima::rows,     Features::Extended::rows,
                             Features::Objectives::rows, Features::Relative::rows,
                             Features::Flat::rows,       Features::Classes::rows,
                             Features::Dispatch::rows};
  static_assert(kSets.size() == kVariantNames.size());
  return kSets.at(static_cast<size_t>(variant))();
}

void require_inputs(Variant variant, bool waits, const ClusterView& cluster) {
  if (waits) cluster.require_signal("a network that waits");
  if (variant > Variant::kFlat && cluster.num_classes == 0) {
    reject("the architecture ", kVariantNames.at(static_cast<size_t>(variant)),
           " needs several env.classes, or env.rules=dispatch");
  }
  if (variant != Variant::kDecima) cluster.require_work();
}

Architecture::Architecture(int32_t embed_dim, MlpSpec graph, MlpSpec head, Variant variant,
                           FeatureScales scales, OwnFeatures own, bool waits)
    : embed_dim_(embed_dim),
      graph_(std::move(graph)),
      head_(std::move(head)),
      variant_(variant),
      scales_(scales),
      own_(std::move(own)),
      waits_(waits),
      node_features_(static_cast<int32_t>(feature_rows(variant).size()) + own_.count +
                     (waits ? Features::OfSignal::kWidth : 0)) {
  if (waits && !flat()) {
    reject("agent.waits needs a flat architecture, and ",
           kVariantNames.at(static_cast<size_t>(variant)), " is a graph network");
  }
  require_range(own_.count, 0, OwnFeatures::kMost, "the number of own features");
  require_range(scales.tasks, 1, 1e9, "num_tasks_scale");
  require_range(scales.work, 1, 1e18, "work_scale");
  require_range(embed_dim, 1, kMaxWidth, "embed_dim");
  for (const MlpSpec* spec : {&graph_, &head_}) {
    require_range(std::ssize(spec->hidden), 0, kMaxHiddenLayers, "the length of hid_dims");
    for (const int32_t width : spec->hidden) require_range(width, 1, kMaxWidth, "a hidden width");
  }
  for (int block = flat() ? kStageHead : 0; block < kNumBlocks; ++block) {
    add_block(static_cast<Block>(block));
  }
}

void Architecture::add_block(Block block) {
  const BlockSpec& spec = kBlocks.at(block);
  int32_t inputs = features_of(block);
  if (!flat()) inputs += spec.embeddings * embed_dim_ + (spec.takes_fraction ? 1 : 0);
  std::vector<int32_t> widths = mlp(block).hidden;
  widths.push_back(spec.output == BlockSpec::kScore ? 1 : embed_dim_);
  if (flat() && block == kCountHead) widths.back() = Features::FlatCounts::kWidth;
  for (size_t index = 0; index < widths.size(); ++index) {
    const int32_t width = widths[index];
    // Activations take the odd places in the original's torch.nn.Sequential.
    layers_.at(block).push_back({concat(spec.name, ".", 2 * index), inputs, width, num_weights_,
                                 num_weights_ + inputs * width});
    num_weights_ += (inputs + 1) * width;
    require_range(num_weights_, 0, kMaxWeights, "the number of parameters");
    inputs = width;
  }
}

std::vector<float> Architecture::initial_weights(uint64_t seed) const {
  RandomStream random(stream(seed, Use::kWeights));
  std::vector<float> weights(num_weights_);
  for (const auto& block : layers_) {
    for (const LinearSpec& layer : block) {
      const double bound = 1 / std::sqrt(layer.inputs);
      for (int32_t at = layer.weight; at < layer.bias; ++at) {
        weights[at] = static_cast<float>(random.uniform(-bound, bound));
      }
    }
  }
  return weights;
}

}  // namespace dagpool
