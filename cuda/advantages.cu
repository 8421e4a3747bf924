#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/advantages.hpp"
#include "cuda/warp.cuh"

namespace dagpool::cuda {
namespace {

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

// A warp walks back through a rollout, 32 steps at a time. A step maps the next return to its own
// by R -> gain + discount * R, and such maps compose, so a scan gives all 32 at once.
__global__ void returns_kernel(Steps steps, ReturnRule rule, double* returns) {
  for (int32_t rollout = block_index() * kWarps + warp_index(); rollout < steps.total_rollouts;
       rollout += num_blocks() * kWarps) {
    const int64_t begin = steps.first[rollout];
    double later = 0;
    for (int64_t last = steps.first[rollout + 1] - 1; last >= begin; last -= kWarpSize) {
      const int64_t step = last - lane_index();
      double gain = step >= begin ? rule.gain(steps.at[step]) : 0;
      double discount = step >= begin ? rule.discount(steps.at[step]) : 1;
      for (int distance = 1; distance < kWarpSize; distance *= 2) {
        const double later_gain = __shfl_up_sync(kAllLanes, gain, distance);
        const double later_discount = __shfl_up_sync(kAllLanes, discount, distance);
        if (lane_index() >= distance) {
          gain += discount * later_gain;
          discount *= later_discount;
        }
      }
      const double own = gain + discount * later;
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

__global__ void gather_kernel(int64_t count, const uint32_t* order, const double* values,
                              double* sorted) {
  for_each_in_grid(count, [&](int64_t at) { sorted[at] = values[order[at]]; });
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

  const auto reserve = [&](auto&... arrays) { (arrays.reserve(count), ...); };
  reserve(keys_, sorted_keys_, order_, sorted_order_, tags_, terms_, sums_);

  // Given no memory, CUB only says how much it needs.
  const auto sort = [&](void* memory, size_t& bytes) {
    check(cub::DeviceRadixSort::SortPairs(memory, bytes, keys_.data(), sorted_keys_.data(),
                                          order_.data(), sorted_order_.data(), count, 0, key_bits,
                                          stream.handle()),
          "sorting the steps");
  };
  const auto sum_terms = [&](void* memory, size_t& bytes) {
    check(cub::DeviceScan::InclusiveSumByKey(memory, bytes, tags_.data(), terms_.data(),
                                             sums_.data(), count, SameSequence(), stream.handle()),
          "summing along the sequences");
  };
  size_t sort_bytes = 0;
  size_t sum_bytes = 0;
  sort(nullptr, sort_bytes);
  sum_terms(nullptr, sum_bytes);
  cub_memory_.reserve(std::max({sort_bytes, sum_bytes, size_t{1}}));

  const int blocks = blocks_for(count);
  launch("bends_kernel", bends_kernel, blocks_for(int64_t{steps.total_rollouts} * kThreads), 0,
         stream, steps, returns_.data(), time_bits, keys_.data(), order_.data(), tags_.data(),
         sums_.data());
  sort(cub_memory_.data(), sort_bytes);

  // The changes of slope add up to slopes, and the rises that those give add up to values.
  launch("gather_kernel", gather_kernel, blocks, 0, stream, steps.count, sorted_order_.data(),
         sums_.data(), terms_.data());
  sum_terms(cub_memory_.data(), sum_bytes);
  launch("rises_kernel", rises_kernel, blocks, 0, stream, steps, returns_.data(),
         sorted_keys_.data(), time_bits, sums_.data(), terms_.data());
  sum_terms(cub_memory_.data(), sum_bytes);
  launch("advantages_kernel", advantages_kernel, blocks, 0, stream, steps, returns_.data(),
         sorted_order_.data(), sums_.data(), advantages_.data());
}

}  // namespace dagpool::cuda
