// The jobs of a packed observation, for a heuristic. LiveJobs describes the interface.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "host/observation/action_space.hpp"
#include "host/observation/job_view.hpp"

namespace dagpool {

class ObservedJobs {
 public:
  void read(const Observation& observation, DagView dags) {
    observation_ = &observation;
    const PackedStage* stages = stages_ =
        observation.has_classes() ? without_waits() : observation.stages();
    if (std::ssize(before_) <= observation.num_stages) {
      before_.resize(size_t{2} * observation.num_stages + 1);
      schedulable_.resize(before_.size());
    }
    // Without branches, which would all be guesses.
    int32_t count = 0;
    for (int32_t at = 0; at < observation.num_stages; ++at) {
      before_[at] = count;
      schedulable_[count] = at;
      count += stages[at].schedulable() ? 1 : 0;
    }
    before_[observation.num_stages] = count;
    schedulable_[count] = 0;

    jobs_.clear();
    for (int32_t position = 0, first = 0; position < observation.num_jobs; ++position) {
      const PackedJob job = observation.jobs()[position];
      const DagShape dag = job.dag(dags);
      jobs_.push_back(
          {.order = position,
           .supply = job.supply,
           .dag = dag.dag,
           .is_source = position == observation.source_job,
           .stages = stages + first,
           .num_stages = dag.num_stages,
           .first_shape = dag.first_stage,
           .num_schedulable = before_[first + dag.num_stages] - before_[first],
           .first_schedulable = stages + schedulable_[before_[first]],
           .facts = observation.has_facts() ? observation.facts() + position : &kPlain});
      first += dag.num_stages;
    }
  }

  // With classes, a stage gets its usual pair, and no more executors than that has.
  [[nodiscard]] Decision decision_of(Pick pick) const {
    if (pick.stage == nullptr) return pick.decision;
    const auto slot = static_cast<int32_t>(pick.stage - stages_);
    if (!observation_->has_classes()) return {before_[slot], pick.decision.count};
    const Pair& own = *std::ranges::lower_bound(pairs(), slot, {}, &Pair::slot);
    const int32_t pair = usual_pair(*observation_, own.stage_idx);
    return {pair, std::min<int32_t>(pick.decision.count, pairs()[pair].cap())};
  }

  // Calls visit(candidate, pair) for those that need not wait. Without classes, each schedulable
  // stage stands as a pair with all executors.
  template <class Visit>
  void for_each_pair(const Visit& visit) const {
    for (int32_t at = 0; at < std::ssize(pairs()); ++at) {
      if (pairs()[at].measures.wait == 0) visit(at, pairs()[at]);
    }
    if (observation_->has_classes()) return;
    const PairMeasures all{.cap = static_cast<float>(committable()),
                           .factor = 1,
                           .executors = static_cast<float>(num_executors())};
    for (const JobView& job : jobs_) {
      job.find_schedulable([&](const PackedStage* stage) {
        const auto slot = static_cast<int32_t>(stage - stages_);
        visit(before_[slot], Pair{job.order, slot, before_[slot], 0, all});
        return false;
      });
    }
  }
  [[nodiscard]] const PackedStage* stage_of(const Pair& pair) const { return stages_ + pair.slot; }

  [[nodiscard]] int32_t committable() const { return observation_->committable; }
  [[nodiscard]] int32_t num_executors() const { return observation_->num_executors; }
  [[nodiscard]] int32_t size() const { return observation_->num_jobs; }
  [[nodiscard]] const JobView& at(int32_t position) const { return jobs_[position]; }
  [[nodiscard]] const JobView* source() const {
    return observation_->source_job < size() ? &at(observation_->source_job) : nullptr;
  }
  template <class RankOf, class Visit>
  void for_each_contender(Ranking /*ranking*/, const RankOf& /*rank_of*/,
                          const Visit& visit) const {
    for (const JobView& job : jobs_) visit(job);
  }
  template <class WeightOf>
  [[nodiscard]] double total_weight(double /*exponent*/, const WeightOf& weight_of) const {
    double total = 0;
    for (const JobView& job : jobs_) total += weight_of(job);
    return total;
  }

 private:
  static constexpr JobFacts kPlain{};

  [[nodiscard]] std::span<const Pair> pairs() const {
    if (!observation_->has_classes()) return {};
    return {observation_->pairs(), static_cast<size_t>(observation_->num_schedulable)};
  }
  // No rule reserves an executor, so to them a stage that would have to is not schedulable.
  const PackedStage* without_waits() {
    copies_.assign(observation_->stages(), observation_->stages() + observation_->num_stages);
    for (const Pair& pair : pairs()) {
      const bool reserves = pair.measures.wait > 0 && !copies_[pair.slot].runnable();
      if (reserves) copies_[pair.slot].bits &= ~PackedStage::kSchedulable;
    }
    return copies_.data();
  }

  const Observation* observation_ = nullptr;
  const PackedStage* stages_ = nullptr;  // its own, or `copies_`
  std::vector<PackedStage> copies_;
  std::vector<int32_t> before_;       // [stages + 1]: how many before it are schedulable
  std::vector<int32_t> schedulable_;  // their places among the stages
  std::vector<JobView> jobs_;
};

}  // namespace dagpool
