// The shapes of a workload's job templates, as flat arrays that can be copied to a GPU as they are.
#pragma once

#include <string>
#include <vector>

#include "host/types.hpp"

namespace dagpool {

struct DagShape {
  int32_t first_stage;  // into DagView::stages
  int32_t num_stages;
  int32_t num_heights;  // stages on the longest path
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
  const DagShape* dags;
  const StageShape* stages;
  const int32_t* links;
};

class DagTable {
 public:
  // Adds the DAG in which stage s has parents[s], and returns its id. Errors start with `name`.
  TemplateId add(const std::vector<std::vector<int32_t>>& parents, const std::string& name);

  [[nodiscard]] DagView view() const { return {dags_.data(), stages_.data(), links_.data()}; }
  [[nodiscard]] const std::vector<DagShape>& dags() const { return dags_; }
  [[nodiscard]] const std::vector<StageShape>& stages() const { return stages_; }
  [[nodiscard]] const std::vector<int32_t>& links() const { return links_; }

 private:
  std::vector<DagShape> dags_;
  std::vector<StageShape> stages_;
  std::vector<int32_t> links_;
};

}  // namespace dagpool
