#include "host/learning/imitation.hpp"

#include <algorithm>

#include "host/support/random.hpp"

namespace dagpool {
namespace {

void label_run(std::span<const Step> steps, const ClusterView& cluster, Scheduler& teacher,
               uint64_t key, int worker) {
  std::vector<Observation*> observations;
  std::vector<uint64_t> draws;
  for (const Step& step : steps) {
    observations.push_back(const_cast<Observation*>(step.observation));  // NOLINT(*-const-cast)
    draws.push_back(draw(key, draws.size()));
  }
  teacher.decide(cluster, observations, draws, worker);
  for (Observation* observation : observations) {
    Decision& decision = observation->decision;
    if (decision.kind != Decision::kAssign) continue;
    const int32_t cap = cap_of_decision(*observation, cluster.dags);
    decision.count = std::min<int32_t>(decision.count, cap);
  }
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

void label_steps(Experience& experience, const ClusterView& cluster, Scheduler& teacher,
                 bool pupil_waits, uint64_t key, ThreadPool& pool) {
  constexpr size_t kRun = 1024;
  const std::span<const Step> steps = experience.steps;
  const auto label = [&](int index, int worker) {
    const auto rest = steps.subspan(index * kRun);
    label_run(rest.first(std::min(kRun, rest.size())), cluster, teacher, draw(key, index), worker);
  };
  const auto num_runs = static_cast<int>((steps.size() + kRun - 1) / kRun);
  if (teacher.decides_in_lockstep()) {
    for (int index = 0; index < num_runs; ++index) label(index, 0);
  } else {
    pool.run(num_runs, label);
  }
  drop_declined(experience, pupil_waits);
}

}  // namespace dagpool
