// A workload: job templates, a ladder of parallelism levels, and measured task durations.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/workload/dag_table.hpp"

namespace dagpool {

// What a reader or a generator hands in.
struct Measurement {
  std::vector<Duration> fresh;  // an executor's first task in the job
  std::vector<Duration> first;  // its first task in the stage
  std::vector<Duration> rest;
};

struct StageSpec {
  std::vector<int32_t> parents;
  int32_t num_tasks = 0;
  std::map<int32_t, Measurement> levels;
};

struct TemplateSpec {
  std::string name;
  std::vector<StageSpec> stages;
};

// A run of Workload::durations(), never empty.
struct DurationList {
  uint32_t offset;
  int32_t length;
};

// The lists that a stage uses at one rung of the ladder, with every fallback already applied.
struct RungLists {
  DurationList cold;
  DurationList first;
  DurationList rest;
  bool cold_needs_warmup;
};

// Immutable, so any thread may read it. Stages are numbered as in dags().
class Workload {
 public:
  Workload(std::string name, std::vector<int32_t> ladder,
           const std::vector<TemplateSpec>& templates);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<std::string>& template_names() const { return template_names_; }
  [[nodiscard]] int num_templates() const { return static_cast<int>(template_names_.size()); }
  [[nodiscard]] const std::vector<int32_t>& ladder() const { return ladder_; }
  [[nodiscard]] const DagTable& dags() const { return dags_; }

  [[nodiscard]] int32_t num_tasks(int32_t stage) const { return num_tasks_[stage]; }
  // The mean of all of the stage's durations.
  [[nodiscard]] double initial_estimate(int32_t stage) const { return initial_estimates_[stage]; }
  // [stage, rung of the ladder]
  [[nodiscard]] const RungLists* lists() const { return lists_.data(); }
  [[nodiscard]] Duration longest_duration() const { return longest_duration_; }
  [[nodiscard]] const Duration* durations() const { return durations_.data(); }
  [[nodiscard]] WorkView work() const {
    return {initial_estimates_.data(), total_work_.data(), dags_.leaves_first().data()};
  }
  // A hash of the DAGs, the task counts and the initial estimates, by which a saved environment
  // knows its workload again.
  [[nodiscard]] uint64_t fingerprint() const;

 private:
  void add_stage(const StageSpec& stage, const std::string& where);
  RungLists add_lists(const Measurement& measured);

  std::string name_;
  std::vector<int32_t> ladder_;
  std::vector<std::string> template_names_;
  DagTable dags_;
  std::vector<int32_t> num_tasks_;
  std::vector<double> initial_estimates_;
  std::vector<double> total_work_;  // [template]
  std::vector<RungLists> lists_;    // [stage, rung]
  std::vector<Duration> durations_;
  Duration longest_duration_ = 0;
};

}  // namespace dagpool
