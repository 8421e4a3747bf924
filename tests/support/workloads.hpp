// Workloads and players for the C++ tests.
#pragma once

#include <array>
#include <memory>
#include <tuple>

#include "host/batch/rollouts.hpp"
#include "host/learning/batch.hpp"
#include "host/support/errors.hpp"
#include "host/workload/synthetic.hpp"

namespace dagpool::testing {

inline std::shared_ptr<const Workload> synthetic() {
  static const auto kWorkload = std::make_shared<const Workload>(synthetic_workload());
  return kWorkload;
}

// Every task takes `duration`.
inline StageSpec plain_stage(std::vector<int32_t> parents, int32_t num_tasks, Duration duration) {
  return {std::move(parents), num_tasks, {{1, {{duration}, {duration}, {duration}}}}};
}

inline std::shared_ptr<const Workload> one_job(const std::vector<StageSpec>& stages) {
  return std::make_shared<const Workload>("test", std::vector{1},
                                          std::vector<TemplateSpec>{{"job", stages}});
}

// DAGs with stages in no topological order, some with no edge at all, and durations that often tie.
// With `num_classes`, most stages fit only some of the classes "0", "1", ...
inline std::shared_ptr<const Workload> random_workload(uint64_t seed, int max_stages,
                                                       int num_classes = 0) {
  RandomStream random(seed);
  const auto list = [&](int shortest) {
    std::vector<Duration> durations(random.between(shortest, 4));
    for (Duration& duration : durations) duration = 500 * random.between(0, 6);
    return durations;
  };
  std::vector<TemplateSpec> templates;
  for (int index = 0; index < 6; ++index) {
    const int num_stages = index == 0 ? 1 : random.between(1, max_stages);
    const Shuffle place(num_stages, random.bits());
    const double density = random.uniform(0, 4) / num_stages;
    TemplateSpec job{concat(index), std::vector<StageSpec>(num_stages)};
    for (int rank = 0; rank < num_stages; ++rank) {
      StageSpec& stage = job.stages[place(rank)];
      for (int earlier = 0; earlier < rank; ++earlier) {
        if (random.chance(density)) stage.parents.push_back(static_cast<int32_t>(place(earlier)));
      }
      stage.num_tasks = random.between(1, random.chance(0.5) ? 3 : 60);
      stage.levels = {{2, {list(0), list(1), list(0)}}, {7, {list(1), list(0), list(0)}}};
      for (int id = 0; id < num_classes; ++id) {
        if (random.chance(0.5))
          stage.need.classes.emplace_back(concat(id), random.between(1, 4) / 2.0);
      }
    }
    templates.push_back(job);
  }
  return std::make_shared<const Workload>("random", std::vector{2, 4, 7}, templates);
}

// `env` with a random workload, on three classes of unlike sizes and speeds.
inline EnvConfig with_classes(EnvConfig env, Rules rules, uint64_t seed, int max_stages = 8) {
  env.workload = random_workload(seed, max_stages, 3);
  env.rules = rules;
  env.num_executors = 0;
  RandomStream random(seed + 1);
  for (int id = 0; id < 3; ++id) {
    env.classes.push_back({concat(id), random.between(1, 4), 1 + id, random.between(1, 3) / 2.0});
    env.num_executors += env.classes.back().count;
  }
  env.drawn_memory = 1;
  return env;
}

// `env` with a signal whose hours last two seconds, and with a weight for each episode.
inline EnvConfig with_signal(EnvConfig env) {
  const std::vector<Time> times{0, Signal::kHour / 2, 3 * Signal::kHour, 4 * Signal::kHour};
  env.signal = std::make_shared<const Signal>(times, std::vector{420.0, 90.0, -35.0, 600.0},
                                              7 * Signal::kHour);
  env.signal_speed = 1800;
  env.min_signal_weight = 0.02;
  env.signal_weight = 2;
  env.forecast_error = 0.1;
  return env;
}

inline constexpr std::array kAllRules{Rules::kDecima, Rules::kSpark, Rules::kDispatch};

// Any legal action, declining and waiting too.
class AnyAction final : public Scheduler {
 public:
  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int /*worker*/) override {
    for (size_t index = 0; index < observations.size(); ++index) {
      Observation& observation = *observations[index];
      RandomStream random(draws[index]);
      if (cluster.has_signal() && random.chance(0.2)) {
        observation.decision = Decision::wait(random.between(1, observation.committable));
        continue;
      }
      const int32_t stage =
          random.chance(0.03) ? kDecline : random.between(0, observation.num_schedulable - 1);
      if (observation.has_classes() && stage != kDecline) {
        observation.decision = {stage, random.between(1, observation.pairs()[stage].cap())};
        continue;
      }
      observation.decision = cluster.actions.from_action(
          observation, stage, random.between(1, observation.committable));
    }
  }
};

// Steps with made-up times and rewards, many of them at one time, and no observations.
inline Experience random_experience(uint64_t seed, int num_sequences, int num_rollouts) {
  RandomStream random(seed);
  Experience experience{num_rollouts, {0}, {}};
  for (int rollout = 0; rollout < num_sequences * num_rollouts; ++rollout) {
    Time time = 0;
    for (int left = random.chance(0.2) ? 1 : random.between(1, 150); left > 0; --left) {
      const Time elapsed = random.chance(0.4) ? 0 : 100 * random.between(1, 50);
      const double reward = -random.uniform(1, 5) * static_cast<double>(elapsed);
      experience.steps.push_back({nullptr, time, elapsed, reward});
      time += elapsed;
    }
    experience.first_step.push_back(std::ssize(experience.steps));
  }
  return experience;
}

}  // namespace dagpool::testing
