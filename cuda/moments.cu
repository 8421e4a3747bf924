#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_reduce.cuh>

#include "cuda/launch.cuh"
#include "cuda/moments.hpp"

namespace dagpool::cuda {
namespace {

// The term at one position of a shuffle.
struct Term {
  const float* advantages;
  const float* origin;
  Shuffle order;

  DAGPOOL_SHARED Moments operator()(int64_t position) const {
    Moments term;
    term.add(static_cast<double>(advantages[order(position)]) - (origin == nullptr ? 0 : *origin));
    return term;
  }
};

struct Add {
  DAGPOOL_SHARED Moments operator()(Moments sum, const Moments& other) const {
    sum.add(other);
    return sum;
  }
};

}  // namespace

void MomentSums::queue(const float* advantages, const Batch& batch, const float* origin,
                       Moments* moments, Stream& stream) {
  const auto terms = thrust::make_transform_iterator(thrust::make_counting_iterator(batch.begin),
                                                     Term{advantages, origin, batch.order});
  // Given no memory, CUB only says how much it needs.
  size_t bytes = 0;
  const auto reduce = [&](void* memory) {
    check(cub::DeviceReduce::Reduce(memory, bytes, terms, moments, batch.size(), Add(), Moments(),
                                    stream.handle()),
          "summing the advantages");
  };
  reduce(nullptr);
  if (cub_memory_.size() <= bytes) {
    stream.synchronize();  // earlier sums may still be using it
    cub_memory_.reserve(bytes + 1);
  }
  reduce(cub_memory_.data());
}

}  // namespace dagpool::cuda
