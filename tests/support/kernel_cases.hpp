// Networks and graphs of awkward shapes, on which the kernels are checked.
#pragma once

#include <cmath>
#include <ostream>

#include "host/network/architecture.hpp"
#include "host/observation/observation_batch.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {

struct Case {
  std::string name;
  Architecture architecture;
  EnvConfig env;
  int64_t max_steps;
};

inline std::ostream& operator<<(std::ostream& out, const Case& given) {
  return out << given.name;
}

using Kind = ActivationKind;

inline std::vector<Case> cases_of_features() {
  const Architecture relative(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{16, 16}, Kind::kTanh},
                              Variant::kRelative);
  return {
      {"usual", Architecture(), {.workload = synthetic(), .num_initial_jobs = 3}, 12},
      {"scaled",
       Architecture(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{16}, Kind::kTanh}, Variant::kDecima,
                    {30, 7000}),
       {.workload = random_workload(5, 10), .num_executors = 9, .num_initial_jobs = 3},
       12},
      {"extended_and_scaled",
       Architecture(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{16}, Kind::kTanh}, Variant::kExtended,
                    {30, 7000}),
       {.workload = random_workload(5, 10), .num_executors = 9, .num_initial_jobs = 3},
       12},
      {"extended",
       Architecture(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{32, 16}, Kind::kTanh}, Variant::kExtended),
       {.workload = random_workload(4, 10),
        .num_executors = 9,
        .job_arrival_rate = 3e-4,
        .num_initial_jobs = 2},
       30},
      {"objectives",
       Architecture(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{16, 16}, Kind::kTanh},
                    Variant::kObjectives),
       {.workload = random_workload(4, 10),
        .num_executors = 30,
        .job_arrival_rate = 3e-4,
        .num_initial_jobs = 3,
        .min_executors = 2,
        .objective = Objective::kTardiness,
        .deadline_factor = 0.5,
        .estimate_noise = 0.5},
       20},
      {"relative_with_history",
       relative,
       {.workload = random_workload(4, 10),
        .num_executors = 30,
        .job_arrival_rate = 3e-4,
        .num_initial_jobs = 3,
        .estimate_noise = 0.5,
        .rules = Rules::kSpark,
        .knowledge = Knowledge::kHistory},
       15},
      {"relative_without",
       relative,
       {.workload = random_workload(5, 10),
        .num_executors = 9,
        .job_arrival_rate = 3e-4,
        .num_initial_jobs = 3,
        .rules = Rules::kSpark,
        .knowledge = Knowledge::kDriver},
       15},
      {"hidden_estimates",
       Architecture(4, {{8}, Kind::kLeakyRelu, 0.2F}, {{8}, Kind::kTanh}, Variant::kExtended),
       {.workload = random_workload(5, 10),
        .num_executors = 9,
        .num_initial_jobs = 3,
        .hide_estimates = true},
       6},
  };
}

// Every other one has a value for each row, and the rest one for each job.
inline OwnFeatures own_features(int32_t count) {
  return {count, [count](ObservationBatch& batch) {
            for (int32_t column = 0; column < count; ++column) {
              std::vector<float> values;
              for (const Frame& frame : batch.frames()) {
                const int32_t size = column % 2 == 0 ? frame.num_rows : frame.observation->num_jobs;
                for (int32_t at = 0; at < size; ++at)
                  values.push_back(std::sin(static_cast<float>(column + 3 * at)));
              }
              batch.set_column(column, values);
            }
          }};
}

inline Architecture flat_network(MlpSpec head, int32_t num_own = 0, FeatureScales scales = {}) {
  return Architecture(1, {}, std::move(head), Variant::kFlat, scales, own_features(num_own));
}

inline std::vector<Case> cases_of_flat_and_own() {
  const EnvConfig busy{.workload = random_workload(4, 10),
                       .num_executors = 9,
                       .job_arrival_rate = 3e-4,
                       .num_initial_jobs = 3,
                       .estimate_noise = 0.5};
  const auto under_spark = [&](Knowledge knowledge) {
    EnvConfig env = busy;
    env.rules = Rules::kSpark;
    env.knowledge = knowledge;
    return env;
  };
  const MlpSpec graph{{8}, Kind::kLeakyRelu, 0.2F};
  const MlpSpec head{{16, 16}, Kind::kTanh};
  return {
      {"flat",
       flat_network({{32, 16}, Kind::kTanh}),
       {.workload = synthetic(), .num_initial_jobs = 3},
       60},
      {"flat_odd_and_scaled", flat_network({{17, 40, 9}, Kind::kLeakyRelu, 0.1F}, 0, {30, 7000}),
       busy, 40},
      {"flat_with_history", flat_network(head), under_spark(Knowledge::kHistory), 20},
      {"flat_without", flat_network(head), under_spark(Knowledge::kDriver), 20},
      {"flat_with_own", flat_network(head, 11), busy, 20},
      {"decima_with_own", Architecture(4, graph, head, Variant::kDecima, {}, own_features(2)), busy,
       12},
      {"extended_with_own", Architecture(4, graph, head, Variant::kExtended, {}, own_features(19)),
       busy, 12},
  };
}

