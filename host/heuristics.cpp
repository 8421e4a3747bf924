#include "host/heuristics.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/errors.hpp"
#include "host/observed_jobs.hpp"
#include "host/random.hpp"
#include "host/simulator/live_jobs.hpp"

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

// rule(jobs, cluster, draw) gives a Pick.
template <class Rule>
class HeuristicOf final : public Heuristic {
 public:
  HeuristicOf(Declines declines, Rule rule) : declines_(declines), rule_(rule) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int /*worker*/) override {
    thread_local ObservedJobs own;
    ObservedJobs& jobs = own;
    for (size_t index = 0; index < observations.size(); ++index) {
      jobs.read(*observations[index], cluster.dags);
      observations[index]->action = jobs.action_of(rule_(jobs, cluster, draws[index]));
    }
  }

  Pick pick(const ClusterView& cluster, LiveJobs& jobs, uint64_t draw) const override {
    return rule_(jobs, cluster, draw);
  }

  [[nodiscard]] bool may_decline() const override { return declines_ == Declines::kYes; }

 private:
  Declines declines_;
  Rule rule_;
};

template <class Rule>
std::unique_ptr<Scheduler> heuristic_of(Declines declines, Rule rule) {
  return std::make_unique<HeuristicOf<Rule>>(declines, rule);
}

// `name` is one of list_heuristics(), and all of its parameters are given.
std::unique_ptr<Scheduler> make_known(const std::string& name, const Parameters& parameters) {
  const auto parameter = [&](const char* key, double low, double high) {
    require_range(parameters.at(key), low, high, name, "'s ", key);
    return parameters.at(key);
  };
  if (name == "fair") {
    return heuristic_of(Declines::kYes,
                        [](auto& jobs, auto& cluster, auto) { return fair(jobs, cluster); });
  }
  if (name == "fifo") {
    return heuristic_of(Declines::kYes,
                        [](auto& jobs, auto& cluster, auto) { return fifo(jobs, cluster); });
  }
  if (name == "random") {
    return heuristic_of(Declines::kNo,
                        [](auto& jobs, auto&, auto bits) { return random(jobs, bits); });
  }
  if (name == "weighted-fair") {
    const double alpha = parameter("alpha", -10, 10);
    return heuristic_of(Declines::kYes, [=](auto& jobs, auto& cluster, auto) {
      return weighted_fair(jobs, cluster, alpha);
    });
  }
  if (name == "sjf") {
    return heuristic_of(Declines::kNo,
                        [](auto& jobs, auto& cluster, auto) { return sjf(jobs, cluster); });
  }
  const double c = parameter("c", 1e-9, 1e9);
  const double p = parameter("p", -10, 10);
  return heuristic_of(Declines::kNo, [=](auto& jobs, auto& cluster, auto) {
    return sjf_capped(jobs, cluster, c, p);
  });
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
    return make_known(name, parameters);
  }
  reject("no heuristic is called '", name, "'");
}

}  // namespace dagpool
