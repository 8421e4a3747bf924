#include "host/heuristics/heuristics.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <utility>

#include "host/heuristics/observed_jobs.hpp"
#include "host/simulator/live_jobs.hpp"
#include "host/support/errors.hpp"
#include "host/support/random.hpp"
#include "host/workload/text.hpp"

namespace dagpool {
namespace {

// Each rule is written once, for both kinds of Jobs: ObservedJobs and LiveJobs.

// The first schedulable stage that is runnable, or else the first schedulable one.
const PackedStage* best_stage(const JobView& job) {
  const PackedStage* best = job.first_schedulable;
  job.find_schedulable([&](const PackedStage* stage) {
    if (stage->runnable()) best = stage;
    return stage->runnable();
  });
  return best;
}

// Of its schedulable stages, runnable ones first, the one with the most work on a path to the end.
const PackedStage* critical_stage(const JobView& job, const WorkView& work) {
  std::pair<bool, double> best{false, -1};
  const PackedStage* chosen = nullptr;
  job.find_schedulable([&](const PackedStage* stage) {
    const ptrdiff_t shape = job.first_shape + (stage - job.stages);
    const double path = work.work_below[shape] + stage->remaining() * work.initial_estimates[shape];
    if (const std::pair merit(stage->runnable(), path); merit > best) {
      best = merit;
      chosen = stage;
    }
    return false;
  });
  return chosen;
}

int32_t whole_executors(double count) {
  return static_cast<int32_t>(std::min(std::ceil(count), double{INT32_MAX}));
}

// The source's job gets everything; failing that, the first job under its cap is filled up to it.
// The jobs that it passes over have executors, so there are few of them however long the queue.
template <class Jobs, class Cap>
Pick fill_to_cap(Jobs& jobs, const Cap& cap_of) {
  if (const auto source = jobs.source(); source && source->num_schedulable > 0) {
    return {best_stage(*source), jobs.committable()};
  }
  for (int32_t position = 0; position < jobs.size(); ++position) {
    const JobView& job = jobs.at(position);
    if (job.num_schedulable == 0) continue;
    const int32_t room = cap_of(job) - job.supply;
    if (room > 0) return {best_stage(job), std::min(jobs.committable(), room)};
  }
  return {nullptr, jobs.committable()};
}

template <class Jobs>
Pick fair(Jobs& jobs, const ClusterView& cluster) {
  const int32_t num_jobs = std::max(jobs.size(), 1);
  const int32_t cap = (cluster.num_executors + num_jobs - 1) / num_jobs;
  return fill_to_cap(jobs, [=](const JobView& /*job*/) { return cap; });
}

template <class Jobs>
Pick fifo(Jobs& jobs, const ClusterView& cluster) {
  return fill_to_cap(jobs, [&](const JobView& /*job*/) { return cluster.num_executors; });
}

template <class Jobs>
Pick weighted_fair(Jobs& jobs, const ClusterView& cluster, double alpha) {
  cluster.require_work();
  const auto weight_of = [&](TemplateId dag) {
    return std::pow(std::max(cluster.work.total_work[dag], 1.0), alpha);
  };
  const double total = jobs.total_weight(alpha, weight_of);
  return fill_to_cap(jobs, [&](const JobView& job) {
    return whole_executors(cluster.num_executors * (weight_of(job.dag) / total) - 1e-9);
  });
}

// It draws a place among the jobs that have a schedulable stage, and steps over the others.
template <class Jobs>
Pick random(Jobs& jobs, uint64_t bits) {
  thread_local std::vector<int32_t> blocked;
  blocked.clear();
  jobs.for_each_contender([&](const JobView& job) {
    if (job.num_schedulable == 0) blocked.push_back(job.order);
  });
  std::ranges::sort(blocked);
  int32_t position =
      uniform_index(high_half(bits), jobs.size() - static_cast<int32_t>(blocked.size()));
  for (const int32_t order : blocked) position += order <= jobs.at(position).order ? 1 : 0;
  return {best_stage(jobs.at(position)), 1 + uniform_index(low_half(bits), jobs.committable())};
}

// The job with the least work left, of those that room(job) lets take executors. If there is none,
// they go to the job with the most. Ties go to the earlier.
template <class Jobs, class Room>
Pick shortest_first(Jobs& jobs, const ClusterView& cluster, const Room& room) {
  cluster.require_work();
  struct Least {
    std::pair<double, int32_t> rank{INFINITY, INT32_MAX};
    JobView job{};
  };
  Least shortest;
  Least longest;
  jobs.for_each_contender([&](const JobView& job) {
    if (job.num_schedulable == 0) return;
    const double work = jobs.size() == 1 ? 0 : job.work_left(cluster.work);
    if (const std::pair rank(-work, job.order); rank < longest.rank) longest = {rank, job};
    if (const std::pair rank(work, job.order); rank < shortest.rank && room(job) > 0) {
      shortest = {rank, job};
    }
  });
  if (shortest.job.num_schedulable == 0) {
    return {critical_stage(longest.job, cluster.work), jobs.committable()};
  }
  return {critical_stage(shortest.job, cluster.work),
          std::min(room(shortest.job), jobs.committable())};
}

template <class Jobs>
Pick sjf(Jobs& jobs, const ClusterView& cluster) {
  return shortest_first(jobs, cluster, [](const JobView& /*job*/) { return INT32_MAX; });
}

template <class Jobs>
Pick sjf_capped(Jobs& jobs, const ClusterView& cluster, double c, double p) {
  return shortest_first(jobs, cluster, [&](const JobView& job) {
    if (job.is_source) return INT32_MAX;
    const double kiloseconds = cluster.work.total_work[job.dag] / 1e6;
    return whole_executors(c * std::pow(kiloseconds, p)) - job.supply;
  });
}

enum class Declines : uint8_t { kNo, kYes };

// What a rule may use besides the jobs.
struct Context {
  const ClusterView& cluster;
  uint64_t draw;
  const double* parameters;  // in the order of its row in the table
};

// rule(jobs, context) gives a Pick.
template <class Rule>
class HeuristicOf final : public Heuristic {
 public:
  HeuristicOf(Declines declines, Rule rule, std::vector<double> parameters)
      : declines_(declines), rule_(rule), parameters_(std::move(parameters)) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int /*worker*/) override {
    thread_local ObservedJobs own;
    ObservedJobs& jobs = own;
    for (size_t index = 0; index < observations.size(); ++index) {
      jobs.read(*observations[index], cluster.dags);
      observations[index]->action =
          jobs.action_of(rule_(jobs, {cluster, draws[index], parameters_.data()}));
    }
  }

