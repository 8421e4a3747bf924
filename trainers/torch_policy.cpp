#include "trainers/torch_policy.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "host/observation/graph_observation.hpp"

namespace dagpool {
namespace {

using torch::Tensor;
using Indices = std::vector<int64_t>;

// The longest path from each row down to a leaf, by a depth-first search.
Indices row_heights(int64_t num_rows, const Indices& edge_parent, const Indices& edge_child) {
  Indices next_edge(num_rows);
  for (int64_t row = 0; row < num_rows; ++row) {
    next_edge[row] =
        std::lower_bound(edge_parent.begin(), edge_parent.end(), row) - edge_parent.begin();
  }
  const auto unfinished = [&](int64_t row) {
    return next_edge[row] < std::ssize(edge_parent) && edge_parent[next_edge[row]] == row;
  };
  Indices height(num_rows);
  Indices path;
  for (int64_t root = 0; root < num_rows; ++root) {
    for (path.push_back(root); !path.empty();) {
      const int64_t row = path.back();
      if (!unfinished(row)) {
        path.pop_back();
      } else if (const int64_t child = edge_child[next_edge[row]]; unfinished(child)) {
        path.push_back(child);
      } else {
        height[row] = std::max(height[row], height[child] + 1);
        ++next_edge[row];
      }
    }
  }
  return height;
}

std::vector<GraphBatch::Level> group_by_height(int64_t num_rows, const Indices& edge_parent,
                                               const Indices& edge_child, torch::Device device) {
  struct Lists {
    Indices rows, edge_parent, edge_child;
  };
  const Indices height = row_heights(num_rows, edge_parent, edge_child);
  std::vector<Lists> lists(*std::max_element(height.begin(), height.end()) + 1);
  for (int64_t row = 0, edge = 0; row < num_rows; ++row) {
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

double piecewise_log(double value) {
  int exponent = 0;
  const double mantissa = std::frexp(1 + value, &exponent);
  return exponent - 2 + 2 * mantissa;
}

// Puts a job's importance, slack and age into one row of the extended features.
void put_terms(const Observation& packed, int64_t job, FeatureScales scales, std::span<float> x) {
  const JobFacts& facts = packed.facts()[job];
  const auto of_time = [&](Time ms) {
    return piecewise_log(static_cast<double>(std::abs(ms)) * scales.tasks / scales.work / 2) / 4;
  };
  const Time slack = facts.deadline - packed.moment().now;
  x[2] = static_cast<float>(piecewise_log(16 * facts.importance) / 2 - 2);
  x[10] = static_cast<float>(slack < 0 ? -of_time(slack) : std::min(of_time(slack), 3.0));
  x[15] = static_cast<float>(of_time(packed.moment().now - facts.arrival) - 1);
}

// For each row, the most weight on a path from it to a leaf.
std::vector<double> heaviest_paths(const GraphObservation& graph,
                                   const std::vector<double>& weights) {
  Indices parents, children;
  for (size_t at = 0; at < graph.edge_links.size(); at += 2) {
    parents.push_back(graph.edge_links[at]);
    children.push_back(graph.edge_links[at + 1]);
  }
  const Indices height = row_heights(graph.num_rows(), parents, children);
  Indices edges(parents.size());
  std::iota(edges.begin(), edges.end(), 0);
  std::sort(edges.begin(), edges.end(),
            [&](int64_t a, int64_t b) { return height[parents[a]] < height[parents[b]]; });
  std::vector<double> path = weights;
  for (const int64_t edge : edges) {
    path[parents[edge]] =
        std::max(path[parents[edge]], weights[parents[edge]] + path[children[edge]]);
  }
  return path;
}

// The relative features of each of the graph's rows, but for the first.
std::vector<std::vector<double>> relative_features(const GraphObservation& graph,
                                                   const Observation& packed,
                                                   const ClusterView& cluster) {
  cluster.require_work();
  const auto log = piecewise_log;
  const auto ratio = [&](double a, double b) {
    return log(std::clamp(a / b, 0x1p-20, 0x1p20) - 1) / 4;
  };
  const double executors = packed.num_executors;
  std::vector<int32_t> stage_of;  // [rows], like the next three
  std::vector<double> task, work, span;
  for (int32_t at = 0; at < packed.num_stages; ++at) {
    const PackedStage stage = packed.stages()[at];
    if (stage.finished()) continue;
    stage_of.push_back(at);
    const double each = task.emplace_back(std::max<double>(stage.latest, 0.01));
    work.push_back(each * (stage.remaining() > 0 ? stage.remaining() : 0.5));
    span.push_back(each * (stage.remaining() > 0 ? 1 + (stage.remaining() - 1) / executors : 0.5));
  }
  const std::vector<double> path = heaviest_paths(graph, span);

  std::vector<double> job_work(packed.num_jobs), job_path(packed.num_jobs),
      running(packed.num_jobs);
  double least = INFINITY;
  for (int32_t job = 0; job < packed.num_jobs; ++job) {
    bool schedulable = false;
    for (int64_t row = graph.dag_ptr[job]; row < graph.dag_ptr[job + 1]; ++row) {
      job_work[job] += work[row];
      job_path[job] = std::max(job_path[job], path[row]);
      running[job] += packed.stage_facts()[stage_of[row]].running;
      schedulable |= packed.stages()[stage_of[row]].schedulable();
    }
    if (schedulable) least = std::min(least, job_work[job]);
  }

  const double unit = least / executors;
  const double backlog = std::accumulate(work.begin(), work.end(), 0.0);
  std::vector<std::vector<double>> rows;
  for (int32_t job = 0; job < packed.num_jobs; ++job) {
    const TemplateId dag = packed.jobs()[job].dag(cluster.dags).dag;
    const double kind = job == packed.source_job ? 1 : dag >= cluster.work.first_unknown ? -1 : 0;
    const auto age = static_cast<double>(packed.moment().now - packed.facts()[job].arrival);
    for (int64_t row = graph.dag_ptr[job]; row < graph.dag_ptr[job + 1]; ++row) {
      const PackedStage stage = packed.stages()[stage_of[row]];
      const StageFacts facts = packed.stage_facts()[stage_of[row]];
      const double progress = facts.ended / (facts.ended + stage.remaining() + 1.0);
      rows.push_back(
          {kind, 2 * running[job] / executors, ratio(job_work[job], least),
           ratio(job_work[job] / executors, job_path[job]) + 0.5,
           log(std::min(age / unit, 0x1p20)) / 4 - 1,
           ratio(cluster.work.total_work[dag] * packed.estimate_factor(job), job_work[job]),
           log(packed.num_jobs) / 2 - 1, ratio(backlog, least) - 1, log(executors) / 2 - 2.5,
           ratio(work[row] / task[row], executors), ratio(work[row], job_work[job]) + 0.5,
           ratio(task[row], unit), 2 * path[row] / job_path[job] - 1,
           facts.ended > 0     ? 1 + progress
           : facts.running > 0 ? 0
                               : -1,
           stage.schedulable() ? 0.5 + log(facts.running) / 3 : -0.5});
    }
  }
  return rows;
}

// The extended features after the first three, for each of the graph's rows.
std::vector<std::vector<double>> more_features(const GraphObservation& graph,
                                               const Observation& packed,
                                               const ClusterView& cluster, FeatureScales scales) {
  cluster.require_work();
  const auto log = piecewise_log;
  const auto of_work = [&](double ms) { return log(100 * ms / scales.work) / 4 - 2; };
  const auto node = [&](int64_t row, int column) {
    return graph.nodes[row * GraphObservation::kNodeColumns + column];
  };

  std::vector<double> work;  // [rows]
  std::vector<double> job_work(packed.num_jobs);
  double least = INFINITY;
  const PackedStage* stage = packed.stages();
  for (int32_t job = 0; job < packed.num_jobs; ++job) {
    const DagShape dag = packed.jobs()[job].dag(cluster.dags);
    bool schedulable = false;
    for (int32_t number = dag.first_stage; number < dag.first_stage + dag.num_stages;
         ++number, ++stage) {
      if (stage->finished()) continue;
      job_work[job] +=
          work.emplace_back(stage->remaining() * cluster.work.initial_estimates[number] *
                            packed.estimate_factor(job));
      schedulable |= stage->schedulable();
    }
    if (schedulable) least = std::min(least, job_work[job]);
  }

  std::vector<bool> has_parent(work.size());
  for (size_t at = 1; at < graph.edge_links.size(); at += 2)
    has_parent[graph.edge_links[at]] = true;
  const std::vector<double> path = heaviest_paths(graph, work);

  const double backlog =
      std::accumulate(job_work.begin(), job_work.end(), 0.0) / packed.num_executors;
  std::vector<std::vector<double>> rows;
  for (int32_t job = 0; job < packed.num_jobs; ++job) {
    const double total_work = cluster.work.total_work[packed.jobs()[job].dag(cluster.dags).dag] *
                              packed.estimate_factor(job);
    for (int64_t row = graph.dag_ptr[job]; row < graph.dag_ptr[job + 1]; ++row) {
      rows.push_back({log(packed.jobs()[job].supply) / 3 - 1, of_work(job_work[job]),
                      of_work(job_work[job]) - of_work(least), of_work(total_work),
                      log(packed.num_jobs) / 2 - 1, of_work(backlog) + 1,
                      log(packed.num_executors) / 2 - 2.5,
                      log(200 * node(row, 0) / scales.tasks) / 4 - 1, of_work(work[row]) + 1,
                      log(5 * scales.tasks * node(row, 1) / scales.work) / 2 - 1.5,
                      of_work(path[row]), has_parent[row] ? 0.0 : 1.0, node(row, 2)});
    }
  }
  return rows;
}

// The flat network's features, for each of the graph's rows. Unlike the kernels, this reads all the
// stages and none of the workload's sums.
std::vector<std::vector<double>> flat_features(const GraphObservation& graph,
                                               const Observation& packed,
                                               const ClusterView& cluster, FeatureScales scales) {
  cluster.require_work();
  const auto log = piecewise_log;
  const auto of_work = [&](double ms) { return log(100 * ms / scales.work) / 4 - 2; };
  const auto of_task = [&](double ms) {
    return log(5 * scales.tasks * ms / scales.work) / 2 - 1.5;
  };
  std::vector<PackedStage> stages;  // [rows], like the next three
  std::vector<double> task, work, height;
  std::vector<double> job_work(packed.num_jobs), candidates(packed.num_jobs);
  double least = INFINITY;
  const PackedStage* stage = packed.stages();
  for (int32_t job = 0; job < packed.num_jobs; ++job) {
    const DagShape dag = packed.jobs()[job].dag(cluster.dags);
    for (int32_t at = dag.first_stage; at < dag.first_stage + dag.num_stages; ++at, ++stage) {
      if (stage->finished()) continue;
      stages.push_back(*stage);
      const bool is_unknown = dag.dag >= cluster.work.first_unknown;
      task.push_back(packed.estimate_factor(job) *
                     (is_unknown ? stage->latest : cluster.work.initial_estimates[at]));
      job_work[job] += work.emplace_back(stage->remaining() * task.back());
      height.push_back(cluster.dags.stages[at].height);
      candidates[job] += stage->schedulable() ? 1 : 0;
    }
    if (candidates[job] > 0) least = std::min(least, job_work[job]);
  }
  const std::vector<double> path = heaviest_paths(graph, work);

  const double executors = packed.num_executors;
  const double backlog = std::accumulate(work.begin(), work.end(), 0.0);
  std::vector<std::vector<double>> rows;
  for (int32_t job = 0; job < packed.num_jobs; ++job) {
    const auto [begin, end] = std::pair(graph.dag_ptr[job], graph.dag_ptr[job + 1]);
    const double longest =
        std::max(*std::max_element(path.begin() + begin, path.begin() + end), 1e-3);
    const double supply = packed.jobs()[job].supply;
    const double total_work = cluster.work.total_work[packed.jobs()[job].dag(cluster.dags).dag];
    for (int64_t row = begin; row < end; ++row) {
      const double remaining = stages[row].remaining();
      // clang-format off
      rows.push_back({
          log(executors) / 2 - 2.5, log(packed.committable) / 2 - 1.5, log(packed.num_jobs) / 2 - 1,
          log(packed.num_schedulable) / 2 - 1, of_work(backlog / executors) + 1,
          packed.cap(job) / executors, job == packed.source_job ? 1.0 : -1.0, supply / executors,
          log(supply) / 3 - 1, of_work(job_work[job]), of_work(job_work[job]) - of_work(least),
          of_work(total_work * packed.estimate_factor(job)), of_work(longest),
          log(static_cast<double>(end - begin)) / 2 - 1, log(candidates[job]) - 1.5,
          log(200 * remaining / scales.tasks) / 4 - 1,
          log(std::min(std::max(remaining, 0.5) / executors, 0x1p20) - 1) / 4,
          of_work(work[row]) + 1, of_task(stages[row].latest), of_task(task[row]),
          of_work(path[row]), 2 * path[row] / longest - 1, log(height[row]) / 2 - 0.5,
          stages[row].runnable() ? 1.0 : 0.0});
      // clang-format on
    }
  }
  return rows;
}

// For each row, its last features. GraphBatch puts Decima's first three before them, as far as they
// fit.
std::vector<std::vector<double>> last_features(const GraphObservation& graph,
                                               const Observation& packed,
                                               const ClusterView& cluster,
                                               const Architecture& architecture) {
  const FeatureScales scales = architecture.scales();
  if (architecture.flat()) return flat_features(graph, packed, cluster, scales);
  if (architecture.variant() == Variant::kRelative)
    return relative_features(graph, packed, cluster);
  if (architecture.extended()) return more_features(graph, packed, cluster, scales);
  std::vector<std::vector<double>> rows;
  for (size_t at = 0; at < graph.nodes.size(); at += GraphObservation::kNodeColumns) {
    const float* node = &graph.nodes[at];
    rows.push_back({node[0] / static_cast<float>(scales.tasks),
                    node[0] * node[1] / static_cast<float>(scales.work)});
  }
  return rows;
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
  std::vector<float> features;
  Indices jobs, samples, caps, rows, candidates, num_candidates, edge_parent, edge_child;
  Indices cluster_sizes;

  const size_t width = architecture.node_features();
  const size_t built_in = width - architecture.own_features().count;
  GraphObservation graph;
  for (int64_t sample = 0; sample < num_samples; ++sample) {
    unpack(*observations[sample], cluster.dags, graph);
    const int64_t num_executors = cluster_sizes.emplace_back(observations[sample]->num_executors);
    const auto share = [&](int64_t executors) {
      return static_cast<float>(executors) / static_cast<float>(num_executors);
    };
    const int64_t first_row = std::ssize(jobs);
    const auto last = last_features(graph, *observations[sample], cluster, architecture);
    int64_t slot = 0;
    for (size_t at = 0; at < graph.edge_links.size(); at += 2) {
      edge_parent.push_back(first_row + graph.edge_links[at]);
      edge_child.push_back(first_row + graph.edge_links[at + 1]);
    }
    for (int64_t job = 0; job < std::ssize(graph.exec_supplies); ++job) {
      const bool is_source = job == graph.source_job_idx;
      const int64_t supply = graph.exec_supplies[job];
      const int64_t committable = graph.num_committable_execs;
      const int64_t cap =
          is_source ? committable : std::clamp<int64_t>(num_executors - supply, 0, committable);
      for (int64_t row = graph.dag_ptr[job]; row < graph.dag_ptr[job + 1]; ++row) {
        const float* node = &graph.nodes[row * GraphObservation::kNodeColumns];
        features.insert(features.end(), {share(cap), is_source ? 1.0F : -1.0F, share(supply)});
        features.resize(jobs.size() * width + built_in - last[row].size());
        features.insert(features.end(), last[row].begin(), last[row].end());
        if (architecture.variant() == Variant::kObjectives) {
          put_terms(*observations[sample], job, architecture.scales(),
                    std::span(features).last(built_in));
        }
        while (observations[sample]->stages()[slot].finished()) ++slot;
        const float* own = observations[sample]->columns() + slot++ * (width - built_in);
        features.insert(features.end(), own, own + (width - built_in));
        if (node[2] != 0) candidates.push_back(first_row + row);
        jobs.push_back(std::ssize(caps));
      }
      caps.push_back(cap);
      samples.push_back(sample);
    }
    rows.push_back(graph.num_rows());
    num_candidates.push_back(observations[sample]->num_schedulable);
  }

  x = to_tensor(features, device).view({std::ssize(jobs), -1});
  row_job = to_tensor(jobs, device);
  job_sample = to_tensor(samples, device);
  job_cap = to_tensor(caps, device);
  sample_rows = to_tensor(rows, device);
  sample_executors = to_tensor(cluster_sizes, device);
  candidate_row = to_tensor(candidates, device);
  sample_candidates = to_tensor(num_candidates, device);
  levels = group_by_height(std::ssize(jobs), edge_parent, edge_child, device);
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
  Tensor input = rows_of(graph.x, row);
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
  const Tensor cap = rows_of(graph.job_cap, job);
  const Tensor first = cap.cumsum(0) - cap;
  const Tensor sample = at::repeat_interleave(cap);
  const Tensor count = at::arange(sample.size(0), sample.options()) - rows_of(first, sample);

  if (architecture_.flat()) {
    const Tensor weights = rows_of(mlp(kCountHead, rows_of(graph.x, row)), sample);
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
