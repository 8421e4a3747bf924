#include "host/workload/dag_table.hpp"

#include <algorithm>
#include <numeric>

#include "host/errors.hpp"

namespace dagpool {
namespace {

using Neighbours = std::vector<std::vector<int32_t>>;

// Peels the DAG from its leaves up. Stages that are never reached lie on or above a cycle.
std::vector<int32_t> heights(const Neighbours& parents, const Neighbours& children,
                             const std::string& name) {
  std::vector<int32_t> height(parents.size());
  std::vector<size_t> children_left(parents.size());
  std::vector<int32_t> peeled;
  for (size_t stage = 0; stage < parents.size(); ++stage) {
    children_left[stage] = children[stage].size();
    if (children_left[stage] == 0) peeled.push_back(static_cast<int32_t>(stage));
  }
  for (size_t next = 0; next < peeled.size(); ++next) {
    for (const int32_t parent : parents[peeled[next]]) {
      height[parent] = std::max(height[parent], height[peeled[next]] + 1);
      if (--children_left[parent] == 0) peeled.push_back(parent);
    }
  }
  if (peeled.size() == parents.size()) return height;

  // Walking down through unpeeled stages must come round to one that is on the cycle itself.
  const auto unpeeled = [&](int32_t stage) { return children_left[stage] > 0; };
  int32_t stage = 0;
  while (!unpeeled(stage)) ++stage;
  std::vector<bool> seen(parents.size());
  while (!seen[stage]) {
    seen[stage] = true;
    stage = *std::find_if(children[stage].begin(), children[stage].end(), unpeeled);
  }
  reject(name, ": stage ", stage, " depends on itself through a cycle");
}

}  // namespace

TemplateId DagTable::add(const Neighbours& parents, const std::string& name) {
  require_range(std::ssize(parents), 1, limits::kStagesInJob, name, ": the number of stages");
  const auto num_stages = static_cast<int32_t>(parents.size());

  Neighbours sorted_parents = parents;
  Neighbours children(num_stages);
  for (int32_t stage = 0; stage < num_stages; ++stage) {
    auto& own = sorted_parents[stage];
    std::sort(own.begin(), own.end());
    own.erase(std::unique(own.begin(), own.end()), own.end());
    for (const int32_t parent : own) {
      require_range(parent, 0, num_stages - 1, name, ": a parent of stage ", stage);
      children[parent].push_back(stage);
    }
  }
  const std::vector<int32_t> height = heights(sorted_parents, children, name);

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
    const auto append = [&](const std::vector<int32_t>& neighbours) {
      for (const int32_t neighbour : neighbours) links_.push_back(neighbour - stage);
      return static_cast<int32_t>(links_.size());
    };
    const auto first_child = static_cast<int32_t>(links_.size());
    const int32_t first_parent = append(children[stage]);
    stages_.push_back({first_child, first_parent, append(sorted_parents[stage]), height[stage]});
  }
  return whole.dag;
}

}  // namespace dagpool
