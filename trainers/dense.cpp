#include "trainers/dense.hpp"

#include <algorithm>
#include <cmath>

#include "host/network/simd/kernels.hpp"

namespace dagpool {
namespace {

void give_shape(Dense& matrix, int32_t rows, int32_t columns) {
  if (matrix.rows() != rows || matrix.columns() != columns) matrix = Dense(rows, columns);
}

// Reflects the square matrix's rows and columns from `first` on in the plane whose normal, of unit
// length, has its entries there. Both loops run along rows, so the compiler makes vectors of them.
void reflect(std::vector<double>& matrix, std::span<const double> normal, size_t first) {
  const size_t size = normal.size();
  std::vector<double> along(size);
  for (size_t row = first; row < size; ++row) {
    const double share = 2 * normal[row];
    for (size_t at = first; at < size; ++at) along[at] += share * matrix[row * size + at];
  }
  for (size_t row = first; row < size; ++row) {
    const double share = normal[row];
    for (size_t at = first; at < size; ++at) matrix[row * size + at] -= share * along[at];
  }
}

}  // namespace

void multiply(const Dense& a, const Dense& b, Dense& out) {
  static const SimdKernels& kernels = simd_kernels();
  give_shape(out, a.rows(), b.columns());
  kernels.multiply(a.view(), b.view(), a.rows(), a.columns(), round_up(b.columns(), kPanelWidth),
                   out.view());
}

void transpose(const Dense& matrix, Dense& out) {
  give_shape(out, matrix.columns(), matrix.rows());
  for (int32_t row = 0; row < matrix.rows(); ++row) {
    for (int32_t at = 0; at < matrix.columns(); ++at) out(at, row) = matrix(row, at);
  }
}

// By Householder's reflections, which keep Q orthogonal even if the columns are nearly dependent.
Dense orthonormalised(const Dense& matrix, std::span<const int32_t> order) {
  const size_t size = order.size();
  std::vector<double> work;
  for (int32_t row = 0; row < matrix.rows(); ++row) {
    for (const int32_t column : order) work.push_back(matrix(row, column));
  }
  std::vector<double> normals(size * size);
  for (size_t column = 0; column < size; ++column) {
    const std::span normal(&normals[column * size], size);
    double squares = 0;
    for (size_t row = column; row < size; ++row) {
      normal[row] = work[row * size + column];
      squares += normal[row] * normal[row];
    }
    if (squares == 0) continue;
    const double length = std::sqrt(2 * (squares + std::sqrt(squares) * std::abs(normal[column])));
    normal[column] += std::copysign(std::sqrt(squares), normal[column]);
    for (double& value : normal.subspan(column)) value /= length;
    reflect(work, normal, column);
  }

  std::ranges::fill(work, 0);
  for (size_t at = size; at-- > 0;) {
    work[at * size + at] = 1;
    reflect(work, std::span(&normals[at * size], size), at);
  }
  Dense result(matrix.rows(), matrix.rows());
  const double* value = work.data();
  for (int32_t row = 0; row < result.rows(); ++row) {
    for (int32_t at = 0; at < result.columns(); ++at)
      result(row, at) = static_cast<float>(*value++);
  }
  return result;
}

}  // namespace dagpool
