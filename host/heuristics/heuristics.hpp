// The hand-written schedulers. docs/simulator.md states their rules.
//
// To add one, write a template in a header here, as sharing.hpp does for `fifo`: its jobs come from
// an observation or straight from the cluster, as JobViews in order of arrival, and at least one
// has a schedulable stage. It returns a stage with a count from 1 to committable(), or declines.
// Then add a row to heuristic_kinds(), or for a wrapper to wrapper_kinds(), and one to the manual's
// table.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "dagpool/settings.hpp"
#include "host/observation/job_view.hpp"
#include "host/observation/scheduler.hpp"

namespace dagpool {

class LiveJobs;

class Heuristic : public Scheduler {
 public:
  // What decide() would choose in an observation of these jobs.
  virtual Pick pick(const ClusterView& cluster, LiveJobs& jobs, uint64_t draw) const = 0;

  // Under Spark's rules it may only name one of the orders, without a look at the jobs.
  [[nodiscard]] virtual std::optional<Order> order() const = 0;
  [[nodiscard]] bool is_order(const ClusterView& cluster) const {
    return cluster.actions.has(Decision::kOrder) && order();
  }

  // Larger shards spread the cache misses on their own fields over more steps.
  [[nodiscard]] int preferred_batch() const final { return 64; }
  [[nodiscard]] const Heuristic* as_heuristic() const final { return this; }
};

using Parameters = std::map<std::string, double>;

// A row of the table of heuristics. Names on the command line, the checks of parameters and tuning
// all follow from it.
struct HeuristicKind {
  struct Parameter {
    std::string name;
    double value;  // the default
    double low;
    double high;
  };
  using Make = std::function<std::unique_ptr<Scheduler>(std::vector<double> parameters)>;

  // In the order of its parameters. One that is not given has its default.
  [[nodiscard]] std::vector<double> values_of(Parameters given) const;

  std::string name;
  Make make;
  std::vector<Parameter> parameters = {};
  // The values that tuning tries, if it has parameters.
  std::vector<Parameters> (*grid)(const EnvConfig&) = nullptr;
  bool needs_spark = false;
};

const std::vector<HeuristicKind>& heuristic_kinds();
const HeuristicKind& find_kind(const std::vector<HeuristicKind>& kinds, const std::string& name);

std::unique_ptr<Scheduler> make_heuristic(const std::string& name, Parameters given = {});

}  // namespace dagpool
