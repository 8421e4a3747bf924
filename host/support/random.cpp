#include "host/support/random.hpp"

#include <cmath>
#include <numbers>

namespace dagpool {

// std::log differs in its last bit between C libraries, which would now and then move an arrival by
// a millisecond. This uses only operations that IEEE 754 fixes; the build forbids fusing them.
double exponential(uint64_t bits) {
  const double uniform = static_cast<double>((bits >> 11) + 1) * 0x1p-53;  // (0, 1]
  int exponent = 0;
  double mantissa = std::frexp(uniform, &exponent);
  if (mantissa < std::numbers::sqrt2 / 2) {
    mantissa *= 2;
    --exponent;
  }
  // ln m = 2 (s + s^3/3 + s^5/5 + ...), with |s| < 0.172.
  const double s = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int power = 21; power >= 1; power -= 2) series = series * s * s + 1.0 / power;
  return -(2 * s * series + exponent * std::numbers::ln2);
}

// By the method of Box and Muller.
double normal(uint64_t bits) {
  const double angle = 2 * std::numbers::pi * uniform_float(low_half(mix(bits)));
  return std::sqrt(2 * exponential(bits)) * std::cos(angle);
}

}  // namespace dagpool
