// The steps of one iteration, and the rule that turns their rewards into returns.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory_resource>
#include <vector>

#include "host/learning/critic_features.hpp"
#include "host/observation/packed.hpp"

namespace dagpool {

struct Step {
  const Observation* observation;  // with its decision; in the store of whoever collected it
  Time time;                       // since the rollout began
  Time elapsed;
  double reward;
};

// What a step takes besides its observation: 24 B in its rollout, its Step, return and advantage,
// and the room that those arrays keep because episodes differ in length.
inline constexpr size_t kBytesPerStep = 88;

// For an array with an entry for each step, whose contents may be lost. Growing it the usual way
// would hold the old array and one of twice its size.
template <class Vector>
void resize_tightly(Vector& values, size_t size) {
  if (size > values.capacity()) {
    values = Vector(values.get_allocator());
    values.reserve(size + size / 32);
  }
  values.resize(size);
}

struct Experience {
  int32_t num_rollouts = 1;         // in each sequence
  std::vector<int64_t> first_step;  // of each rollout, sequence by sequence; then the total
  std::pmr::vector<Step> steps;     // best kept in a learner's step_memory()
  std::vector<CriticFeatures> features = {};  // [step], before its decision, for a LinearCritic
  std::vector<Decision> lessons = {};         // [step], from a teacher that plans
  std::vector<float> value_targets = {};      // [step], from a NetworkCritic

  [[nodiscard]] int total_rollouts() const { return static_cast<int>(first_step.size()) - 1; }
  [[nodiscard]] int num_sequences() const { return total_rollouts() / num_rollouts; }
  // The sequence's part of first_step, with one entry more than it has rollouts.
  [[nodiscard]] const int64_t* first_steps_of(int sequence) const {
    return &first_step[int64_t{sequence} * num_rollouts];
  }
  // Work on a whole sequence is cut into so many stretches of time, so that even a lone sequence
  // keeps many threads busy. It does not depend on the threads, and so neither does the rounding.
  [[nodiscard]] int stretches_in_sequence() const { return greater(32 / num_sequences(), 1); }
  // The rollout's first step at `time` or later, or else its end. `first` is as above.
  [[nodiscard]] int64_t step_at(const int64_t* first, int rollout, Time time) const {
    return std::ranges::lower_bound(steps.begin() + first[rollout],
                                    steps.begin() + first[rollout + 1], time, {}, &Step::time) -
           steps.begin();
  }
};

// R(k) = gain(k) + discount(k) * R(k + 1). Discounted returns have avg_num_jobs = 0, and
// differential ones beta = 0.
struct ReturnRule {
  double beta = 0;
  double avg_num_jobs = 0;
  // Otherwise the returns are the advantages. Only a NetworkCritic asks for that, and so no GPU.
  bool has_baseline = true;

  [[nodiscard]] DAGPOOL_SHARED double gain(const Step& step) const {
    return step.reward + avg_num_jobs * static_cast<double>(step.elapsed);
  }
  [[nodiscard]] DAGPOOL_SHARED double discount(const Step& step) const {
    return step.elapsed == 0 ? 1 : exp(-beta * static_cast<double>(step.elapsed) / 1000);
  }
};

// A rollout's return is a function of time: linear between its steps, constant after the last. This
// is how much its slope changes at `step`, for a rollout of the steps [begin, end). Of several
// steps at one time, such as a stall and the reset after it, the first is the function's point.
DAGPOOL_SHARED double slope_change(const Step* steps, const double* returns, int64_t begin,
                                   int64_t end, int64_t step) {
  const Time time = steps[step].time;
  if (step > begin && steps[step - 1].time == time) return 0;
  double change = 0;

  int64_t next = step + 1;
  while (next < end && steps[next].time == time) ++next;
  if (next < end) {
    change += (returns[next] - returns[step]) / static_cast<double>(steps[next].time - time);
  }
  if (step > begin) {
    int64_t last = step - 1;
    while (last > begin && steps[last - 1].time == steps[last].time) --last;
    change -= (returns[step] - returns[last]) / static_cast<double>(time - steps[last].time);
  }
  return change;
}

// `sum` adds up the functions of the sequence's rollouts at the step's time. Where they all agree,
// as a lone rollout does with itself, what is left is the sweep's rounding error, which
// normalisation would blow up into a gradient; it counts as 0.
DAGPOOL_SHARED float advantage(double step_return, double sum, int num_rollouts) {
  const double difference = step_return - sum / num_rollouts;
  const bool is_noise = num_rollouts == 1 || fabs(difference) < 1e-10 * fabs(step_return);
  return is_noise ? 0 : static_cast<float>(difference);
}

}  // namespace dagpool
