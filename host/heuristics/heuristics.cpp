// The table of heuristics.
#include "host/heuristics/heuristics.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <utility>

#include "host/cluster/live_jobs.hpp"
#include "host/heuristics/pair_rules.hpp"
#include "host/heuristics/priority.hpp"
#include "host/heuristics/sharing.hpp"
#include "host/support/errors.hpp"
#include "host/support/text.hpp"

namespace dagpool {
namespace {

using PairRule = Decision (*)(const ObservedJobs&, const Context&);

struct Traits {
  bool declines = false;
  bool needs_facts = false;
  std::optional<Order> order = std::nullopt;  // under Spark's rules, in the rule's place
  PairRule with_classes = nullptr;  // in its place there; else a stage gets its usual pair
};

// rule(jobs, context) gives a Pick.
template <class Rule>
class HeuristicOf final : public Heuristic {
 public:
  HeuristicOf(Traits traits, Rule rule, std::vector<double> parameters)
      : traits_(traits), rule_(rule), parameters_(std::move(parameters)) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int /*worker*/) override {
    thread_local ObservedJobs own;
    ObservedJobs& jobs = own;
    for (size_t index = 0; index < observations.size(); ++index) {
      if (is_order(cluster)) {
        observations[index]->decision = named_order();
        continue;
      }
      jobs.read(*observations[index], cluster.dags);
      const Context at{cluster, draws[index], parameters_.data()};
      observations[index]->decision = cluster.num_classes > 0 && traits_.with_classes != nullptr
                                          ? traits_.with_classes(jobs, at)
                                          : jobs.decision_of(rule_(jobs, at));
    }
  }

  Pick pick(const ClusterView& cluster, LiveJobs& jobs, uint64_t draw) const override {
    if (is_order(cluster)) return named_order();
    return rule_(jobs, {cluster, draw, parameters_.data()});
  }

  [[nodiscard]] std::optional<Order> order() const override { return traits_.order; }

  [[nodiscard]] bool may_decline() const override { return traits_.declines; }
  [[nodiscard]] bool needs_facts() const override { return traits_.needs_facts; }

 private:
  [[nodiscard]] Decision named_order() const {
    return Decision::follow(traits_.order.value_or(Order::kFair));
  }

  Traits traits_;
  Rule rule_;
  std::vector<double> parameters_;
};

template <class Rule>
HeuristicKind::Make made_of(Traits traits, Rule rule) {
  return [=](std::vector<double> parameters) {
    return std::make_unique<HeuristicOf<Rule>>(traits, rule, std::move(parameters));
  };
}

class PairHeuristic final : public Scheduler {
 public:
  PairHeuristic(Traits traits, std::vector<double> parameters)
      : traits_(traits), parameters_(std::move(parameters)) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> /*draws*/, int /*worker*/) override {
    thread_local ObservedJobs jobs;
    for (Observation* observation : observations) {
      jobs.read(*observation, cluster.dags);
      observation->decision = traits_.with_classes(jobs, {cluster, 0, parameters_.data()});
    }
  }
  [[nodiscard]] bool may_decline() const override { return traits_.declines; }

 private:
  Traits traits_;
  std::vector<double> parameters_;
};

HeuristicKind::Make of_pairs(Traits traits) {
  return [=](std::vector<double> parameters) {
    return std::make_unique<PairHeuristic>(traits, std::move(parameters));
  };
}

HeuristicKind only_in_spark(const char* name, Order order) {
  const auto refuse = [name](auto& /*jobs*/, const Context& /*at*/) -> Pick {
    reject(name, " is one of the orders of Spark's rules: set rules to spark");
  };
  return {.name = name,
          .make = made_of({.declines = true, .order = order}, refuse),
          .needs_spark = true};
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

Grid caps_and_powers(const EnvConfig& config) {
  Grid grid;
  for (Parameters each : caps(config)) {
    for (const double q : {0.0, 0.5, 1.0}) {
      each["q"] = q;
      grid.push_back(each);
    }
  }
  return grid;
}

Grid shares(const EnvConfig& /*config*/) {
  Grid grid;
  for (const double share : {0.5, 1.0, 2.0, 5.0, 10.0, 100.0}) grid.push_back({{"share", share}});
  return grid;
}

Grid shares_and_weights(const EnvConfig& config) {
  Grid grid;
  for (Parameters each : shares(config)) {
    for (const double weight : {1.0, 10.0, 100.0, 1e3, 1e4}) {
      each["weight"] = weight;
      grid.push_back(each);
    }
  }
  return grid;
}

}  // namespace

