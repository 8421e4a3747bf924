// The optimiser's small matrices. They are laid out as the network's are, so that its SIMD kernels
// multiply them: a call of a general library would take longer than such a product does.
#pragma once

#include <span>
#include <vector>

#include "host/network/matrix.hpp"

namespace dagpool {

// It starts as zeros. Its columns are padded to whole panels with zeros, which operations keep.
class Dense {
 public:
  Dense() = default;
  Dense(int32_t rows, int32_t columns)
      : rows_(rows), columns_(columns), values_(ptrdiff_t{rows} * round_up(columns, kPanelWidth)) {}

  [[nodiscard]] int32_t rows() const { return rows_; }
  [[nodiscard]] int32_t columns() const { return columns_; }
  float& operator()(int32_t row, int32_t column) { return *view().at(row, column); }
  float operator()(int32_t row, int32_t column) const { return *view().at(row, column); }
  // For work on each value by itself.
  std::span<float> padded() { return values_; }
  [[nodiscard]] Matrix view() const {
    return {const_cast<float*>(values_.data()), ptrdiff_t{rows_} * kPanelWidth};
  }

 private:
  int32_t rows_ = 0;
  int32_t columns_ = 0;
  std::vector<float> values_;
};

// These two allocate only if `out` has another shape.
void multiply(const Dense& a, const Dense& b, Dense& out);
void transpose(const Dense& matrix, Dense& out);

// The Q of a QR decomposition of a square matrix, whose columns are taken in this order.
Dense orthonormalised(const Dense& matrix, std::span<const int32_t> order);

}  // namespace dagpool
