// The table of rules, in the order of the setting's choices.
#include "host/rules/decima.hpp"
#include "host/rules/dispatch.hpp"
#include "host/rules/spark.hpp"

namespace dagpool {
namespace {

template <class Set>
std::unique_ptr<RuleSet> make_rules(Cluster& cluster) {
  return std::make_unique<Set>(cluster);
}

// Users know these by their places, so a new one comes last.
constexpr std::array kDeclineOrOrder{
    Decision::decline(),
    Decision::follow(Order::kFifo),
    Decision::follow(Order::kFair),
    Decision::follow(Order::kFairPools),
    Decision::follow(Order::kLeastServed),
    Decision::follow(Order::kLeastLeft),
};

constexpr std::array kRuleSets{
    RuleSetRow{make_rules<DecimaRules>, kOnlyDecline, "cluster", /*has_driver=*/false,
               /*offers_pairs=*/false},
    RuleSetRow{make_rules<SparkRules>, kDeclineOrOrder, "driver", /*has_driver=*/true,
               /*offers_pairs=*/false},
    RuleSetRow{make_rules<DispatchRules>, kOnlyDecline, "machines", /*has_driver=*/false,
               /*offers_pairs=*/true},
};

}  // namespace

const RuleSetRow& row_of(Rules rules) {
  return kRuleSets.at(static_cast<size_t>(rules));
}

}  // namespace dagpool
