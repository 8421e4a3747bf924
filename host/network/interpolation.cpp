#include "host/network/interpolation.hpp"

#include <numbers>

namespace dagpool {

std::vector<float> interpolation_table() {
  std::vector<float> tables(size_t{kMaxKnots + 1} * KnotTable::kRowsEach * kPanelWidth);
  for (int32_t num_knots = kMinKnots; num_knots <= kMaxKnots; ++num_knots) {
    const KnotTable table(tables.data(), num_knots);
    for (int32_t knot = 0; knot < num_knots; ++knot) {
      const double angle = std::numbers::pi * (knot + 0.5) / num_knots;
      table.place_of(knot) = static_cast<float>(std::cos(angle));
      for (int32_t degree = 0; degree < num_knots; ++degree) {
        *table.rows.at(degree, knot) =
            static_cast<float>((degree == 0 ? 1 : 2) * std::cos(degree * angle) / num_knots);
      }
    }
  }
  return tables;
}

}  // namespace dagpool
