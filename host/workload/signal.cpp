#include "host/workload/signal.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "host/support/errors.hpp"
#include "host/support/random.hpp"

namespace dagpool {

Signal::Signal(const std::vector<Time>& times, const std::vector<double>& values, Time end) {
  if (times.empty() || times.size() != values.size() || times.front() != 0) {
    reject("a signal needs a value for each of its times, which start at 0");
  }
  require_range(end, times.back() + 1, limits::kSignalHours * kHour, "the end of a signal");
  for (size_t at = 0; at < times.size(); ++at) {
    if (at > 0 && times[at] <= times[at - 1]) reject("a signal's times must rise at index ", at);
    require_range(values[at], -limits::kSignalValue, limits::kSignalValue, "a signal's value");
    if (at > 0 && values[at] == values[at - 1]) continue;
    starts_.push_back(static_cast<double>(times[at]));
    values_.push_back(values[at]);
    fingerprint_ = draw(draw(fingerprint_, times[at]), std::bit_cast<uint64_t>(values[at]));
  }
  const Time num_hours = (end + kHour - 1) / kHour;
  starts_.push_back(static_cast<double>(num_hours * kHour));
  fingerprint_ = draw(fingerprint_, num_hours);

  integrals_.push_back(0);
  for (size_t step = 0; step < values_.size(); ++step) {
    const double area = values_[step] * (starts_[step + 1] - starts_[step]);
    integrals_.push_back(integrals_.back() + area);
    scale_ += std::abs(area) / period();
  }
  if (scale_ == 0) scale_ = 1;
  highest_ = std::ranges::max(values_);
  for (Time hour = 0; hour < num_hours; ++hour) {
    const auto from = static_cast<double>(hour * kHour);
    hourly_means_.push_back(static_cast<float>((integral(from + kHour) - integral(from)) / kHour));
  }
}

Signal::Place Signal::locate(double time) const {
  const double periods = std::floor(time / period());
  const auto next = std::upper_bound(starts_.begin() + 1, starts_.end() - 1,  //
                                     time - periods * period());
  return {periods, static_cast<size_t>(next - starts_.begin()) - 1};
}

double Signal::next_change(double time) const {
  if (values_.size() == 1) return INFINITY;
  const Place at = locate(time);
  return at.periods * period() + starts_[at.step + 1];
}

double Signal::integral(double time) const {
  const Place at = locate(time);
  const double into_step = time - at.periods * period() - starts_[at.step];
  return at.periods * integrals_.back() + integrals_[at.step] + values_[at.step] * into_step;
}

double Signal::highest(double from, double to) const {
  if (to - from >= period()) return highest_;
  const Place first = locate(from);
  const Place last = locate(to);
  const size_t end = last.step + (last.periods > first.periods ? values_.size() : 0);
  double most = values_[first.step];
  for (size_t step = first.step + 1; step <= end; ++step) {
    most = std::max(most, values_[step % values_.size()]);
  }
  return most;
}

}  // namespace dagpool
