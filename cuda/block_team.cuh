// The Team of host/network/mlp.hpp for a CUDA block. Each operation ends in a barrier.
#pragma once

#include "cuda/graph_encoding.cuh"
#include "cuda/linear.cuh"
#include "cuda/segmented_softmax.cuh"

namespace dagpool::cuda {

class BlockTeam {
 public:
  static constexpr int kFusedRows = 512;

  __device__ explicit BlockTeam(PartialSums& partial) : partial_(partial) {}

  // These loops take one turn or a few. Unrolled, they would only spill registers.
  template <class Body>
  __device__ static void for_each(int32_t count, const Body& body) {
#pragma unroll 1
    for (int32_t index = thread_index(); index < count; index += kThreads) body(index);
    __syncthreads();
  }

  // A thread keeps to one column, which spares it a division for each Quad.
  template <class Body>
  __device__ static void for_each_pack(int32_t rows, int32_t width, const Body& body) {
    static_assert((kMaxKernelWidth + 2 * kPanelWidth + OwnFeatures::kMost) / 4 <= kThreads);
    const int32_t quads = width / 4;
    const int32_t rows_at_once = kThreads / quads;
    if (thread_index() < rows_at_once * quads) {
      const QuadColumns columns{thread_index() % quads * 4};
#pragma unroll 1
      for (int32_t row = thread_index() / quads; row < rows; row += rows_at_once)
        body(row, columns);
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
                                Activation activation, const Addend& addend, Matrix out) {
    linear_forward(in, rows, layer, weights, activation, addend, out);
  }
  __device__ static void linear_backward(Matrix d_out, int32_t rows, const Layer& layer,
                                         const float* weights, Into into, Activation activation,
                                         Matrix d_in) {
    cuda::linear_backward(d_out, rows, layer, weights, into, activation, d_in);
  }
  __device__ void add_gradient(Matrix in, Matrix d_out, int32_t rows, const Layer& layer,
                               float* gradient) {
    cuda::add_gradient(in, d_out, rows, layer, partial_, gradient);
  }
  __device__ void dot_backward(Matrix in, const float* d_scores, int32_t rows, const Layer& layer,
                               const float* weights, Activation activation, float* gradient) {
    cuda::dot_backward(in, d_scores, rows, layer, weights, activation, partial_, gradient);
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
