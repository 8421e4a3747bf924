// A workload: job templates, a ladder of parallelism levels, and measured task durations.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/workload/application.hpp"
#include "host/workload/dag_table.hpp"
#include "host/workload/needs.hpp"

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
  std::optional<double> estimate = std::nullopt;  // else the mean of all its durations
  // For Spark's rules: see StageTiming.
  Duration delay = 0;
  int32_t spark_job = 0;
  std::vector<Duration> recorded = {};
  int32_t num_waits = 0;  // of its parents, the last so many pass it no data
  int32_t width = 1;
  bool is_barrier = false;
  bool is_broadcast = false;
  std::vector<Awaited> awaited = {};
  // The estimate as stored fingerprints may have it; see Workload::had_fingerprint.
  std::optional<double> compensated_estimate = std::nullopt;
  NeedSpec need = {};
  Usage usage = {};
  int32_t spark_id = kNone;
};

Parents parents_of(const std::vector<StageSpec>& stages);

inline constexpr double kMostImportance = 1e9;

// What a job's owner asks for. An arrival's terms come before its template's.
struct Terms {
  std::optional<double> importance = std::nullopt;  // else 1
  std::optional<Time> deadline = std::nullopt;      // ms after its arrival

  [[nodiscard]] bool any() const { return importance || deadline; }
};

struct TemplateSpec {
  std::string name;
  std::vector<StageSpec> stages;
  double weight = 1;  // how often it is drawn, against the others
  Terms terms = {};
  Duration tail = 0;  // under Spark's rules, from the end of its last stage to its own
};

struct Arrival {
  Time time;
  TemplateId dag;
  Terms terms = {};
  // In a replay under Spark's rules, it comes `gap` after that earlier arrival's job has ended.
  int32_t follows = kNone;
  Time gap = 0;
};

// Which of a stage's levels a task takes its duration from. docs/simulator.md has Decima's rule.
enum class LevelRule : uint8_t {
  kDecima,
  kNextUp,  // the lowest that is at least the job's executors, or else the highest
};

// The levels at which Decima's traces were measured.
inline constexpr std::array kDecimaLadder{5, 10, 20, 40, 50, 60, 80, 100};

// All of a workload's durations. If they fit in 16 bits they are kept so, which halves the cache
// misses of drawing them.
struct DurationView {
  [[nodiscard]] DAGPOOL_SHARED Duration operator[](size_t index) const {
    return narrow != nullptr ? narrow[index] : wide[index];
  }
  [[nodiscard]] const void* address(size_t index) const {
    return narrow != nullptr ? static_cast<const void*>(narrow + index) : wide + index;
  }

  const uint16_t* narrow;  // or null
  const Duration* wide;
};

