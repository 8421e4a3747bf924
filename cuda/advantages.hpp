// Returns and the time baseline on a GPU. host/learning/advantages.cpp explains the method.
#pragma once

#include "cuda/runtime.hpp"
#include "host/learning/experience.hpp"

namespace dagpool::cuda {

class Advantages {
 public:
  // Baselines are found in sweeps, each of as many whole sequences as have about this many steps.
  explicit Advantages(int64_t steps_in_sweep = 1 << 22);

  // For another experience. The two share their working memory, so they must take turns.
  [[nodiscard]] Advantages sibling() const;
  // A sweep takes 54 B a step, and its arrays have room to spare.
  [[nodiscard]] size_t working_bytes() const { return 60 * steps_in_sweep_; }

  // Uploads the steps, and waits for the kernels.
  void estimate(const Experience& experience, const ReturnRule& rule, Stream& stream);

  // On the device, with an entry for each step.
  [[nodiscard]] const Step* steps() const { return steps_.data(); }
  [[nodiscard]] const double* returns() const { return returns_.data(); }
  [[nodiscard]] const float* advantages() const { return advantages_.data(); }

 private:
  struct Sweep;

  void subtract_baselines(const Experience& experience, int first_sequence, int end_sequence,
                          Stream& stream);

  int64_t steps_in_sweep_;
  DeviceArray<Step> steps_;
  DeviceArray<int64_t> first_step_;
  DeviceArray<double> returns_;
  DeviceArray<float> advantages_;
  std::shared_ptr<Sweep> sweep_;
};

}  // namespace dagpool::cuda
