// The Team of host/network/mlp.hpp for a CUDA block. Each operation ends in a barrier.
#pragma once

#include "cuda/graph_encoding.cuh"
#include "cuda/linear.cuh"
#include "cuda/segmented_softmax.cuh"

namespace dagpool::cuda {

class BlockTeam {
 public:
  using Pack = Quad;
  static constexpr int kFusedRows = 512;

  __device__ explicit BlockTeam(PartialSums& partial) : partial_(partial) {}

  __device__ static Pack load(const float* from) { return Quad::load(from); }
  __device__ static void store(float* to, Pack pack) { pack.store(to); }
  __device__ static Pack activate(Pack value, Activation activation) {
    return cuda::activate(value, activation);
  }
  __device__ static Pack derivative(Pack output, Activation activation) {
    return cuda::derivative(output, activation);
  }

  // These loops take one turn or a few. Unrolled, they would only spill registers.
  template <class Body>
  __device__ static void for_each(int32_t count, const Body& body) {
#pragma unroll 1
    for (int32_t index = thread_index(); index < count; index += kThreads) body(index);
    __syncthreads();
  }

  // A thread keeps to one column, which spares it a division for each Pack.
  template <class Body>
  __device__ static void for_each_pack(int32_t rows, int32_t width, const Body& body) {
    static_assert(kMaxKernelWidth / 4 <= kThreads);
    const int32_t quads = width / 4;
    const int32_t rows_at_once = kThreads / quads;
    if (thread_index() < rows_at_once * quads) {
      const int32_t column = thread_index() % quads * 4;
#pragma unroll 1
      for (int32_t row = thread_index() / quads; row < rows; row += rows_at_once) body(row, column);
    }
    __syncthreads();
  }

  __device__ static void exclusive_scan(int32_t* values, int32_t count) {
    block_exclusive_scan(values, count);
  }
  __device__ static void sort_into_buckets(const int32_t* bucket, int32_t count,
                                           int32_t num_buckets, int32_t* first, int32_t* position) {
    block_sort_into_buckets(bucket, count, num_buckets, first, position);
  }

  __device__ static void linear(Matrix in, int32_t rows, const Layer& layer, const float* weights,
                                Activation activation, Matrix out) {
    linear_forward(in, rows, layer, weights, activation, out);
  }
  __device__ static void linear_backward(Matrix d_out, int32_t rows, const Layer& layer,
                                         const float* weights, int32_t columns, Into into,
                                         Activation activation, Matrix d_in) {
    cuda::linear_backward(d_out, rows, layer, weights, columns, into, activation, d_in);
  }
  __device__ void weight_gradient(Matrix in, Matrix d_out, int32_t rows, const Layer& layer,
                                  float* gradient) {
    add_weight_gradient(in, d_out, rows, layer, partial_, gradient);
  }
  __device__ void column_sums(Matrix values, int32_t rows, int32_t columns, const float* factors,
                              float* sums) {
    add_column_sums(values, rows, columns, factors, partial_, sums);
  }
  __device__ static void dot(Matrix in, int32_t rows, const Layer& layer, const float* weights,
                             float* out) {
    dot_forward(in, rows, layer, weights, out);
  }

  __device__ static void softmax(const Options& options, int32_t num_samples,
                                 Distributions& softmax) {
    block_softmax(options, num_samples, softmax);
  }
  template <class Uniform>
  __device__ static void sample(const Options& options, int32_t num_samples, Distributions& softmax,
                                const Uniform& uniform) {
    block_sample(options, num_samples, softmax, uniform);
  }

 private:
  PartialSums& partial_;
};

}  // namespace dagpool::cuda