inline std::vector<Case> cases_of_classes() {
  const auto under = [](Rules rules) {
    return with_classes({.job_arrival_rate = 3e-4, .num_initial_jobs = 4}, rules, 3);
  };
  const MlpSpec head{{16, 16}, Kind::kTanh};
  const Architecture graph(4, {{8}, Kind::kLeakyRelu, 0.2F}, head, Variant::kExtended);
  return {
      {"classes", Architecture(1, {}, head, Variant::kClasses), under(Rules::kDecima), 30},
      {"classes_with_own", Architecture(1, {}, head, Variant::kClasses, {}, own_features(3)),
       under(Rules::kSpark), 20},
      {"dispatch", Architecture(1, {}, head, Variant::kDispatch), under(Rules::kDispatch), 30},
      {"flat_on_classes", flat_network(head), under(Rules::kDispatch), 20},
      {"graph_on_classes", graph, under(Rules::kDecima), 12},
  };
}

inline std::vector<Case> cases_of_signals() {
  const EnvConfig busy = with_signal({.workload = random_workload(4, 10),
                                      .num_executors = 9,
                                      .job_arrival_rate = 3e-4,
                                      .num_initial_jobs = 3,
                                      .deadline_factor = 3});
  const auto waiting = [](Variant variant, int32_t num_own = 0) {
    return Architecture(1, {}, {{16, 16}, Kind::kTanh}, variant, {}, own_features(num_own),
                        /*waits=*/true);
  };
  EnvConfig hungry = with_classes(busy, Rules::kDispatch, 3);
  for (ExecutorClass& own : hungry.classes) own.watts = 50 * *own.memory;
  EnvConfig lone = busy;
  lone.num_executors = 1;
  EnvConfig slots = busy;
  slots.rules = Rules::kSpark;
  return {
      {"waiting", waiting(Variant::kFlat), busy, 40},
      {"waiting_with_own", waiting(Variant::kFlat, 3), lone, 20},
      {"waiting_in_part", waiting(Variant::kFlat), slots, 30},
      {"waiting_on_classes", waiting(Variant::kDispatch), hungry, 20},
      {"graph_on_a_signal", Architecture(4, {{8}, Kind::kTanh}, {{8}, Kind::kTanh}), busy, 12},
  };
}

inline std::vector<Case> cases_of_sizes() {
  const Architecture narrow(3, {{5}, Kind::kTanh}, {{7}, Kind::kRelu});
  std::vector<StageSpec> chain{plain_stage({}, 1, 10)};
  for (int stage = 1; stage < 70; ++stage) chain.push_back(plain_stage({stage - 1}, 1, 10));
  // Its stages differ, or the true gradient would be 0 and only rounding errors left to compare.
  std::vector<StageSpec> flat;
  flat.reserve(700);
  for (int stage = 0; stage < 700; ++stage) flat.push_back(plain_stage({}, 1 + 3 * stage, 50));
  return {
      {"odd_widths",
       Architecture(20, {{17, 40, 9}, Kind::kTanh}, {{48, 33, 3, 130}, Kind::kLeakyRelu, 0.1F}),
       {.workload = random_workload(1, 10), .num_executors = 9, .job_arrival_rate = 1e-3},
       12},
      // Counts from one to hundreds, so that they take every number of knots.
      {"many_counts",
       Architecture(4, {{8}, Kind::kLeakyRelu, 0.2F}, {{24, 20, 9}, Kind::kTanh}),
       {.workload = synthetic(), .num_executors = 300, .num_initial_jobs = 2},
       8},
      {"steep_counts",
       Architecture(4, {{8}, Kind::kLeakyRelu, 0.2F}, {{24, 20}, Kind::kTanh}),
       {.workload = synthetic(), .num_executors = 90, .num_initial_jobs = 2},
       12},
      // One row and one executor, where the entropy's scale is 0.
      {"smallest",
       narrow,
       {.workload = random_workload(2, 2), .num_executors = 1, .job_arrival_cap = 12},
       40},
      {"deep", narrow, {.workload = one_job(chain), .num_executors = 3}, 2},
      // More stages, candidates and counts in one observation than a tile's budget.
      {"huge", narrow, {.workload = one_job(flat), .num_executors = 1500}, 2},
      {"flat_huge",
       flat_network({{7}, Kind::kRelu}),
       {.workload = one_job(flat), .num_executors = 1500},
       2},
      {"flat_deep",
       flat_network({{7}, Kind::kTanh}),
       {.workload = one_job(chain), .num_executors = 3, .num_initial_jobs = 20},
       6},
  };
}

inline std::vector<Case> cases() {
  std::vector<Case> all = cases_of_features();
  std::ranges::move(cases_of_flat_and_own(), std::back_inserter(all));
  std::ranges::move(cases_of_classes(), std::back_inserter(all));
  std::ranges::move(cases_of_signals(), std::back_inserter(all));
  std::ranges::move(cases_of_sizes(), std::back_inserter(all));
  return all;
}

}  // namespace dagpool::testing
