#include "host/workload/dag_table.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "host/support/errors.hpp"

namespace dagpool {
namespace {

// One DAG's edges, each once, in the order of a DagTable's links but as plain indices.
class Edges {
 public:
  explicit Edges(const Parents& parents) : shapes_(parents.size()) {
    std::vector<std::pair<int32_t, int32_t>> edges;  // (parent, child)
    edges.reserve(parents.size());
    for (int32_t stage = 0; stage < std::ssize(parents); ++stage) {
      for (const int32_t parent : parents[stage]) edges.emplace_back(parent, stage);
    }
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());

    // `parents` and `end` first count a stage's children and parents. They then start where those
    // will lie, and advance to their final values as the neighbours are written.
    for (const auto& [parent, child] : edges) {
      ++shapes_[parent].parents;
      ++shapes_[child].end;
    }
    int32_t next = 0;
    for (StageShape& shape : shapes_) {
      const int32_t num_neighbours = shape.parents + shape.end;
      shape = {.children = next, .parents = next, .end = next + shape.parents, .height = 0};
      next += num_neighbours;
    }
    neighbours_.resize(next);
    for (const auto& [parent, child] : edges) {
      neighbours_[shapes_[parent].parents++] = child;
      neighbours_[shapes_[child].end++] = parent;
    }
  }

  [[nodiscard]] int32_t num_stages() const { return static_cast<int32_t>(shapes_.size()); }
  [[nodiscard]] std::span<const int32_t> children(int32_t stage) const {
    return {neighbours_.data() + shapes_[stage].children,
            neighbours_.data() + shapes_[stage].parents};
  }
  [[nodiscard]] std::span<const int32_t> parents(int32_t stage) const {
    return {neighbours_.data() + shapes_[stage].parents, neighbours_.data() + shapes_[stage].end};
  }

 private:
  std::vector<StageShape> shapes_;
  std::vector<int32_t> neighbours_;
};

// Peels the DAG from its leaves up. Stages on or above a cycle are never reached, and get kNone.
std::vector<int32_t> heights(const Edges& edges) {
  std::vector<int32_t> height(edges.num_stages());
  std::vector<size_t> children_left(edges.num_stages());
  std::vector<int32_t> peeled;
  peeled.reserve(edges.num_stages());
  for (int32_t stage = 0; stage < edges.num_stages(); ++stage) {
    children_left[stage] = edges.children(stage).size();
    if (children_left[stage] == 0) peeled.push_back(stage);
  }
  for (size_t next = 0; next < peeled.size(); ++next) {
    for (const int32_t parent : edges.parents(peeled[next])) {
      height[parent] = std::max(height[parent], height[peeled[next]] + 1);
      if (--children_left[parent] == 0) peeled.push_back(parent);
    }
  }
  for (int32_t stage = 0; stage < edges.num_stages(); ++stage) {
    if (children_left[stage] > 0) height[stage] = kNone;
  }
  return height;
}

// A walk down through stages with no height must come round to one that it has passed.
std::vector<int32_t> cycle_of(const Edges& edges, const std::vector<int32_t>& height) {
  const auto first = std::ranges::find(height, kNone);
  if (first == height.end()) return {};
  std::vector<int32_t> walk{static_cast<int32_t>(first - height.begin())};
  for (std::vector<bool> passed(height.size()); !passed[walk.back()];) {
    passed[walk.back()] = true;
    walk.push_back(*std::ranges::find(edges.children(walk.back()), kNone,
                                      [&](int32_t child) { return height[child]; }));
  }
  return {std::ranges::find(walk, walk.back()), walk.end()};
}

}  // namespace

std::vector<int32_t> find_cycle(const Parents& parents) {
  const Edges edges(parents);
  return cycle_of(edges, heights(edges));
}

TemplateId DagTable::add(const Parents& parents, const std::string& name) {
  require_range(std::ssize(parents), 1, limits::kStagesInJob, name, ": the number of stages");
  const auto num_stages = static_cast<int32_t>(parents.size());
  for (int32_t stage = 0; stage < num_stages; ++stage) {
    for (const int32_t parent : parents[stage]) {
      require_range(parent, 0, num_stages - 1, name, ": a parent of stage ", stage);
    }
  }
  const Edges edges(parents);
  const std::vector<int32_t> height = heights(edges);
  if (const std::vector<int32_t> cycle = cycle_of(edges, height); !cycle.empty()) {
    reject(name, ": stage ", cycle.front(), " depends on itself through a cycle");
  }

  const auto order = leaves_first_.insert(leaves_first_.end(), num_stages, 0);
  std::iota(order, leaves_first_.end(), 0);
  std::sort(order, leaves_first_.end(),
            [&](int32_t a, int32_t b) { return height[a] < height[b]; });

  const DagShape whole{static_cast<int32_t>(stages_.size()), num_stages,
                       *std::max_element(height.begin(), height.end()) + 1,
                       static_cast<TemplateId>(dags_.size()), 0};
  dags_.push_back(whole);
  for (int32_t stage = 0; stage < num_stages; ++stage) {
    // What lies below an unfinished stage is unfinished too, and so within the tail.
    const int32_t length = num_stages - stage;
    tails_.push_back(
        {whole.first_stage + stage, length, std::min(whole.num_heights, length), whole.dag, stage});
    const auto append = [&](std::span<const int32_t> neighbours) {
      for (const int32_t neighbour : neighbours) links_.push_back(neighbour - stage);
      return static_cast<int32_t>(links_.size());
    };
    const auto first_child = static_cast<int32_t>(links_.size());
    const int32_t first_parent = append(edges.children(stage));
    stages_.push_back({first_child, first_parent, append(edges.parents(stage)), height[stage]});
  }
  return whole.dag;
}

std::vector<double> DagTable::heaviest_paths_below(
    const std::function<double(int32_t)>& weight_of) const {
  std::vector<double> below(stages_.size());
  for (const DagShape dag : dags_) {
    for (int32_t turn = dag.first_stage; turn < dag.first_stage + dag.num_stages; ++turn) {
      const int32_t stage = dag.first_stage + leaves_first_[turn];
      const double path = below[stage] + weight_of(stage);
      for (int32_t link = stages_[stage].parents; link < stages_[stage].end; ++link) {
        double& above = below[stage + links_[link]];
        above = std::max(above, path);
      }
    }
  }
  return below;
}

std::vector<double> DagTable::sums_after(const std::function<double(int32_t)>& weight_of) const {
  std::vector<double> sums(stages_.size());
  for (const DagShape dag : dags_) {
    for (int32_t stage = dag.first_stage + dag.num_stages - 1; stage > dag.first_stage; --stage) {
      sums[stage - 1] = sums[stage] + weight_of(stage);
    }
  }
  return sums;
}

}  // namespace dagpool
