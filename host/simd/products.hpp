// Products of small matrices, a block of registers at a time. kernels.hpp explains the unnamed
// namespace.
#pragma once

#include "host/network/tile.hpp"
#include "host/simd/pack.hpp"

namespace dagpool {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

// result[r][c] = the sum over k < depth of a[r * a_row + k * a_step] * b[k * b_step + c]
struct Product {
  const float* a;
  ptrdiff_t a_row;
  ptrdiff_t a_step;
  const float* b;
  ptrdiff_t b_step;
  int32_t depth;
};

// Each sum runs over k in order whatever the block's shape, so a row's result does not depend on
// which rows it is batched with.
template <int kLanes, int kRows, int kAcross, class Start, class Finish>
DAGPOOL_INLINE void multiply_block(const Product& product, int32_t row, int32_t column, Matrix out,
                                   Start start, Finish finish) {
  using Register = FloatRegister<kLanes>;
  const Matrix to = out.from(row, column);
  typename Register::Type sums[kRows][kAcross];  // NOLINT(*-avoid-c-arrays): registers
#pragma GCC unroll 16
  for (int at = 0; at < kRows * kAcross; ++at) {
    sums[at / kAcross][at % kAcross] = start(column + at % kAcross * kLanes);
  }
  const float* a = product.a + row * product.a_row;
  const float* b = product.b + column;
  for (int32_t k = 0; k < product.depth; ++k, a += product.a_step, b += product.b_step) {
#pragma GCC unroll 16
    for (int at = 0; at < kRows * kAcross; ++at) {
      sums[at / kAcross][at % kAcross] +=
          a[at / kAcross * product.a_row] * Register::load(b + at % kAcross * kLanes);
    }
  }
#pragma GCC unroll 16
  for (int at = 0; at < kRows * kAcross; ++at) {
    float* value = to[at / kAcross] + at % kAcross * kLanes;
    Register::store(value, finish(value, sums[at / kAcross][at % kAcross]));
  }
}

// A block's sums, two registers of b and one of a fill AVX2's 16 registers.
template <int kLanes>
inline constexpr int kBlockRows = kLanes == 16 ? 8 : 6;

// Blocks of kRows rows, and then smaller ones. A block of under four rows has too few sums to hide
// the latency of a multiply-add, so the last two blocks share their rows where that avoids one.
template <int kLanes, int kRows, class Start, class Finish>
void multiply_rows(Product product, int32_t row, int32_t rows, int32_t columns, Matrix out,
                   Start start, Finish finish) {
  const auto fits = [&] {
    const int32_t after = rows - row - kRows;
    return kRows > 4 ? after == 0 || after >= 4 : after >= 0;
  };
  for (; fits(); row += kRows) {
    int32_t column = 0;
    for (; column + 2 * kLanes <= columns; column += 2 * kLanes) {
      multiply_block<kLanes, kRows, 2>(product, row, column, out, start, finish);
    }
    if constexpr (2 * kLanes > kWidthStep) {
      if (column < columns)
        multiply_block<kLanes, kRows, 1>(product, row, column, out, start, finish);
    }
  }
  if constexpr (kRows > 1) {
    if (row < rows)
      multiply_rows<kLanes, kRows - 1>(product, row, rows, columns, out, start, finish);
  }
}

// out = finish(&out, start(column) + product), for rows x columns, a register at a time.
template <int kLanes, class Start, class Finish>
void multiply(const Product& product, int32_t rows, int32_t columns, Matrix out, Start start,
              Finish finish) {
  multiply_rows<kLanes, kBlockRows<kLanes>>(product, 0, rows, columns, out, start, finish);
}

}  // namespace
}  // namespace dagpool
