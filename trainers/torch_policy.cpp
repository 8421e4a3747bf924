#include "trainers/torch_policy.hpp"

#include <algorithm>
#include <utility>

#include "trainers/reference_features.hpp"

namespace dagpool {
namespace {

using torch::Tensor;
using Indices = std::vector<int64_t>;

std::vector<GraphBatch::Level> group_by_height(const Indices& height, const Indices& edge_parent,
                                               const Indices& edge_child, torch::Device device) {
  struct Lists {
    Indices rows, edge_parent, edge_child;
  };
  std::vector<Lists> lists(*std::max_element(height.begin(), height.end()) + 1);
  for (int64_t row = 0, edge = 0; row < std::ssize(height); ++row) {
    Lists& level = lists[height[row]];
    for (; edge < std::ssize(edge_parent) && edge_parent[edge] == row; ++edge) {
      level.edge_parent.push_back(std::ssize(level.rows));
      level.edge_child.push_back(edge_child[edge]);
    }
    level.rows.push_back(row);
  }
  std::vector<GraphBatch::Level> levels;
  levels.reserve(lists.size());
  for (const Lists& level : lists) {
    levels.push_back({to_tensor(level.rows, device), to_tensor(level.edge_parent, device),
                      to_tensor(level.edge_child, device)});
  }
  return levels;
}

Tensor segment_sum(const Tensor& values, const Tensor& segment, int64_t num_segments) {
  std::vector<int64_t> shape = values.sizes().vec();
  shape[0] = num_segments;
  return values.new_zeros(shape).index_add(0, segment, values);
}

Tensor segment_max(const Tensor& values, const Tensor& segment, int64_t num_segments) {
  return values.new_zeros({num_segments})
      .scatter_reduce(0, segment, values, "amax", /*include_self=*/false);
}

Tensor rows_of(const Tensor& values, const Tensor& rows) {
  return values.index_select(0, rows);
}

Tensor activate(const Tensor& values, const MlpSpec& spec) {
  switch (spec.activation) {
    case ActivationKind::kLeakyRelu:
      return at::leaky_relu(values, spec.parameter);
    case ActivationKind::kRelu:
      return at::relu(values);
    case ActivationKind::kTanh:
      return at::tanh(values);
    case ActivationKind::kElu:
      return at::elu(values, spec.parameter);
    case ActivationKind::kGelu:
      return at::gelu(values);
    case ActivationKind::kGeluTanh:
      return at::gelu(values, "tanh");
    case ActivationKind::kSilu:
      return at::silu(values);
    case ActivationKind::kSigmoid:
      break;
  }
  return at::sigmoid(values);
}

Tensor piecewise_log2(const Tensor& values) {
  const auto [mantissa, exponent] = at::frexp(values);
  return exponent - 2 + 2 * mantissa;
}

// [options, the flat network's features of a count]
Tensor count_basis(const Tensor& count, const Tensor& cap) {
  const Tensor log = piecewise_log2(count.to(at::kFloat)) - 2;
  return at::stack({log, log * log / 2, 4.0 * count / cap, 2.0 * (count == cap)}, 1);
}

}  // namespace

GraphBatch::GraphBatch(const ClusterView& cluster, std::span<const Observation* const> observations,
                       const Architecture& architecture, torch::Device device)
    : num_samples(std::ssize(observations)) {
  std::vector<float> features, candidate_features;
  Indices jobs, samples, caps, rows, candidates, num_candidates, edge_parent, edge_child;
  Indices cluster_sizes, heights;
  for (int64_t sample = 0; sample < num_samples; ++sample) {
    const ReferenceGraph graph(*observations[sample], cluster, architecture);
    const int64_t first_row = std::ssize(jobs);
    for (const auto& [parent, child] : graph.edges) {
      edge_parent.push_back(first_row + parent);
      edge_child.push_back(first_row + child);
    }
    for (const int64_t row : graph.candidate_row) candidates.push_back(first_row + row);
    for (const int64_t job : graph.job) jobs.push_back(std::ssize(samples) + job);
    candidate_features.insert(candidate_features.end(), graph.candidate_x.begin(),
                              graph.candidate_x.end());
    features.insert(features.end(), graph.x.begin(), graph.x.end());
    heights.insert(heights.end(), graph.height.begin(), graph.height.end());
    caps.insert(caps.end(), graph.candidate_cap.begin(), graph.candidate_cap.end());
    samples.resize(samples.size() + observations[sample]->num_jobs, sample);
    rows.push_back(std::ssize(graph.job));
    cluster_sizes.push_back(observations[sample]->num_executors);
    num_candidates.push_back(std::ssize(graph.candidate_row));
  }

  x = to_tensor(features, device).view({-1, architecture.node_features()});
  candidate_x = to_tensor(candidate_features, device).view({-1, architecture.node_features()});
  row_job = to_tensor(jobs, device);
  job_sample = to_tensor(samples, device);
  candidate_cap = to_tensor(caps, device);
  sample_rows = to_tensor(rows, device);
  sample_executors = to_tensor(cluster_sizes, device);
  candidate_row = to_tensor(candidates, device);
  sample_candidates = to_tensor(num_candidates, device);
  levels = group_by_height(heights, edge_parent, edge_child, device);
}

Tensor ScoredOptions::log_softmax() const {
  const int64_t num_samples = first.size(0);
  const Tensor shifted =
      scores - rows_of(segment_max(scores.detach(), sample, num_samples), sample);
  return shifted - rows_of(segment_sum(shifted.exp(), sample, num_samples).log(), sample);
}

Tensor ScoredOptions::entropy(const Tensor& log_probs) const {
  return -segment_sum(log_probs.exp() * log_probs, sample, first.size(0));
}

Tensor ScoredOptions::choose(const Tensor& log_probs, const Tensor& uniform) const {
  // Whole numbers, so that a running sum over the batch is exact and no sample affects another.
  const int64_t num_samples = first.size(0);
  const Tensor mass = (log_probs.exp().nan_to_num() * 0x1p36).to(at::kLong);
  const Tensor running = mass.cumsum(0);
  const Tensor cumulative = running - rows_of(rows_of(running - mass, first), sample);
  const Tensor total = segment_sum(mass, sample, num_samples);
  const Tensor threshold = (uniform.to(at::kDouble) * total).to(at::kLong).minimum(total - 1);
  return segment_sum((cumulative <= rows_of(threshold, sample)).to(at::kLong), sample, num_samples);
}

Tensor ScoredOptions::preference(const Tensor& chosen) const {
  return (rows_of(scores, first + chosen) - segment_max(scores, sample, first.size(0))).exp();
}

Tensor ScoredOptions::best() const {
  const int64_t num_samples = first.size(0);
  const Tensor highest = rows_of(segment_max(scores, sample, num_samples), sample);
  const Tensor place = at::arange(sample.size(0), sample.options()) - rows_of(first, sample);
  return -segment_max(-at::where(scores < highest, sample.size(0), place), sample, num_samples);
}

DecimaPolicy::DecimaPolicy(Architecture architecture, torch::Device device,
                           at::ScalarType precision)
    : architecture_(std::move(architecture)),
      weights_(register_parameter("weights", at::zeros({architecture_.num_weights()},
                                                       at::dtype(precision).device(device)))) {}

Tensor DecimaPolicy::mlp(Block block, Tensor values) const {
  const auto& layers = architecture_.layers(block);
  values = values.to(weights_.dtype());
  for (const LinearSpec& layer : layers) {
    const Tensor weight = weights_.slice(0, layer.weight, layer.bias);
    values = at::linear(values, weight.view({layer.outputs, layer.inputs}),
                        weights_.narrow(0, layer.bias, layer.outputs));
    if (&layer != &layers.back()) values = activate(values, architecture_.mlp(block));
  }
  return values;
}

DecimaPolicy::Embeddings DecimaPolicy::encode(const GraphBatch& graph) const {
  if (architecture_.flat()) return {};
  const Tensor prepared = mlp(kPrep, graph.x);
  const Tensor& leaves = graph.levels.front().rows;
  Tensor h = prepared.index_copy(0, leaves, mlp(kUpdate, rows_of(prepared, leaves)));
  for (auto level = graph.levels.begin() + 1; level != graph.levels.end(); ++level) {
    const Tensor messages = mlp(kMsg, rows_of(h, level->edge_child));
    const Tensor heard = segment_sum(messages, level->edge_parent, level->rows.size(0));
    h = h.index_add(0, level->rows, mlp(kUpdate, heard));
  }
  const auto pool = [&](const Tensor& values, const Tensor& segment, int64_t count) {
    const Tensor sums = segment_sum(values, segment, count);
    return architecture_.extended()
               ? sums / segment_sum(values.new_ones({values.size(0), 1}), segment, count)
               : sums;
  };
  const Tensor y =
      pool(mlp(kJob, at::cat({graph.x, h}, 1)), graph.row_job, graph.job_sample.size(0));
  return {h, y, pool(mlp(kCluster, y), graph.job_sample, graph.num_samples)};
}

ScoredOptions DecimaPolicy::score_stages(const GraphBatch& graph,
                                         const Embeddings& embeddings) const {
  const Tensor& row = graph.candidate_row;
  const Tensor job = rows_of(graph.row_job, row);
  const Tensor sample = rows_of(graph.job_sample, job);
  Tensor input = graph.candidate_x;
  if (!architecture_.flat()) {
    input = at::cat({input, rows_of(embeddings.h, row), rows_of(embeddings.y, job),
                     rows_of(embeddings.z, sample)},
                    1);
  }
  return {mlp(kStageHead, input).squeeze(1), sample,
          graph.sample_candidates.cumsum(0) - graph.sample_candidates};
}

ScoredOptions DecimaPolicy::score_counts(const GraphBatch& graph, const Embeddings& embeddings,
                                         const Tensor& chosen) const {
  const Tensor row = rows_of(graph.candidate_row, chosen);
  const Tensor job = rows_of(graph.row_job, row);
  const Tensor cap = rows_of(graph.candidate_cap, chosen);
  const Tensor first = cap.cumsum(0) - cap;
  const Tensor sample = at::repeat_interleave(cap);
  const Tensor count = at::arange(sample.size(0), sample.options()) - rows_of(first, sample);

  if (architecture_.flat()) {
    const Tensor weights = rows_of(mlp(kCountHead, rows_of(graph.candidate_x, chosen)), sample);
    return {(weights * count_basis(count + 1, rows_of(cap, sample))).sum(1), sample, first};
  }

  const Tensor context =
      at::cat({rows_of(graph.x, row).narrow(1, 0, architecture_.count_features()),
               rows_of(embeddings.y, job), embeddings.z},
              1);
  Tensor fraction = count.to(at::kFloat) / rows_of(graph.sample_executors, sample);
  if (architecture_.variant() == Variant::kRelative) {
    fraction = piecewise_log2((count + 1).to(at::kFloat) / (rows_of(cap, sample) - count)) / 4;
  }
  return {mlp(kCountHead, at::cat({rows_of(context, sample), fraction.unsqueeze(1)}, 1)).squeeze(1),
          sample, first};
}

}  // namespace dagpool
