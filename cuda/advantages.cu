#include <thrust/gather.h>
#include <thrust/system/cuda/execution_policy.h>

#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/advantages.hpp"
#include "cuda/warp.cuh"

namespace dagpool::cuda {
namespace {

// The low bits of a sequence's number, which tell it from its neighbours. With a wider key, CUB's
// scan spills registers.
using SequenceTag = uint16_t;

// Some whole sequences of an Experience in device memory. The arrays of the sweep start at `begin`.
struct Steps {
  const Step* at;        // all of the Experience's
  const int64_t* first;  // [total_rollouts + 1]
  int64_t begin;
  int64_t count;
  int32_t total_rollouts;
  int32_t num_rollouts;  // in each sequence
};

struct SameSequence {
  DAGPOOL_SHARED bool operator()(SequenceTag a, SequenceTag b) const { return a == b; }
};

// One step or several map the return after them to their own: R -> gain + discount * R.
struct ReturnMap {
  double gain;
  double discount;
};

struct Compose {
  DAGPOOL_SHARED ReturnMap operator()(const ReturnMap& later, const ReturnMap& earlier) const {
    return {earlier.gain + earlier.discount * later.gain, earlier.discount * later.discount};
  }
};

// A warp walks back through a rollout, and a scan gives 32 returns at a time.
__global__ void returns_kernel(Steps steps, ReturnRule rule, double* returns) {
  for (int32_t rollout = block_index() * kWarps + warp_index(); rollout < steps.total_rollouts;
       rollout += num_blocks() * kWarps) {
    const int64_t begin = steps.first[rollout];
    double later = 0;
    for (int64_t last = steps.first[rollout + 1] - 1; last >= begin; last -= kWarpSize) {
      const int64_t step = last - lane_index();
      ReturnMap map{0, 1};
      if (step >= begin) map = {rule.gain(steps.at[step]), rule.discount(steps.at[step])};
      map = warp_scan(map, Compose());
      const double own = map.gain + map.discount * later;
      if (step >= begin) returns[step] = own;
      later = last_lane(own);
    }
  }
}

// A block to a rollout. Sorting by these keys orders the steps by sequence, then time; it moves no
// step out of its sequence's range, so `tags` serves before and after.
__global__ void bends_kernel(Steps steps, const double* returns, int time_bits, uint64_t* keys,
                             uint32_t* order, SequenceTag* tags, double* slope_changes) {
  for (int32_t rollout = block_index(); rollout < steps.total_rollouts; rollout += num_blocks()) {
    const int32_t sequence = rollout / steps.num_rollouts;
    const int64_t begin = steps.first[rollout];
    const int64_t end = steps.first[rollout + 1];
    for (int64_t step = begin + thread_index(); step < end; step += kThreads) {
      const int64_t at = step - steps.begin;
      keys[at] =
          static_cast<uint64_t>(sequence) << time_bits | static_cast<uint64_t>(steps.at[step].time);
      order[at] = static_cast<uint32_t>(at);
      tags[at] = static_cast<SequenceTag>(sequence);
      slope_changes[at] = slope_change(steps.at, returns, begin, end, step);
    }
  }
}

// How much the sum of a sequence's functions has risen since the sorted step before. Its first
// step carries the sum at time 0 instead.
__global__ void rises_kernel(Steps steps, const double* returns, const uint64_t* keys,
                             int time_bits, const double* slopes, double* rises) {
  for_each_in_grid(steps.count, [&](int64_t at) {
    const int64_t* first = steps.first + (keys[at] >> time_bits) * steps.num_rollouts;
    double rise = 0;
    if (steps.begin + at == first[0]) {
      for (int32_t rollout = 0; rollout < steps.num_rollouts; ++rollout) {
        rise += returns[first[rollout]];
      }
    } else {
      rise = slopes[at - 1] * static_cast<double>(keys[at] - keys[at - 1]);
    }
    rises[at] = rise;
  });
}

__global__ void advantages_kernel(Steps steps, const double* returns, const uint32_t* order,
                                  const double* sums, float* advantages) {
  for_each_in_grid(steps.count, [&](int64_t at) {
    const int64_t step = steps.begin + order[at];
    advantages[step] = advantage(returns[step], sums[at], steps.num_rollouts);
  });
}

int bits_of_latest_time(const Experience& experience, int first_rollout, int end_rollout) {
  Time latest = 1;
  for (int rollout = first_rollout; rollout < end_rollout; ++rollout) {
    latest = std::max(latest, experience.steps[experience.first_step[rollout + 1] - 1].time);
  }
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(latest)));
}

}  // namespace

// The working memory for a sweep over some sequences' steps in order of time.
struct Advantages::Sweep {
  DeviceArray<uint64_t> keys;
  DeviceArray<uint64_t> sorted_keys;
  DeviceArray<uint32_t> order;
  DeviceArray<uint32_t> sorted_order;
  DeviceArray<SequenceTag> tags;
  DeviceArray<double> terms;
  DeviceArray<double> sums;
  DeviceArray<std::byte> cub_memory;

