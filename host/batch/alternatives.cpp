#include "host/batch/alternatives.hpp"

#include <algorithm>
#include <optional>

#include "host/network/built_in_network.hpp"
#include "host/support/random.hpp"

namespace dagpool {
namespace {

// A scheduler's later choices are what it decides once its earlier ones have been ruled out.
class Runners {
 public:
  Runners(const Observation& seen, const ClusterView& cluster)
      : copies_(std::array{&seen}, 0), seen_(*copies_.all().front()), cluster_(cluster) {
    PackedStage* stage = seen_.stages();
    for (int32_t job = 0; job < seen_.num_jobs; ++job) {
      for (int32_t left = seen_.jobs()[job].dag(cluster.dags).num_stages; left-- > 0; ++stage) {
        if (stage->schedulable()) open_.push_back({stage, job, static_cast<int32_t>(open_.size())});
      }
    }
  }

  // Rules out the latest choice, or all of its job. Returns the next, if that has a stage.
  std::optional<Decision> next(bool of_another_job, Scheduler& scheduler, uint64_t draw,
                               int worker) {
    if (open_.empty() || seen_.decision.kind != Decision::kAssign) return std::nullopt;
    const Candidate chosen = open_[seen_.decision.stage];
    std::erase_if(open_, [&](const Candidate& own) {
      const bool goes = of_another_job ? own.job == chosen.job : own.stage == chosen.stage;
      if (goes) own.stage->bits &= ~PackedStage::kSchedulable;
      return goes;
    });
    if (open_.empty()) return std::nullopt;
    seen_.num_schedulable = static_cast<int32_t>(open_.size());
    scheduler.decide(cluster_, copies_.all(), std::array{draw}, worker);
    if (seen_.decision.kind != Decision::kAssign) return std::nullopt;
    return Decision(open_[seen_.decision.stage].place, seen_.decision.count);
  }

 private:
  struct Candidate {
    PackedStage* stage;
    int32_t job;
    int32_t place;  // among those of the true observation
  };

  WidenedCopies copies_;
  Observation& seen_;
  const ClusterView& cluster_;
  std::vector<Candidate> open_;
};

// More executors than this would change nothing, or be more than a policy may give.
int32_t most_useful(Observation& seen, int32_t candidate, DagView dags) {
  seen.decision = {candidate, 1};
  const int32_t cap = std::max(cap_of_decision(seen, dags), 1);
  if (seen.has_classes()) return cap;
  const auto is_chosen = [&](PackedStage stage) { return stage.schedulable() && candidate-- == 0; };
  const PackedStage* stage = seen.stages();
  while (!is_chosen(*stage)) ++stage;
  return std::clamp(stage->remaining(), 1, cap);
}

}  // namespace

std::vector<Decision> alternatives_to(const Observation& seen, const ClusterView& cluster,
                                      Scheduler& scheduler, size_t most, uint64_t draw,
                                      int worker) {
  const WidenedCopies scratch(std::array{&seen}, 0);
  std::vector<Decision> found;
  const auto add = [&](int32_t candidate, int32_t count) {
    const int32_t useful = most_useful(*scratch.all().front(), candidate, cluster.dags);
    const Decision own(candidate, std::clamp(count, 1, useful));
    if (std::ranges::count(found, own) == 0) found.push_back(own);
  };
  const bool has_stage = seen.decision.kind == Decision::kAssign;
  has_stage ? add(seen.decision.stage, seen.decision.count) : found.push_back(seen.decision);

  if (has_stage && !seen.has_classes()) {
    for (const bool of_another_job : {true, false}) {
      Runners runners(seen, cluster);
      for (int turn = 0; turn < (of_another_job ? 2 : 1); ++turn) {
        const auto next = runners.next(of_another_job, scheduler, draw, worker);
        if (next) add(next->stage, next->count);
      }
    }
  }
  if (const Decision own = found.front(); has_stage) {
    for (const int32_t count : {own.count - 1, own.count * 2 / 3, own.count * 3 / 2 + 1, 1}) {
      add(own.stage, count);
    }
  }
  // Where the scheduler cannot be asked for others, they are drawn.
  if (!has_stage || seen.has_classes()) {
    const int32_t first = uniform_index(low_half(mix(draw)), seen.num_schedulable);
    for (int32_t turn = 0; turn < seen.num_schedulable && found.size() <= most; ++turn) {
      add((first + turn) % seen.num_schedulable, limits::kExecutors);
    }
  }
  found.erase(found.begin());
  found.resize(std::min(found.size(), most));
  return found;
}

}  // namespace dagpool