// The parameters' defaults are the best known at the standard setting on the TPC-H traces.
const std::vector<HeuristicKind>& heuristic_kinds() {
  using Parameter = HeuristicKind::Parameter;
  constexpr Traits kDeclines{.declines = true};
  constexpr Traits kReadsTerms{.needs_facts = true};
  const auto c = [](double value) { return Parameter{"c", value, 1e-9, 1e9}; };
  const auto p = [](double value) { return Parameter{"p", value, -10, 10}; };
  const Parameter share{"share", 1, 1e-9, 1e9};
  static const std::vector<HeuristicKind> kinds{
      {"fair", made_of({.declines = true, .order = Order::kFair, .with_classes = fair_by_class},
                       [](auto& jobs, const Context& /*at*/) { return fair(jobs); })},
      {"fifo", made_of({.declines = true, .order = Order::kFifo},
                       [](auto& jobs, const Context& /*at*/) { return fifo(jobs); })},
      {"random", made_of({}, [](auto& jobs, const Context& at) { return random(jobs, at.draw); })},
      {"weighted-fair",
       made_of(kDeclines,
               [](auto& jobs, const Context& at) {
                 return weighted_fair(jobs, at.cluster, at.parameters[0]);
               }),
       {{.name = "alpha", .value = 0.25, .low = -10, .high = 10}},
       alphas},
      {"sjf", made_of({}, [](auto& jobs, const Context& at) { return sjf(jobs, at.cluster); })},
      {"sjf-capped",
       made_of({.with_classes = sjf_capped_by_class},
               [](auto& jobs, const Context& at) { return sjf_capped(jobs, at); }),
       {c(15), p(0.25)},
       caps},
      {"wsjf",
       made_of(kReadsTerms, [](auto& jobs, const Context& at) { return wsjf(jobs, at); }),
       {c(15), p(0.25), {.name = "q", .value = 0, .low = -10, .high = 10}},
       caps_and_powers},
      {"edf",
       made_of(kReadsTerms, [](auto& jobs, const Context& at) { return edf(jobs, at); }),
       {c(15), p(0.25)},
       caps},
      only_in_spark("fair-pools", Order::kFairPools),
      only_in_spark("least-served", Order::kLeastServed),
      only_in_spark("least-left", Order::kLeastLeft),
      {"critical-path",
       made_of({}, [](auto& jobs, const Context& at) { return critical_path(jobs, at); }),
       {c(4), p(0.75)},
       caps},
      {"tetris", of_pairs({.declines = true, .with_classes = tetris}), {share}, shares},
      {"graphene",
       of_pairs({.declines = true, .with_classes = graphene}),
       {share, {.name = "weight", .value = 1, .low = 0, .high = 1e9}},
       shares_and_weights},
      {"spt", of_pairs({.with_classes = spt})},
      {"mwkr", of_pairs({.with_classes = mwkr})},
      {"mopnr", of_pairs({.with_classes = mopnr})},
  };
  return kinds;
}

const HeuristicKind& find_kind(const std::vector<HeuristicKind>& kinds, const std::string& name) {
  std::vector<std::string> names;
  for (const HeuristicKind& kind : kinds) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  reject("no heuristic is called '", name, "': ", suggestion(name, names));
}

std::vector<double> HeuristicKind::values_of(Parameters given) const {
  std::vector<double> values;
  for (const Parameter& parameter : parameters) {
    const auto own = given.extract(parameter.name);
    values.push_back(own ? own.mapped() : parameter.value);
    require_range(values.back(), parameter.low, parameter.high, name, "'s ", parameter.name);
  }
  if (!given.empty()) reject(name, " has no parameter ", given.begin()->first);
  return values;
}

std::unique_ptr<Scheduler> make_heuristic(const std::string& name, Parameters given) {
  const HeuristicKind& kind = find_kind(heuristic_kinds(), name);
  return kind.make(kind.values_of(std::move(given)));
}

}  // namespace dagpool
