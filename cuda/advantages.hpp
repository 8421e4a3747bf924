// Returns and the time baseline on a GPU. host/learning/advantages.cpp explains the method.
#pragma once

#include "cuda/runtime.hpp"
#include "host/learning/experience.hpp"

namespace dagpool::cuda {

// The low bits of a sequence's number, which tell it from its neighbours. With a wider key, CUB's
// scan spills registers.
using SequenceTag = uint16_t;

class Advantages {
 public:
  // The sweep needs 54 B a step, so it takes as many whole sequences at a time as have about this
  // many steps.
  explicit Advantages(int64_t steps_in_sweep = 1 << 22) : steps_in_sweep_(steps_in_sweep) {}

  // Uploads the steps, and waits for the kernels.
  void estimate(const Experience& experience, const ReturnRule& rule, Stream& stream);

  // On the device, with an entry for each step.
  [[nodiscard]] const Step* steps() const { return steps_.data(); }
  [[nodiscard]] const double* returns() const { return returns_.data(); }
  [[nodiscard]] const float* advantages() const { return advantages_.data(); }

 private:
  void subtract_baselines(const Experience& experience, int first_sequence, int end_sequence,
                          Stream& stream);

  int64_t steps_in_sweep_;
  DeviceArray<Step> steps_;
  DeviceArray<int64_t> first_step_;
  DeviceArray<double> returns_;
  DeviceArray<float> advantages_;

  // For the sweep over each sequence's steps in order of time.
  DeviceArray<uint64_t> keys_;
  DeviceArray<uint64_t> sorted_keys_;
  DeviceArray<uint32_t> order_;
  DeviceArray<uint32_t> sorted_order_;
  DeviceArray<SequenceTag> tags_;
  DeviceArray<double> terms_;
  DeviceArray<double> sums_;
  DeviceArray<std::byte> cub_memory_;
};

}  // namespace dagpool::cuda
