#include "host/network/interpolation.hpp"

#include <gtest/gtest.h>

#include <numbers>
#include <set>

#include "host/support/random.hpp"

namespace dagpool::testing {
namespace {

// Lagrange's polynomial through Chebyshev's points, in doubles.
template <class Function>
double interpolated(const Function& function, int num_knots, double place) {
  const auto knot = [&](int at) { return std::cos(std::numbers::pi * (at + 0.5) / num_knots); };
  double sum = 0;
  for (int own = 0; own < num_knots; ++own) {
    double term = function(knot(own));
    for (int other = 0; other < num_knots; ++other) {
      if (other != own) term *= (place - knot(other)) / (knot(own) - knot(other));
    }
    sum += term;
  }
  return sum;
}

TEST(Interpolation, TakesKnotsEnoughForItsBoundAndFewMore) {
  constexpr int32_t kCounts = 1000;
  RandomStream random(0);
  std::set<int32_t> seen;
  for (int trial = 0; trial < 300; ++trial) {
    const double span = std::exp(random.uniform(-4, 2));
    const int32_t num_knots = knots_for(kCounts, static_cast<float>(span));
    seen.insert(num_knots);
    if (num_knots == kCounts) continue;
    const auto worst_error = [&](int knots) {
      double worst = 0;
      for (int shift = 0; shift < 12; ++shift) {
        const auto hidden = [&](double place) {
          return std::tanh(shift * 0.06 + span / 2 * place);
        };
        for (int step = -10; step <= 10; ++step) {
          const double place = step / 10.0;
          worst = std::max(worst, std::abs(interpolated(hidden, knots, place) - hidden(place)));
        }
      }
      return worst;
    };
    EXPECT_LE(worst_error(num_knots), kInterpolationError) << span;
    EXPECT_GT(worst_error(num_knots - 3), kInterpolationError) << span;
  }
  EXPECT_EQ(seen.size(), kMaxKnots - kMinKnots + 2);
}

TEST(Interpolation, NeverTakesMoreKnotsThanCounts) {
  for (const float span : {0.0F, 1e-30F, 0.3F, 6.2F, 6.3F, INFINITY}) {
    for (int32_t counts = 1; counts < 40; ++counts) {
      const int32_t num_knots = knots_for(counts, span);
      EXPECT_GE(num_knots, std::min(counts, kMinKnots));
      EXPECT_LE(num_knots, counts);
      EXPECT_TRUE(num_knots == counts || num_knots <= kMaxKnots);
    }
  }
}

}  // namespace
}  // namespace dagpool::testing
