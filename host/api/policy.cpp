#include "host/api/policy.hpp"

#include <algorithm>

#include "host/api/files.hpp"
#include "host/heuristics/heuristics.hpp"
#include "host/network/simd_network.hpp"

namespace dagpool {
namespace {

class OwnRule final : public Scheduler {
 public:
  explicit OwnRule(std::function<Action(const ClusterState&)> rule) : rule_(std::move(rule)) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> /*draws*/, int /*worker*/) override {
    for (Observation* observation : observations) {
      const Action action = rule_(state_of(*observation, cluster));
      observation->decision = cluster.actions.from_action(*observation, action.stage_idx,
                                                          action.num_exec, action.class_idx);
    }
  }
  [[nodiscard]] bool may_decline() const override { return true; }
  [[nodiscard]] bool needs_facts() const override { return true; }

 private:
  std::function<Action(const ClusterState&)> rule_;
};

void add_classes(const Observation& observation, int32_t slot, StageState& stage) {
  stage.factors.assign(observation.needs(slot), observation.needs(slot) + observation.num_classes);
  for (const Pair& pair : pairs_of(observation, slot, &Pair::slot)) {
    stage.classes_on_offer.push_back(pair.of_class);
  }
}

template <class Make>
std::shared_ptr<const Policy::Factory> factory_of(Make make) {
  return std::make_shared<Policy::Factory>(Policy::Factory{std::move(make)});
}

}  // namespace

ClusterState state_of(const Observation& observation, const ClusterView& cluster) {
  const bool has_source = observation.source_job < observation.num_jobs;
  ClusterState state{observation.num_executors,
                     observation.committable,
                     has_source ? observation.source_job : kNone,
                     {},
                     observation.cluster_facts().now};
  const PackedStage* stages = observation.stages();
  int32_t num_schedulable = 0;
  for (const PackedJob packed : std::span(observation.jobs(), observation.num_jobs)) {
    const DagShape dag = packed.dag(cluster.dags);
    const JobFacts& facts = observation.facts()[state.jobs.size()];
    JobState& job = state.jobs.emplace_back(
        JobState{dag.dag, packed.supply, {}, facts.arrival, facts.importance, facts.deadline});
    std::vector<int32_t> position(dag.num_stages);
    for (int32_t index = 0; index < dag.num_stages; ++index) {
      const PackedStage stage = stages[index];
      if (stage.finished()) continue;
      position[index] = static_cast<int32_t>(job.stages.size());
      job.stages.push_back({.index = dag.skipped + index,
                            .remaining = stage.remaining(),
                            .estimate = cluster.work.initial_estimates[dag.first_stage + index] *
                                        facts.estimate_factor,
                            .latest = stage.latest,
                            .runnable = stage.runnable(),
                            .stage_idx = stage.schedulable() ? num_schedulable++ : kNone,
                            .children = {}});
      if (observation.has_classes()) {
        add_classes(observation, static_cast<int32_t>(stages + index - observation.stages()),
                    job.stages.back());
      }
    }
    for_each_edge(stages, dag, cluster.dags, [&](int32_t parent, int32_t child) {
      job.stages[position[parent]].children.push_back(position[child]);
    });
    stages += dag.num_stages;
  }
  for (ClassId id = 0; std::cmp_less(id, observation.num_classes); ++id) {
    state.committable_by_class.push_back(observation.class_facts()[id].committable);
  }
  return state;
}

Policy Policy::heuristic(const std::string& name, const Parameters& parameters) {
  make_heuristic(name, parameters);  // which checks both
  return Policy(factory_of([=](ThreadPool& /*pool*/) { return make_heuristic(name, parameters); }));
}

Policy Policy::model(const std::filesystem::path& safetensors_file, bool greedy) {
  return Policy(factory_of([model = read_model(safetensors_file), greedy](ThreadPool& pool) {
    auto network = std::make_unique<SimdNetwork>(model.architecture, pool);
    network->set_weights(model.weights);
    network->set_greedy(greedy);
    return network;
  }));
}

Policy Policy::rule(std::function<Action(const ClusterState&)> decide) {
  if (!decide) reject("a rule needs a function");
  return Policy(factory_of([decide = std::move(decide)](ThreadPool& /*pool*/) {
    return std::make_unique<OwnRule>(decide);
  }));
}

}  // namespace dagpool
