// How the kernels lay out every matrix, of activations or of weights.
#pragma once

#include <cstddef>

#include "host/support/types.hpp"

namespace dagpool {

// Sixteen floats are one cache line, and fill the widest vector register.
inline constexpr int kPanelWidth = 16;
// A CUDA thread reads this many inputs at once, so a layer's inputs are padded with zeros to it.
inline constexpr int kInputStep = 4;

// A matrix is cut into panels of kPanelWidth columns, each stored row after row. The distance
// between rows is then a constant whatever the width, so a product can address many rows from one
// register.
struct Matrix {
  float* data;
  ptrdiff_t panel_stride;

  [[nodiscard]] DAGPOOL_SHARED float* at(int32_t row, uint32_t column = 0) const {
    return data + column / kPanelWidth * panel_stride + ptrdiff_t{row} * kPanelWidth +
           column % kPanelWidth;
  }
  // `column` must begin a panel.
  [[nodiscard]] DAGPOOL_SHARED Matrix from(int32_t row, int32_t column = 0) const {
    return {at(row, column), panel_stride};
  }
  // For a panel of which a layer reads only the first column.
  DAGPOOL_SHARED void set_lone_input(int32_t row, float value) const {
    for (int column = 0; column < kInputStep; ++column) at(row)[column] = column == 0 ? value : 0;
  }
};

}  // namespace dagpool
