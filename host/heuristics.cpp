#include "host/heuristics.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "host/errors.hpp"
#include "host/random.hpp"

namespace dagpool {
namespace {

// Calls visit(job, stage_idx) for each job that has a best stage, until it returns true. The best
// stage is the first schedulable one that is runnable, or else the first schedulable one.
template <class Visit>
void for_each_best_stage(const Observation& observation, DagView dags, const Visit& visit) {
  constexpr uint32_t kBest = PackedStage::kSchedulable | PackedStage::kRunnable;
  const PackedStage* stages = observation.stages();
  int32_t first = 0;  // the job's first stage_idx
  for (int32_t job = 0; first < observation.num_schedulable; ++job) {
    const int32_t num_stages = dags.of(observation.jobs()[job]).num_stages;
    // Backwards and without branches, which would all be guesses.
    int32_t count = 0;
    int32_t from_best = 0;  // the schedulable stages from the first runnable one on
    for (int32_t at = num_stages; at-- > 0;) {
      count += stages[at].schedulable() ? 1 : 0;
      from_best = (stages[at].bits & kBest) == kBest ? count : from_best;
    }
    if (count > 0 && visit(job, from_best == 0 ? first : first + count - from_best)) return;
    first += count;
    stages += num_stages;
  }
}

// The source's job gets everything; failing that, the first job under its cap is filled up to it.
template <class Cap>
Action fill_to_cap(const Observation& observation, DagView dags, const Cap& cap_of) {
  Action action{kDecline, observation.committable};
  for_each_best_stage(observation, dags, [&](int32_t job, int32_t stage_idx) {
    if (job == observation.source_job) {
      action = {stage_idx, observation.committable};
      return true;
    }
    const int32_t room = cap_of(observation.jobs()[job]) - observation.jobs()[job].supply;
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
  const int32_t cap = (cluster.num_executors + num_jobs - 1) / num_jobs;
  return fill_to_cap(observation, cluster.dags, [=](PackedJob /*job*/) { return cap; });
}

Action fifo(const Observation& observation, const ClusterView& cluster, uint64_t /*bits*/) {
  return fill_to_cap(observation, cluster.dags,
                     [&](PackedJob /*job*/) { return cluster.num_executors; });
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

int32_t whole_executors(double count) {
  return static_cast<int32_t>(std::min(std::ceil(count), double{INT32_MAX}));
}

Action weighted_fair(const Observation& observation, const ClusterView& cluster, double alpha) {
  cluster.require_work();
  const auto weight = [&](PackedJob job) {
    return std::pow(std::max(cluster.work.total_work[cluster.dags.of(job).dag], 1.0), alpha);
  };
  double total = 0;
  for (int32_t job = 0; job < observation.num_jobs; ++job) total += weight(observation.jobs()[job]);
  return fill_to_cap(observation, cluster.dags, [&](PackedJob job) {
    return whole_executors(cluster.num_executors * (weight(job) / total) - 1e-9);
  });
}

// A job that has a schedulable stage.
struct Candidate {
  int32_t job = kNone;
  int32_t first_stage_idx = 0;
  const PackedStage* stages = nullptr;
  double work_left = 0;
};

// Of its schedulable stages, runnable ones first, the one with the most work on a path to the end.
int32_t critical_stage(const Candidate& candidate, DagShape dag, const ClusterView& cluster) {
  thread_local std::vector<double> path;
  path.resize(dag.num_stages);
  weigh_paths(candidate.stages, dag, cluster, path.data());

  std::pair<bool, double> best{false, -1};
  int32_t chosen = kNone;
  for (int32_t at = 0, stage_idx = candidate.first_stage_idx; at < dag.num_stages; ++at) {
    if (!candidate.stages[at].schedulable()) continue;
    if (const std::pair merit(candidate.stages[at].runnable(), path[at]); merit > best) {
      best = merit;
      chosen = stage_idx;
    }
    ++stage_idx;
  }
  return chosen;
}

// The job with the least work left, of those that room(job) lets take executors. If there is none,
// they go to the job with the most.
template <class Room>
Action shortest_first(const Observation& observation, const ClusterView& cluster,
                      const Room& room) {
  cluster.require_work();
  Candidate shortest;
  Candidate longest;
  const PackedStage* stage = observation.stages();
  for (int32_t job = 0, stage_idx = 0; job < observation.num_jobs; ++job) {
    const DagShape dag = cluster.dags.of(observation.jobs()[job]);
    Candidate own{job, stage_idx, stage, 0};
    for (const double estimate :
         std::span(cluster.work.initial_estimates + dag.first_stage, dag.num_stages)) {
      own.work_left += stage->remaining() * estimate;
      stage_idx += stage++->schedulable() ? 1 : 0;
    }
    if (stage_idx == own.first_stage_idx) continue;
    if (longest.job == kNone || own.work_left > longest.work_left) longest = own;
    if ((shortest.job == kNone || own.work_left < shortest.work_left) && room(job) > 0)
      shortest = own;
  }

  const bool found = shortest.job != kNone;
  const Candidate& chosen = found ? shortest : longest;
  return {critical_stage(chosen, cluster.dags.of(observation.jobs()[chosen.job]), cluster),
          found ? std::min(room(chosen.job), observation.committable) : observation.committable};
}

Action sjf(const Observation& observation, const ClusterView& cluster, uint64_t /*bits*/) {
  return shortest_first(observation, cluster, [](int32_t /*job*/) { return INT32_MAX; });
}

Action sjf_capped(const Observation& observation, const ClusterView& cluster, double c, double p) {
  return shortest_first(observation, cluster, [&](int32_t job) {
    if (job == observation.source_job) return INT32_MAX;
    const PackedJob own = observation.jobs()[job];
    const double kiloseconds = cluster.work.total_work[cluster.dags.of(own).dag] / 1e6;
    return whole_executors(c * std::pow(kiloseconds, p)) - own.supply;
  });
}

using Rule = std::function<Action(const Observation&, const ClusterView&, uint64_t bits)>;

class Heuristic final : public Scheduler {
 public:
  Heuristic(Rule rule, bool may_decline) : rule_(std::move(rule)), may_decline_(may_decline) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int /*worker*/) override {
    for (size_t index = 0; index < observations.size(); ++index) {
      observations[index]->action = rule_(*observations[index], cluster, draws[index]);
    }
  }

  [[nodiscard]] bool may_decline() const override { return may_decline_; }

 private:
  Rule rule_;
  bool may_decline_;
};

Rule make_rule(const std::string& name, const Parameters& parameters) {
  const auto parameter = [&](const char* key, double low, double high) {
    require_range(parameters.at(key), low, high, name, "'s ", key);
    return parameters.at(key);
  };
  if (name == "weighted-fair") {
    return
        [alpha = parameter("alpha", -10, 10)](const auto& observation, const auto& cluster, auto) {
          return weighted_fair(observation, cluster, alpha);
        };
  }
  if (name == "sjf-capped") {
    return [c = parameter("c", 1e-9, 1e9), p = parameter("p", -10, 10)](const auto& observation,
                                                                        const auto& cluster, auto) {
      return sjf_capped(observation, cluster, c, p);
    };
  }
  const std::map<std::string, Rule> plain{
      {"fair", fair}, {"fifo", fifo}, {"random", random}, {"sjf", sjf}};
  return plain.at(name);
}

}  // namespace

// The defaults are the best known at the standard setting on the TPC-H traces.
std::vector<std::pair<std::string, Parameters>> list_heuristics() {
  return {{"fair", {}},   {"fifo", {}},
          {"random", {}}, {"weighted-fair", {{"alpha", 0.25}}},
          {"sjf", {}},    {"sjf-capped", {{"c", 15}, {"p", 0.25}}}};
}

std::unique_ptr<Scheduler> make_heuristic(const std::string& name, const Parameters& given) {
  for (auto& [known, parameters] : list_heuristics()) {
    if (known != name) continue;
    for (const auto& [key, value] : given) {
      if (!parameters.contains(key)) reject(name, " has no parameter ", key);
      parameters[key] = value;
    }
    const bool may_decline = name == "fair" || name == "fifo" || name == "weighted-fair";
    return std::make_unique<Heuristic>(make_rule(name, parameters), may_decline);
  }
  reject("no heuristic is called '", name, "'");
}

}  // namespace dagpool
