// Softmax and sampling over each sample's options, a warp to a sample. Most have fewer than 32
// options; longer lists take several turns.
#pragma once

#include "cuda/warp.cuh"
#include "host/network/tile.hpp"

namespace dagpool::cuda {

// Turns scores into log-probabilities, and writes the probabilities and the entropy.
__device__ inline void block_softmax(const Options& options, int32_t num_samples,
                                     Distributions& softmax) {
  float* scores = options.scores;
  for (int32_t sample = warp_index(); sample < num_samples; sample += kWarps) {
    // A lane reads only what it has written itself.
    const int32_t begin = softmax.first[sample] + lane_index();
    const int32_t end = softmax.first[sample + 1];

    float highest = -INFINITY;
    for (int32_t at = begin; at < end; at += kWarpSize) highest = fmaxf(highest, scores[at]);
    highest = warp_max(highest);

    float total = 0;
    for (int32_t at = begin; at < end; at += kWarpSize) total += expf(scores[at] - highest);
    const float log_total = logf(warp_sum(total));

    float entropy = 0;
    for (int32_t at = begin; at < end; at += kWarpSize) {
      const float log_prob = scores[at] - highest - log_total;
      const float prob = expf(log_prob);
      scores[at] = log_prob;
      options.probs[at] = prob;
      entropy -= prob * log_prob;
    }
    entropy = warp_sum(entropy);
    if (lane_index() == 0) softmax.entropy[sample] = entropy;
  }
  __syncthreads();
}

// Chooses the last possible option that has no more than uniform(sample) of probability before it.
template <class Uniform>
__device__ void block_sample(const Options& options, int32_t num_samples, Distributions& softmax,
                             const Uniform& uniform) {
  for (int32_t sample = warp_index(); sample < num_samples; sample += kWarps) {
    const int32_t end = softmax.first[sample + 1];
    const float threshold = uniform(sample);
    int32_t choice = softmax.first[sample];
    float carried = 0;
    for (int32_t first = choice; first < end && carried <= threshold; first += kWarpSize) {
      const int32_t at = first + lane_index();
      const float prob = at < end ? options.probs[at] : 0;
      const float running = carried + warp_running_sum(prob);
      const float below = __shfl_up_sync(kAllLanes, running, 1);
      const float before = lane_index() == 0 ? carried : below;
      const unsigned reached = __ballot_sync(kAllLanes, prob > 0 && before <= threshold ? 1 : 0);
      if (reached != 0) choice = first + kWarpSize - 1 - __clz(static_cast<int>(reached));
      carried = last_lane(running);
    }
    if (lane_index() == 0) softmax.choice[sample] = choice;
  }
  __syncthreads();
}

}  // namespace dagpool::cuda
