// The heuristics that rank the jobs, and serve the first.
#pragma once

#include "host/heuristics/stages.hpp"

namespace dagpool {

// The job with the least rank_of(job), of those that room(job) lets take executors. If there is
// none, they go to the job with the highest. Ties go to the earlier.
template <class Jobs, class RankOf, class Room>
Pick least_first(Jobs& jobs, const ClusterView& cluster, Ranking ranking, const RankOf& rank_of,
                 const Room& room) {
  cluster.require_work();
  struct Least {
    std::pair<double, int32_t> rank{INFINITY, INT32_MAX};
    JobView job{};
  };
  Least first;
  Least last;
  jobs.for_each_contender(ranking, rank_of, [&](const JobView& job) {
    if (job.num_schedulable == 0) return;
    const double own = jobs.size() == 1 ? 0 : rank_of(job);
    if (const std::pair rank(-own, job.order); rank < last.rank) last = {rank, job};
    if (const std::pair rank(own, job.order); rank < first.rank && room(job) > 0) {
      first = {rank, job};
    }
  });
  if (first.job.num_schedulable == 0) {
    return {critical_stage(last.job, cluster.work), jobs.committable()};
  }
  return {critical_stage(first.job, cluster.work), std::min(room(first.job), jobs.committable())};
}

// What a job may still take under its cap, by the rule's first two parameters.
inline int32_t room_under_cap(const JobView& job, const Context& at) {
  if (job.is_source) return INT32_MAX;
  const double kiloseconds = job.total_work(at.cluster.work) / 1e6;
  return whole_executors(at.parameters[0] * std::pow(kiloseconds, at.parameters[1])) - job.supply;
}

template <class Jobs, class RankOf>
Pick capped(Jobs& jobs, const Context& at, Ranking ranking, const RankOf& rank_of) {
  return least_first(jobs, at.cluster, ranking, rank_of,
                     [&](const JobView& job) { return room_under_cap(job, at); });
}

template <class Jobs>
Pick sjf(Jobs& jobs, const ClusterView& cluster) {
  return least_first(
      jobs, cluster, {Ranking::kWorkLeft},
      [&](const JobView& job) { return job.work_left(cluster.work); },
      [](const JobView& /*job*/) { return INT32_MAX; });
}

template <class Jobs>
Pick sjf_capped(Jobs& jobs, const Context& at) {
  return capped(jobs, at, {Ranking::kWorkLeft},
                [&](const JobView& job) { return job.work_left(at.cluster.work); });
}

// Smith's rule. A job's weight is its importance, over its whole work to the power q.
template <class Jobs>
Pick wsjf(Jobs& jobs, const Context& at) {
  const double q = at.parameters[2];
  return capped(jobs, at, {Ranking::kWeightedWork, q}, [&](const JobView& job) {
    const double size = std::pow(std::max(job.total_work(at.cluster.work), 1.0), q);
    return job.work_left(at.cluster.work) * size / std::max(job.facts->importance, 1e-30);
  });
}

template <class Jobs>
Pick edf(Jobs& jobs, const Context& at) {
  return capped(jobs, at, {Ranking::kDeadline},
                [](const JobView& job) { return static_cast<double>(job.facts->deadline); });
}

template <class Jobs>
Pick critical_path(Jobs& jobs, const Context& at) {
  return capped(jobs, at, {Ranking::kPath}, [&](const JobView& job) {
    const PackedStage* stage = critical_stage(job, at.cluster.work);
    return -path_from(stage, job, at.cluster.work) * job.facts->estimate_factor;
  });
}

}  // namespace dagpool
