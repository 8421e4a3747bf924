// What a packed observation holds of a signal. Its times are ms of the simulator's clock.
#pragma once

#include "host/support/types.hpp"

namespace dagpool {

inline constexpr int kForecastHours = 48;

struct alignas(8) SignalFacts {
  struct Range {
    float low;
    float high;
  };

  // Of the value now and of the forecast's first hours.
  [[nodiscard]] DAGPOOL_SHARED Range range(int hours = kForecastHours) const {
    Range found{value, value};
    for (int at = 0; at < hours; ++at) {
      found = {lesser(found.low, forecast[at]), greater(found.high, forecast[at])};
    }
    return found;
  }
  // Of the forecast's first hours.
  [[nodiscard]] DAGPOOL_SHARED float mean(int hours) const {
    float sum = 0;
    for (int at = 0; at < hours; ++at) sum += forecast[at];
    return sum / static_cast<float>(hours);
  }
  // What a busy executor costs at that value, against a job that is there for as long.
  [[nodiscard]] DAGPOOL_SHARED float price(float of_value) const {
    return weight * of_value / scale;
  }

  float value;
  float scale;  // its typical size
  float weight;
  float until_change;
  float wait_left;  // for how long executors may still be kept waiting
  float engaged;    // the executors that work or are promised work, but for the committable ones
  float hour;       // the length of one of the signal's
  float hour_left;  // until the forecast's first hour begins
  float forecast[kForecastHours];  // NOLINT(*-avoid-c-arrays): CUDA kernels cannot use std::array.
  // It is 1 under Spark's rules. A slot that is left over goes to some stage there, so only by
  // waiting in part can a network limit them.
  int32_t waits_in_part;

  // A network writes this with its decision: its stage's probability, against the likeliest one's.
  float preference;
};

}  // namespace dagpool