  void reserve(size_t count) {
    const auto each = [&](auto&... arrays) { (arrays.reserve(count), ...); };
    each(keys, sorted_keys, order, sorted_order, tags, terms, sums);
  }
};

Advantages::Advantages(int64_t steps_in_sweep)
    : steps_in_sweep_(steps_in_sweep), sweep_(std::make_shared<Sweep>()) {}

Advantages Advantages::sibling() const {
  Advantages other(steps_in_sweep_);
  other.sweep_ = sweep_;
  return other;
}

void Advantages::estimate(const Experience& experience, const ReturnRule& rule, Stream& stream) {
  returns_.reserve(experience.steps.size());
  advantages_.reserve(experience.steps.size());
  stream.assign(steps_, experience.steps);
  stream.assign(first_step_, experience.first_step);
  const Steps all{steps_.data(),
                  first_step_.data(),
                  0,
                  std::ssize(experience.steps),
                  experience.total_rollouts(),
                  experience.num_rollouts};
  launch("returns_kernel", returns_kernel, blocks_for(int64_t{all.total_rollouts} * kWarpSize), 0,
         stream, all, rule, returns_.data());

  const auto start_of = [&](int sequence) {
    return experience.first_step[int64_t{sequence} * experience.num_rollouts];
  };
  for (int first = 0, end = 1; end <= experience.num_sequences(); ++end) {
    if (end < experience.num_sequences() && start_of(end + 1) - start_of(first) <= steps_in_sweep_)
      continue;
    subtract_baselines(experience, first, end, stream);
    stream.synchronize();  // the next sweep may have to grow the arrays
    first = end;
  }
}

void Advantages::subtract_baselines(const Experience& experience, int first_sequence,
                                    int end_sequence, Stream& stream) {
  const int first_rollout = first_sequence * experience.num_rollouts;
  const int end_rollout = end_sequence * experience.num_rollouts;
  const int64_t begin = experience.first_step[first_rollout];
  const Steps steps{steps_.data(),
                    first_step_.data() + first_rollout,
                    begin,
                    experience.first_step[end_rollout] - begin,
                    end_rollout - first_rollout,
                    experience.num_rollouts};
  require_range(steps.count, 1, INT32_MAX, "the steps of a sequence's rollouts on a GPU");
  const auto count = static_cast<int>(steps.count);
  const int time_bits = bits_of_latest_time(experience, first_rollout, end_rollout);
  const int key_bits =
      time_bits + static_cast<int>(std::bit_width(end_sequence - first_sequence - 1U));
  if (key_bits > 64) reject("the rollouts are too long for this many sequences on a GPU");

  Sweep& sweep = *sweep_;
  sweep.reserve(count);
  uint64_t* keys = sweep.keys.data();
  uint64_t* sorted_keys = sweep.sorted_keys.data();
  uint32_t* order = sweep.order.data();
  uint32_t* sorted_order = sweep.sorted_order.data();
  SequenceTag* tags = sweep.tags.data();
  double* terms = sweep.terms.data();
  double* sums = sweep.sums.data();

  // Given no memory, CUB only says how much it needs. With a 32-bit count, its sort spills
  // registers on Blackwell.
  const auto sort = [&](void* memory, size_t& bytes) {
    check(cub::DeviceRadixSort::SortPairs(memory, bytes, keys, sorted_keys, order, sorted_order,
                                          steps.count, 0, key_bits, stream.handle()),
          "sorting the steps");
  };
  const auto sum_terms = [&](void* memory, size_t& bytes) {
    check(cub::DeviceScan::InclusiveSumByKey(memory, bytes, tags, terms, sums, count,
                                             SameSequence(), stream.handle()),
          "summing along the sequences");
  };
  size_t sort_bytes = 0;
  size_t sum_bytes = 0;
  sort(nullptr, sort_bytes);
  sum_terms(nullptr, sum_bytes);
  sweep.cub_memory.reserve(std::max({sort_bytes, sum_bytes, size_t{1}}));

  const int blocks = blocks_for(count);
  launch("bends_kernel", bends_kernel, blocks_for(int64_t{steps.total_rollouts} * kThreads), 0,
         stream, steps, returns_.data(), time_bits, keys, order, tags, sums);
  sort(sweep.cub_memory.data(), sort_bytes);

  // The changes of slope add up to slopes, and the rises that those give add up to values.
  thrust::gather(thrust::cuda::par_nosync.on(stream.handle()), sorted_order, sorted_order + count,
                 sums, terms);
  sum_terms(sweep.cub_memory.data(), sum_bytes);
  launch("rises_kernel", rises_kernel, blocks, 0, stream, steps, returns_.data(), sorted_keys,
         time_bits, sums, terms);
  sum_terms(sweep.cub_memory.data(), sum_bytes);
  launch("advantages_kernel", advantages_kernel, blocks, 0, stream, steps, returns_.data(),
         sorted_order, sums, advantages_.data());
}

}  // namespace dagpool::cuda
