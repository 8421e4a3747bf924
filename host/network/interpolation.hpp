// Why the count head's widest product needs only a few rows, however many counts there are.
//
// The counts of one decision differ only in f = i / E, so the head's first hidden values are
// tanh(s + w f) with the same s. These are so smooth in f that a polynomial through a few Chebyshev
// points, the knots, gives them more exactly than the kernels' own tanh does. The second layer is
// linear, so it is applied at the knots alone, and its sums are interpolated instead.
#pragma once

#include <cmath>
#include <vector>

#include "host/network/matrix.hpp"

namespace dagpool {

// With fewer, the gradient of a w near 0 would be less exact than the values.
inline constexpr int kMinKnots = 4;
inline constexpr int kMaxKnots = kPanelWidth;
inline constexpr float kInterpolationError = 2e-7F;

// How many knots serve `counts` counts, over which no w f changes by more than `span`. If that is
// `counts` itself, nothing is interpolated.
//
// Through n knots, the error is at most 2 (span / 4)^n times tanh's largest Taylor coefficient of
// degree n. Its poles at +- i pi / 2 keep that under 1.35 (2 / pi)^n.
DAGPOOL_SHARED int32_t knots_for(int32_t counts, float span) {
  constexpr float kTwoPi = 6.2831853F;
  if (counts <= kMinKnots || span >= kTwoPi) return counts;
  const float needed = ceilf(logf(kInterpolationError / 2.7F) / logf(span / kTwoPi));
  if (needed > kMaxKnots) return counts;
  return lesser(counts, needed > kMinKnots ? static_cast<int32_t>(needed) : kMinKnots);
}

// A Matrix of one panel, with a column for each knot. Knots and counts have places from -1 to 1.
struct KnotTable {
  static constexpr int kRowsEach = kMaxKnots + 1;

  DAGPOOL_SHARED KnotTable(const float* table, int32_t num_knots)
      : rows{const_cast<float*>(table) + ptrdiff_t{num_knots} * kRowsEach * kPanelWidth, 0} {}

  [[nodiscard]] DAGPOOL_SHARED float& place_of(int32_t knot) const {
    return *rows.at(kMaxKnots, knot);
  }

  // Each knot's share in the value at `place`, for the knots of `columns`.
  template <class Columns>
  DAGPOOL_IN_KERNEL auto shares_at(float place, int32_t num_knots, Columns columns) const {
    auto shares = columns.load(rows, 0);
    float before = 1;
    float chebyshev = place;
    for (int32_t degree = 1; degree < num_knots; ++degree) {
      shares += columns.load(rows, degree) * chebyshev;
      const float next = 2 * place * chebyshev - before;
      before = chebyshev;
      chebyshev = next;
    }
    return shares;
  }

  // Row m holds the factors of Chebyshev's polynomial m in the shares, and the last row the places.
  Matrix rows;
};

// The KnotTables of all numbers of knots.
std::vector<float> interpolation_table();

}  // namespace dagpool
