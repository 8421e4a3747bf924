#include "trainers/reference_features.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace dagpool {
namespace {

using Indices = std::vector<int64_t>;

double piecewise_log(double value) {
  int exponent = 0;
  const double mantissa = std::frexp(1 + value, &exponent);
  return exponent - 2 + 2 * mantissa;
}

double work_feature(double ms, FeatureScales scales) {
  return piecewise_log(100 * ms / scales.work) / 4 - 2;
}

double task_feature(double ms, FeatureScales scales) {
  return piecewise_log(5 * scales.tasks * ms / scales.work) / 2 - 1.5;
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
  const auto of_work = [&](double ms) { return work_feature(ms, scales); };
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
                      task_feature(node(row, 1), scales), of_work(path[row]),
                      has_parent[row] ? 0.0 : 1.0, node(row, 2)});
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
  const auto of_work = [&](double ms) { return work_feature(ms, scales); };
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
          of_work(work[row]) + 1, task_feature(stages[row].latest, scales),
          task_feature(task[row], scales),
          of_work(path[row]), 2 * path[row] / longest - 1, log(height[row]) / 2 - 0.5,
          stages[row].runnable() ? 1.0 : 0.0});
      // clang-format on
    }
  }
  return rows;
}

}  // namespace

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

}  // namespace dagpool