  Pick pick(const ClusterView& cluster, LiveJobs& jobs, uint64_t draw) const override {
    return rule_(jobs, {cluster, draw, parameters_.data()});
  }

  [[nodiscard]] bool may_decline() const override { return declines_ == Declines::kYes; }

 private:
  Declines declines_;
  Rule rule_;
  std::vector<double> parameters_;
};

template <class Rule>
HeuristicKind::Make made_of(Declines declines, Rule rule) {
  return [=](std::vector<double> parameters) {
    return std::make_unique<HeuristicOf<Rule>>(declines, rule, std::move(parameters));
  };
}

using Grid = std::vector<Parameters>;

Grid alphas(const EnvConfig& /*config*/) {
  Grid grid;
  for (int quarters = -8; quarters <= 8; ++quarters) grid.push_back({{"alpha", quarters / 4.0}});
  return grid;
}

// Each share is the part of the cluster that caps a job with the workload's mean work.
Grid caps(const EnvConfig& config) {
  const double kiloseconds = std::max(config.workload->mean_work(), 1.0) / 1e6;
  Grid grid;
  for (const double share : {0.05, 0.08, 0.12, 0.16, 0.2, 0.25, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0}) {
    for (const double p : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      const double c = share * config.num_executors / std::pow(kiloseconds, p);
      grid.push_back({{"c", std::stod(concat(std::setprecision(3), c))}, {"p", p}});
    }
  }
  return grid;
}

}  // namespace

// The parameters' defaults are the best known at the standard setting on the TPC-H traces.
const std::vector<HeuristicKind>& heuristic_kinds() {
  using enum Declines;
  static const std::vector<HeuristicKind> kinds{
      {"fair", made_of(kYes, [](auto& jobs, const Context& at) { return fair(jobs, at.cluster); })},
      {"fifo", made_of(kYes, [](auto& jobs, const Context& at) { return fifo(jobs, at.cluster); })},
      {"random", made_of(kNo, [](auto& jobs, const Context& at) { return random(jobs, at.draw); })},
      {"weighted-fair",
       made_of(kYes,
               [](auto& jobs, const Context& at) {
                 return weighted_fair(jobs, at.cluster, at.parameters[0]);
               }),
       {{.name = "alpha", .value = 0.25, .low = -10, .high = 10}},
       alphas},
      {"sjf", made_of(kNo, [](auto& jobs, const Context& at) { return sjf(jobs, at.cluster); })},
      {"sjf-capped",
       made_of(kNo,
               [](auto& jobs, const Context& at) {
                 return sjf_capped(jobs, at.cluster, at.parameters[0], at.parameters[1]);
               }),
       {{.name = "c", .value = 15, .low = 1e-9, .high = 1e9},
        {.name = "p", .value = 0.25, .low = -10, .high = 10}},
       caps},
  };
  return kinds;
}

const HeuristicKind& heuristic_kind(const std::string& name) {
  std::vector<std::string> names;
  for (const HeuristicKind& kind : heuristic_kinds()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  reject("no heuristic is called '", name, "': ", suggestion(name, names));
}

std::unique_ptr<Scheduler> make_heuristic(const std::string& name, Parameters given) {
  const HeuristicKind& kind = heuristic_kind(name);
  std::vector<double> values;
  for (const HeuristicKind::Parameter& parameter : kind.parameters) {
    const auto own = given.extract(parameter.name);
    values.push_back(own ? own.mapped() : parameter.value);
    require_range(values.back(), parameter.low, parameter.high, name, "'s ", parameter.name);
  }
  if (!given.empty()) reject(name, " has no parameter ", given.begin()->first);
  return kind.make(std::move(values));
}

}  // namespace dagpool
