// The shapes of a workload's job templates, as flat arrays that can be copied to a GPU as they are.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/support/types.hpp"

namespace dagpool {

// A DAG, or its stages from some index on.
struct DagShape {
  int32_t first_stage;  // into DagView::stages
  int32_t num_stages;
  int32_t num_heights;  // stages on the longest path, at most; never more than num_stages
  TemplateId dag;
  int32_t skipped;  // the DAG's stages before first_stage
};

// The stage's children are links[children, parents) and its parents links[parents, end).
struct StageShape {
  int32_t children;
  int32_t parents;
  int32_t end;
  int32_t height;  // edges on the longest path down to a stage with no child
};

// A link is the neighbour's index minus the stage's own, so it holds in any array that keeps a
// job's stages in order. Children ascend, and so do parents.
struct DagView {
  const DagShape* tails;  // [stages]: its DAG from that stage on
  const StageShape* stages;
  const int32_t* links;
};

// What the schedulers that weigh work need to know. Stages are numbered as in the DagView.
struct WorkView {
  const double* initial_estimates = nullptr;  // [stages], ms for a task
  const double* total_work = nullptr;         // [dags], ms for all tasks
  const int32_t* leaves_first = nullptr;  // [stages]: each DAG's indices, children before parents
  // [stages], ms on the heaviest path from a child on. While a stage is unfinished, nothing below
  // it has been launched.
  const double* work_below = nullptr;
  const double* work_after = nullptr;  // [stages], ms in its DAG's later stages
  // The DAGs from this one on stand for jobs of which only the submitted stages are known.
  TemplateId first_unknown = INT32_MAX;
};

using Parents = std::vector<std::vector<int32_t>>;  // [stage]: the indices of its parents

// Stages of which each is a parent of the next, and the last is the first again; or none.
std::vector<int32_t> find_cycle(const Parents& parents);

class DagTable {
 public:
  // Adds the DAG in which stage s has parents[s], and returns its id. Errors start with `name`.
  TemplateId add(const Parents& parents, const std::string& name);

  [[nodiscard]] DagView view() const { return {tails_.data(), stages_.data(), links_.data()}; }
  [[nodiscard]] const std::vector<DagShape>& dags() const { return dags_; }
  [[nodiscard]] const std::vector<DagShape>& tails() const { return tails_; }
  [[nodiscard]] const std::vector<StageShape>& stages() const { return stages_; }
  [[nodiscard]] const std::vector<int32_t>& links() const { return links_; }
  [[nodiscard]] const std::vector<int32_t>& leaves_first() const { return leaves_first_; }
  // [stages]: the most weight_of(stage) on a path from one of its children to its DAG's end.
  [[nodiscard]] std::vector<double> heaviest_paths_below(
      const std::function<double(int32_t)>& weight_of) const;
  // [stages]: the sum of weight_of(stage) over its DAG's later stages.
  [[nodiscard]] std::vector<double> sums_after(
      const std::function<double(int32_t)>& weight_of) const;
  [[nodiscard]] int32_t num_edges(TemplateId dag) const {
    const StageShape* first = &stages_[dags_[dag].first_stage];
    return (first[dags_[dag].num_stages - 1].end - first->children) / 2;
  }

 private:
  std::vector<DagShape> dags_;
  std::vector<DagShape> tails_;
  std::vector<StageShape> stages_;
  std::vector<int32_t> links_;
  std::vector<int32_t> leaves_first_;
};

}  // namespace dagpool
