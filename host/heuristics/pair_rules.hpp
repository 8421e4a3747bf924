// The heuristics that score pairs of a stage and a class: the rivals of Decima's paper for
// executors that differ, and the dispatching rules of the job shop. They read observations only.
#pragma once

#include <tuple>

#include "host/heuristics/observed_jobs.hpp"
#include "host/heuristics/priority.hpp"

namespace dagpool {

// The estimated ms of a task of the pair's stage, whatever the class.
inline double estimate_of(const ObservedJobs& jobs, const Pair& pair, const WorkView& work) {
  const JobView& job = jobs.at(pair.job);
  const ptrdiff_t shape = job.first_shape + (jobs.stage_of(pair) - job.stages);
  return work.initial_estimates[shape] * job.facts->estimate_factor;
}

inline double task_of(const ObservedJobs& jobs, const Pair& pair, const WorkView& work) {
  return estimate_of(jobs, pair, work) * pair.measures.factor;
}

// To each class, a job offers its first runnable stage that fits, or else its first that fits.
// Calls visit(candidate, pair) for those offers, job by job.
template <class Visit>
void for_each_offer(const ObservedJobs& jobs, const Visit& visit) {
  thread_local std::vector<std::pair<int32_t, Pair>> offers;
  offers.clear();
  const auto hand_in = [&] {
    for (const auto& [candidate, pair] : offers) visit(candidate, pair);
    offers.clear();
  };
  jobs.for_each_pair([&](int32_t candidate, const Pair& pair) {
    if (!offers.empty() && offers.back().second.job != pair.job) hand_in();
    const auto earlier = std::ranges::find(offers, pair.of_class,
                                           [](const auto& own) { return own.second.of_class; });
    if (earlier == offers.end()) {
      offers.emplace_back(candidate, pair);
    } else if (jobs.stage_of(pair)->runnable() && !jobs.stage_of(earlier->second)->runnable()) {
      *earlier = {candidate, pair};
    }
  });
  hand_in();
}

// The source's job comes first, and the others are filled to `share` times an even share. Among
// those, the offer with the highest score_of(pair) wins, and then the faster.
template <class ScoreOf>
Decision pack(const ObservedJobs& jobs, double share, const ScoreOf& score_of) {
  int32_t with_demand = 0;
  for (int32_t position = 0; position < jobs.size(); ++position) {
    const std::span stages(jobs.at(position).stages, jobs.at(position).num_stages);
    with_demand += std::ranges::any_of(stages, &PackedStage::remaining) ? 1 : 0;
  }
  const int32_t cap = whole_executors(share * jobs.num_executors() / std::max(with_demand, 1));
  std::tuple<bool, double, float> best(false, -INFINITY, 0);
  Decision decision = Decision::decline();
  for_each_offer(jobs, [&](int32_t candidate, const Pair& pair) {
    const JobView& job = jobs.at(pair.job);
    const int32_t count = job.is_source ? pair.cap() : std::min(pair.cap(), cap - job.supply);
    if (count <= 0) return;
    if (const decltype(best) merit(job.is_source, score_of(pair), -pair.measures.factor);
        merit > best) {
      best = merit;
      decision = {candidate, count};
    }
  });
  return decision;
}

inline Decision fair_by_class(const ObservedJobs& jobs, const Context& /*at*/) {
  return pack(jobs, 1, [](const Pair& pair) { return -pair.of_class; });
}

// The product of the class's and the stage's resources. All have one core, which adds nothing.
inline double alignment(const Pair& pair) {
  return pair.measures.class_memory * pair.measures.memory;
}

inline Decision tetris(const ObservedJobs& jobs, const Context& at) {
  return pack(jobs, at.parameters[0], alignment);
}

inline Decision graphene(const ObservedJobs& jobs, const Context& at) {
  at.cluster.require_work();
  return pack(jobs, at.parameters[0], [&](const Pair& pair) {
    const double task = estimate_of(jobs, pair, at.cluster.work);
    const double work = std::max(jobs.at(pair.job).work_left(at.cluster.work), 1.0);
    return alignment(pair) + at.parameters[1] * (task + task / pair.measures.executors) / work;
  });
}

// A large executor that takes a small task is missed by the stages that fit nothing else. So each
// smaller class that would do, like a full cap or a move, counts as several times the work left.
inline Decision sjf_capped_by_class(const ObservedJobs& jobs, const Context& at) {
  constexpr double kPenalty = 6;  // from 4 to 8 do equally well on TPC-H
  at.cluster.require_work();
  std::tuple<double, int32_t, bool, double, float> best(INFINITY, 0, false, 0, 0);
  Decision decision = Decision::decline();
  int32_t weighed = kNone;  // the job whose room and work these are
  int32_t room = 0;
  double work = 0;
  jobs.for_each_pair([&](int32_t candidate, const Pair& pair) {
    const JobView& job = jobs.at(pair.job);
    if (std::exchange(weighed, pair.job) != pair.job) {
      room = room_under_cap(job, at);
      work = job.work_left(at.cluster.work) * (room > 0 ? 1 : kPenalty) *
             (job.is_source ? 1 : kPenalty);
    }
    const PackedStage* stage = jobs.stage_of(pair);
    const double slowness = (pair.measures.task + 1.0) / (pair.measures.fastest + 1.0);
    const double weight = work * slowness * std::pow(kPenalty, pair.measures.smaller_classes);
    const decltype(best) rank(weight, pair.job, !stage->runnable(),
                              -path_from(stage, job, at.cluster.work), pair.measures.factor);
    if (rank >= best) return;
    best = rank;
    decision = {candidate, room > 0 ? std::min(room, pair.cap()) : pair.cap()};
  });
  return decision;
}

// A dispatching rule takes the pair with the least rank_of(pair). Ties go to the earlier job, and
// then to the shorter task.
template <class RankOf>
Decision dispatch_by(const ObservedJobs& jobs, const Context& at, const RankOf& rank_of) {
  at.cluster.require_work();
  std::tuple<double, int32_t, double> best(INFINITY, 0, 0);
  Decision decision = Decision::decline();
  jobs.for_each_pair([&](int32_t candidate, const Pair& pair) {
    const decltype(best) rank(rank_of(pair), pair.job, task_of(jobs, pair, at.cluster.work));
    if (rank >= best) return;
    best = rank;
    decision = {candidate, pair.cap()};
  });
  return decision;
}

inline Decision spt(const ObservedJobs& jobs, const Context& at) {
  return dispatch_by(jobs, at,
                     [&](const Pair& pair) { return task_of(jobs, pair, at.cluster.work); });
}

inline Decision mwkr(const ObservedJobs& jobs, const Context& at) {
  return dispatch_by(jobs, at, [&](const Pair& pair) {
    const JobView& job = jobs.at(pair.job);
    return -path_from(jobs.stage_of(pair), job, at.cluster.work) * job.facts->estimate_factor;
  });
}

inline Decision mopnr(const ObservedJobs& jobs, const Context& at) {
  return dispatch_by(jobs, at, [&](const Pair& pair) {
    const JobView& job = jobs.at(pair.job);
    return -at.cluster.dags.stages[job.first_shape + (jobs.stage_of(pair) - job.stages)].height;
  });
}

}  // namespace dagpool
