#include "host/learning/imitation.hpp"

#include <algorithm>
#include <atomic>

#include "host/support/random.hpp"

namespace dagpool {
namespace {

int64_t label_run(std::span<const Step> steps, const Decision* lessons, const ClusterView& cluster,
                  Scheduler& teacher, uint64_t key, int worker) {
  std::vector<Observation*> observations;
  std::vector<uint64_t> draws;
  std::vector<Decision> played;
  for (const Step& step : steps) {
    observations.push_back(const_cast<Observation*>(step.observation));  // NOLINT(*-const-cast)
    draws.push_back(draw(key, draws.size()));
    played.push_back(step.observation->decision);
  }
  if (lessons == nullptr) teacher.decide(cluster, observations, draws, worker);
  int64_t num_agreed = 0;
  for (size_t at = 0; at < steps.size(); ++at) {
    Decision& decision = observations[at]->decision;
    if (lessons != nullptr) decision = lessons[at];
    const bool agrees = decision.kind == played[at].kind && decision.stage == played[at].stage;
    num_agreed += agrees ? 1 : 0;
    if (decision.kind != Decision::kAssign) continue;
    const int32_t cap = cap_of_decision(*observations[at], cluster.dags);
    decision.count = std::min<int32_t>(decision.count, cap);
  }
  return num_agreed;
}

// Rollouts keep their order, but no longer form sequences.
void drop_declined(Experience& experience, bool pupil_waits) {
  std::vector<int64_t> first_step{0};
  int64_t kept = 0;
  for (int rollout = 0; rollout < experience.total_rollouts(); ++rollout) {
    for (int64_t k = experience.first_step[rollout]; k < experience.first_step[rollout + 1]; ++k) {
      const Step step = experience.steps[k];
      const Decision decision = step.observation->decision;
      if (decision.kind == Decision::kAssign ||
          (pupil_waits && decision.kind == Decision::kWaiting &&
           step.observation->chosen_count() > 0)) {
        experience.steps[kept++] = step;
      }
    }
    if (kept > first_step.back()) first_step.push_back(kept);
  }
  if (kept == 0)
    reject(
        "the teacher declined, waited or named an order at every decision, so there is nothing to "
        "imitate");
  experience.steps.resize(kept);
  experience.first_step = std::move(first_step);
  experience.num_rollouts = 1;
}

}  // namespace

int64_t label_steps(Experience& experience, const ClusterView& cluster, Scheduler& teacher,
                    bool pupil_waits, uint64_t key, ThreadPool& pool) {
  constexpr size_t kRun = 1024;
  const std::span<const Step> steps = experience.steps;
  std::atomic<int64_t> num_agreed = 0;
  const auto label = [&](int index, int worker) {
    const auto rest = steps.subspan(index * kRun);
    const Decision* lessons = teacher.plans() ? &experience.lessons[index * kRun] : nullptr;
    num_agreed += label_run(rest.first(std::min(kRun, rest.size())), lessons, cluster, teacher,
                            draw(key, index), worker);
  };
  const auto num_runs = static_cast<int>((steps.size() + kRun - 1) / kRun);
  if (teacher.decides_in_lockstep()) {
    for (int index = 0; index < num_runs; ++index) label(index, 0);
  } else {
    pool.run(num_runs, label);
  }
  drop_declined(experience, pupil_waits);
  return num_agreed;
}

}  // namespace dagpool
