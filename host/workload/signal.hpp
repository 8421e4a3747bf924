// A signal: a grid's carbon intensity or a price, as a step function that repeats for ever.
#pragma once

#include <cstdint>
#include <vector>

#include "host/support/types.hpp"

namespace dagpool {

// Immutable, so any thread may read it. Its times are ms of its own clock, from its first step.
class Signal {
 public:
  static constexpr Time kHour = 3'600'000;

  // values[i] holds from times[i] on. The last holds until `end`, and on to the next whole hour.
  Signal(const std::vector<Time>& times, const std::vector<double>& values, Time end);

  [[nodiscard]] double period() const { return starts_.back(); }
  // The mean of its absolute value, or 1 if that is 0.
  [[nodiscard]] double scale() const { return scale_; }
  [[nodiscard]] uint64_t fingerprint() const { return fingerprint_; }

  [[nodiscard]] double value_at(double time) const { return values_[locate(time).step]; }
  // Infinite if it is constant.
  [[nodiscard]] double next_change(double time) const;
  // From time 0.
  [[nodiscard]] double integral(double time) const;
  // Both ends count.
  [[nodiscard]] double highest(double from, double to) const;
  [[nodiscard]] const std::vector<float>& hourly_means() const { return hourly_means_; }

 private:
  struct Place {
    double periods;  // that have passed
    size_t step;
  };
  [[nodiscard]] Place locate(double time) const;

  std::vector<double> starts_;     // of each step, and then the period
  std::vector<double> values_;     // neighbours differ
  std::vector<double> integrals_;  // up to each of `starts_`
  std::vector<float> hourly_means_;
  double scale_ = 0;
  double highest_ = 0;
  uint64_t fingerprint_ = 0;
};

}  // namespace dagpool
