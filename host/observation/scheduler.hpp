// Whatever makes decisions: a heuristic or a network.
#pragma once

#include <span>

#include "host/observation/action_space.hpp"
#include "host/support/errors.hpp"
#include "host/workload/dag_table.hpp"

namespace dagpool {

// What a packed observation does not say for itself.
struct ClusterView {
  DagView dags;
  int32_t num_executors;  // the most; an observation has its episode's own
  WorkView work = {};     // not for every observation from outside
  ActionSpace actions = {};
  int32_t num_classes = 0;  // as its observations have it

  void require_work() const {
    if (work.total_work == nullptr) {
      reject("this scheduler weighs the jobs' work: make the environment with job_info=True");
    }
  }
  [[nodiscard]] bool has_signal() const { return actions.has(Decision::kWaiting); }
  void require_signal(std::string_view who) const {
    if (!has_signal()) reject(who, " needs a signal: set env.signal");
  }
};

// The position of the job whose stage the observation's decision picks.
inline int32_t job_of_decision(const Observation& observation, DagView dags) {
  if (observation.has_classes()) return observation.pairs()[observation.decision.stage].job;
  const PackedStage* stage = observation.stages();
  int32_t to_pass = observation.decision.stage;
  for (int32_t job = 0; job < observation.num_jobs; ++job) {
    const PackedStage* end = stage + observation.jobs()[job].dag(dags).num_stages;
    for (; stage < end; ++stage) {
      if (stage->schedulable() && to_pass-- == 0) return job;
    }
  }
  return kNone;
}

// The most executors that a policy could have given with the observation's decision.
inline int32_t cap_of_decision(const Observation& observation, DagView dags) {
  if (observation.decision.kind == Decision::kWaiting) return observation.wait_cap();
  return observation.cap(job_of_decision(observation, dags), observation.decision.stage);
}

// Calls visit(parent, child), in order, for each edge between unfinished stages of one job.
template <class Visit>
DAGPOOL_SHARED void for_each_edge(const PackedStage* stages, DagShape dag, DagView dags,
                                  const Visit& visit) {
  for (int32_t parent = 0; parent < dag.num_stages; ++parent) {
    if (stages[parent].finished()) continue;  // the children of any other are all unfinished
    const StageShape shape = dags.stages[dag.first_stage + parent];
    for (int32_t link = shape.children; link < shape.parents; ++link) {
      visit(parent, parent + dags.links[link]);
    }
  }
}

class Heuristic;
class Simulator;

class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Fills in each observation's decision, and log_prob if there is one. draws[i] is all the
  // randomness that decision i may use. Threads may call this at once, each with its own `worker`.
  virtual void decide(const ClusterView& cluster, std::span<Observation* const> observations,
                      std::span<const uint64_t> draws, int worker) = 0;

  [[nodiscard]] virtual bool may_decline() const { return false; }
  [[nodiscard]] virtual bool may_wait() const { return false; }

  // Whether its observations must have facts.
  [[nodiscard]] virtual bool needs_facts() const { return false; }
  // How many columns it would like room for in them. Given that room, decide() can be taken in two
  // parts: the first for all of a step's observations, and the second on any threads.
  [[nodiscard]] virtual int32_t num_columns() const { return 0; }
  virtual void fill_columns(const ClusterView& /*cluster*/,
                            std::span<Observation* const> /*observations*/) {}
  virtual void decide_filled(const ClusterView& cluster, std::span<Observation* const> observations,
                             std::span<const uint64_t> draws, int worker) {
    decide(cluster, observations, draws, worker);
  }
  // Whether it must be given all the observations of a step at once, on the caller's thread.
  [[nodiscard]] virtual bool decides_in_lockstep() const { return false; }

  // One that plans is asked with plan() instead of decide(), because it forks the environment.
  [[nodiscard]] virtual bool plans() const { return false; }
  virtual void plan(const Simulator& /*simulator*/, int /*env*/, Observation& /*observation*/,
                    uint64_t /*draw*/, int /*worker*/) {}

  // Itself, if it can also decide without observations.
  [[nodiscard]] virtual const Heuristic* as_heuristic() const { return nullptr; }

  // How many observations it likes to be given at once.
  [[nodiscard]] virtual int preferred_batch() const { return 32; }
};

}  // namespace dagpool
