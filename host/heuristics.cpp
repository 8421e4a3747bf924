#include "host/heuristics.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "host/errors.hpp"
#include "host/random.hpp"

namespace dagpool {
namespace {

// Calls visit(job, stage_idx) for each job that has a best stage, until it returns true. The best
// stage is the first schedulable one that is runnable, or else the first schedulable one.
template <class Visit>
void for_each_best_stage(const Observation& observation, DagView dags, const Visit& visit) {
  const PackedStage* stage = observation.stages();
  int32_t stage_idx = 0;
  for (int32_t job = 0; job < observation.num_jobs; ++job) {
    const int32_t first = stage_idx;
    int32_t first_runnable = kNone;
    const PackedStage* end = stage + dags.dags[observation.jobs()[job].dag].num_stages;
    for (; stage < end; ++stage) {
      if (!stage->schedulable()) continue;
      if (first_runnable == kNone && stage->runnable()) first_runnable = stage_idx;
      ++stage_idx;
    }
    if (stage_idx > first && visit(job, first_runnable == kNone ? first : first_runnable)) return;
  }
}

// The source's job gets everything; failing that, the first job under `cap` is filled up to it.
Action fill_to_cap(const Observation& observation, DagView dags, int32_t cap) {
  Action action{kDecline, observation.committable};
  for_each_best_stage(observation, dags, [&](int32_t job, int32_t stage_idx) {
    if (job == observation.source_job) {
      action = {stage_idx, observation.committable};
      return true;
    }
    const int32_t room = cap - observation.jobs()[job].supply;
    if (action.stage_idx == kDecline && room > 0) {
      action = {stage_idx, std::min(observation.committable, room)};
    }
    const bool source_to_come =
        job < observation.source_job && observation.source_job < observation.num_jobs;
    return action.stage_idx != kDecline && !source_to_come;
  });
  return action;
}

Action fair(const Observation& observation, const ClusterView& cluster, uint64_t /*bits*/) {
  const int32_t num_jobs = std::max(observation.num_jobs, 1);
  return fill_to_cap(observation, cluster.dags, (cluster.num_executors + num_jobs - 1) / num_jobs);
}

Action fifo(const Observation& observation, const ClusterView& cluster, uint64_t /*bits*/) {
  return fill_to_cap(observation, cluster.dags, cluster.num_executors);
}

Action random(const Observation& observation, const ClusterView& cluster, uint64_t bits) {
  int32_t num_candidates = 0;
  for_each_best_stage(observation, cluster.dags, [&](int32_t /*job*/, int32_t /*stage_idx*/) {
    ++num_candidates;
    return false;
  });
  Action action{kDecline, 1 + uniform_index(low_half(bits), observation.committable)};
  int32_t to_skip = uniform_index(high_half(bits), num_candidates);
  for_each_best_stage(observation, cluster.dags, [&](int32_t /*job*/, int32_t stage_idx) {
    action.stage_idx = stage_idx;
    return to_skip-- == 0;
  });
  return action;
}

using Rule = Action (*)(const Observation&, const ClusterView&, uint64_t bits);

constexpr std::array<std::pair<std::string_view, Rule>, 3> kRules{
    {{"fair", fair}, {"fifo", fifo}, {"random", random}}};

class Heuristic final : public Scheduler {
 public:
  explicit Heuristic(Rule rule) : rule_(rule) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int /*worker*/) override {
    for (size_t index = 0; index < observations.size(); ++index) {
      observations[index]->action = rule_(*observations[index], cluster, draws[index]);
    }
  }

 private:
  Rule rule_;
};

}  // namespace

std::vector<std::string> heuristic_names() {
  std::vector<std::string> names;
  names.reserve(kRules.size());
  for (const auto& [name, rule] : kRules) names.emplace_back(name);
  return names;
}

std::unique_ptr<Scheduler> make_heuristic(const std::string& name) {
  for (const auto& [known, rule] : kRules) {
    if (known == name) return std::make_unique<Heuristic>(rule);
  }
  reject("no heuristic is called '", name, "'");
}

}  // namespace dagpool
