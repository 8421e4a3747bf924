// Where the time of collecting goes, for benchmarks.
#pragma once

#include <chrono>
#include <utility>

namespace dagpool {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Seconds, summed over the threads that measured them.
struct PhaseTimes {
  double simulation = 0;
  double observation = 0;
  double transfer = 0;
  double policy = 0;
};

// Without times to add to, it does not even read the clock.
class Stopwatch {
 public:
  explicit Stopwatch(PhaseTimes* times = nullptr) : times_(times) {
    if (running()) last_ = Clock::now();
  }

  [[nodiscard]] bool running() const { return times_ != nullptr; }
  // The time since the last lap goes to `phase`.
  void lap(double PhaseTimes::*phase) {
    if (!running()) return;
    const Clock::time_point start = std::exchange(last_, Clock::now());
    times_->*phase += std::chrono::duration<double>(last_ - start).count();
  }

 private:
  PhaseTimes* times_;
  Clock::time_point last_;
};

}  // namespace dagpool