// The lists that a stage uses at one rung of the ladder, with every fallback already applied, so
// that none is empty.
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
           const std::vector<TemplateSpec>& templates, std::vector<Arrival> recorded = {},
           LevelRule level_rule = LevelRule::kDecima);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<std::string>& template_names() const { return template_names_; }
  [[nodiscard]] int num_templates() const { return static_cast<int>(template_names_.size()); }
  [[nodiscard]] const std::vector<int32_t>& ladder() const { return ladder_; }
  [[nodiscard]] LevelRule level_rule() const { return level_rule_; }
  [[nodiscard]] const DagTable& dags() const { return dags_; }
  [[nodiscard]] const Needs& needs() const { return needs_; }

  // [template]: the chance of being drawn.
  [[nodiscard]] const std::vector<double>& shares() const { return shares_; }
  // A copy whose templates are drawn by these weights. Its estimates stay the same.
  [[nodiscard]] Workload reweighed(const std::vector<double>& weights) const;
  [[nodiscard]] TemplateId draw_template(uint32_t bits) const;
  // Of a drawn job, in ms.
  [[nodiscard]] double mean_work() const { return mean_work_; }
  // Empty if the workload came with none.
  [[nodiscard]] const std::vector<Arrival>& recorded_arrivals() const { return recorded_; }
  // Throws unless they could be an episode's.
  void check_arrivals(const std::vector<Arrival>& arrivals) const;

  [[nodiscard]] const Terms& terms(TemplateId dag) const { return terms_[dag]; }
  [[nodiscard]] bool has_deadlines() const { return has_deadlines_; }
  // The ms from a job's start to its end, with an executor for every task.
  [[nodiscard]] double longest_path(TemplateId dag) const { return longest_paths_[dag]; }

  [[nodiscard]] const Application& application() const { return application_; }
  [[nodiscard]] const StageTiming* timings() const { return timings_.data(); }
  [[nodiscard]] Usage usage(int32_t stage) const {
    return stage < std::ssize(usages_) ? usages_[stage] : Usage();
  }
  [[nodiscard]] bool has_warmups() const { return has_warmups_; }
  [[nodiscard]] Duration tail(TemplateId dag) const { return tails_[dag]; }
  // An index into the application's pools, if it has any.
  [[nodiscard]] int32_t pool(TemplateId dag) const { return pools_[dag]; }
  [[nodiscard]] const std::vector<Awaited>& awaited(int32_t stage) const {
    return awaited_.at(stage);
  }
  // The most slots that a stage takes at once.
  [[nodiscard]] int32_t largest_gang() const { return largest_gang_; }
  // The edges that pass no data, as sorted pairs of parent and child.
  [[nodiscard]] const std::vector<std::pair<int32_t, int32_t>>& waits() const { return waits_; }
  // What a scheduler without history is shown jobs as: the end of one template, whose stages have
  // no edges and the mean task's duration.
  [[nodiscard]] const std::shared_ptr<const Workload>& unknown() const { return unknown_; }

  [[nodiscard]] int32_t num_tasks(int32_t stage) const { return num_tasks_[stage]; }
  [[nodiscard]] double initial_estimate(int32_t stage) const { return estimates_.tasks[stage]; }
  // [stage, rung of the ladder]
  [[nodiscard]] const RungLists* lists() const { return lists_.data(); }
  [[nodiscard]] Duration longest_duration() const { return longest_duration_; }
  [[nodiscard]] DurationView durations() const {
    return {narrow_durations_.empty() ? nullptr : narrow_durations_.data(), durations_.data()};
  }
  // If `hidden`, it goes by the mean task of the whole workload instead of each stage's own.
  [[nodiscard]] WorkView work(bool hidden = false) const {
    const Estimates& own = hidden ? blind_estimates_ : estimates_;
    return {own.tasks.data(), own.jobs.data(), dags_.leaves_first().data(), own.below.data(),
            own.after.data()};
  }
  // A hash by which a saved environment knows its workload again.
  [[nodiscard]] uint64_t fingerprint() const { return fingerprint_with({}); }
  // Files that were saved under Python 3.12 or later may hold another, because its sum() rounded
  // the mean of a stage's levels otherwise.
  [[nodiscard]] bool had_fingerprint(uint64_t stored) const {
    return stored == fingerprint() || stored == fingerprint_with(compensated_estimates_);
  }

 private:
  friend class WorkloadBuilder;
  Workload() = default;

  void weigh(const std::vector<double>& weights);
  [[nodiscard]] uint64_t fingerprint_with(const std::map<size_t, double>& other_estimates) const;

  // The arrays of a WorkView.
  struct Estimates {
    std::vector<double> tasks;  // [stage]
    std::vector<double> below;  // [stage]
    std::vector<double> after;  // [stage]
    std::vector<double> jobs;   // [template]
  };

  std::string name_;
  std::vector<int32_t> ladder_;
  std::vector<std::string> template_names_;
  DagTable dags_;
  Needs needs_;
  std::vector<int32_t> num_tasks_;
  Estimates estimates_;
  Estimates blind_estimates_;
  std::map<size_t, double> compensated_estimates_;  // by stage, where they differ
  std::vector<double> longest_paths_;               // [template]
  std::vector<Terms> terms_;                        // [template]
  bool has_deadlines_ = false;
  Application application_;
  std::vector<StageTiming> timings_;  // [stage]
  std::vector<Usage> usages_;         // [stage], up to the last that has one
  bool has_warmups_ = false;
  std::vector<Duration> tails_;  // [template]
  std::vector<int32_t> pools_;   // [template]
  std::vector<std::pair<int32_t, int32_t>> waits_;
  std::map<int32_t, std::vector<Awaited>> awaited_;  // by stage
  int32_t largest_gang_ = 1;
  std::shared_ptr<const Workload> unknown_;
  std::vector<RungLists> lists_;     // [stage, rung]
  std::vector<Duration> durations_;  // one of these two is empty
  std::vector<uint16_t> narrow_durations_;
  Duration longest_duration_ = 0;
  std::vector<double> shares_;
  std::vector<uint64_t>
      draw_bounds_;  // running sums of the shares, times 2^32; empty if all are equal
  double mean_work_ = 0;
  std::vector<Arrival> recorded_;
  LevelRule level_rule_ = LevelRule::kDecima;
};

// Makes a workload of one template at a time, so that a reader need not hold them all as specs.
class WorkloadBuilder {
 public:
  // Without a ladder, the workload gets a rung for each level of the stages that have several.
  WorkloadBuilder(std::string name, LevelRule level_rule,
                  std::optional<std::vector<int32_t>> ladder = std::nullopt);

  // After an error, the builder is of no further use.
  void add(const TemplateSpec& job);
  // `pools` has each template's, or is empty.
  void set_application(Application application, std::vector<int32_t> pools);
  [[nodiscard]] Workload finish(std::vector<Arrival> recorded) &&;

  Needs& needs() { return workload_.needs_; }
  [[nodiscard]] size_t num_levels() const { return workload_.ladder_.size(); }
  [[nodiscard]] size_t num_stages() const { return workload_.num_tasks_.size(); }

 private:
  struct Level {
    int32_t executors;
    RungLists lists;
  };

  void add_stage(const StageSpec& stage, const std::string& job, size_t index);
  void add_level(int32_t executors, const Measurement& measured);
  void add_timings(const TemplateSpec& job);
  DurationList append(const std::vector<Duration>& list);
  void derive();
  void add_unknown();
  void fill_rungs();
  void estimate_blindly();
  void measure_paths();

  Workload workload_;
  bool ladder_grows_;
  std::vector<double> weights_;  // [template]
  // For each stage its highest level, and then in ascending order the others that some rung uses.
  std::vector<Level> levels_;
  std::vector<int32_t> num_levels_;  // [stage]
};

}  // namespace dagpool
