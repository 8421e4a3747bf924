// The three things that a kernel does with a filled tile: act, score and learn. Gradients are
// summed in a fixed order, without atomics.
#pragma once

#include "host/learning/loss.hpp"
#include "host/network/embeddings.hpp"
#include "host/network/encode.hpp"
#include "host/network/flat.hpp"
#include "host/network/heads.hpp"

namespace dagpool {

// tile.index numbers these arrays.
struct ActTask {
  Observation* const* observations;  // receive the decision and its log-probability
  const uint64_t* draws;
  Decision* decisions;  // if given, receives it too
  bool greedy;
};

// tile.index is the step.
struct LearnTask {
  // The loss of a step whose action has this log-probability and entropy now.
  [[nodiscard]] DAGPOOL_SHARED SampleLoss loss_of(int64_t step, const Observation& observation,
                                                  float log_prob, float entropy) const {
    if (samples.log_probs != nullptr) samples.log_probs[step] = log_prob;
    if (samples.entropies != nullptr) samples.entropies[step] = entropy;
    return sample_loss(loss, normaliser(samples.advantages[step]), log_prob, observation.log_prob);
  }

  Samples samples;
  LossSpec loss;
  Normaliser normaliser;
  float sample_weight;  // 1 / the size of the batch
};

// A pass takes one of two wirings, this or FlatNetwork.
struct GraphNetwork {
  template <class Team>
  DAGPOOL_KERNEL static void score_stages(Team& team, const Model& model, Tile& tile, Pass pass) {
    encode(team, model, tile, pass);
    embed_nodes(team, model, tile);
    embed_jobs_and_cluster(team, model, tile);
    dagpool::score_stages(team, model, tile);
  }

  // Needs tile.stages.choice.
  template <class Team>
  DAGPOOL_KERNEL static void score_counts(Team& team, const Model& model, Tile& tile) {
    dagpool::score_counts(team, model, tile);
  }

  // From the derivatives of each sample's loss.
  template <class Team>
  DAGPOOL_KERNEL static void backward(Team& team, const Model& model, const Tile& tile,
                                      float* gradient) {
    count_head_backward(team, model, tile, gradient);
    stage_head_backward(team, model, tile, gradient);
    jobs_and_cluster_backward(team, model, tile, gradient);
    nodes_backward(team, model, tile, gradient);
  }
};

DAGPOOL_SHARED float log_prob_of_choice(const Tile& tile, int32_t sample) {
  return tile.memory.stage_options.scores[tile.stages.choice[sample]] +
         tile.memory.count_options.scores[tile.counts.choice[sample]];
}

// See SignalFacts.
DAGPOOL_SHARED float preference_of(const Tile& tile, int32_t sample) {
  const float* log_probs = tile.memory.stage_options.scores;
  const float own = log_probs[tile.stages.choice[sample]];
  float best = own;
  for (int32_t at = tile.stages.first[sample]; at < tile.stages.first[sample + 1]; ++at) {
    best = greater(best, log_probs[at]);
  }
  return expf(own - best);
}

// From a head's scores to each sample's choice. half(bits) is the head's part of a draw.
template <class Team, class Half>
DAGPOOL_KERNEL void choose(Team& team, const Tile& tile, const ActTask& task,
                           const Options& options, Distributions& softmax, const Half& half) {
  team.softmax(options, tile.num_samples, softmax);
  if (!task.greedy) {
    team.sample(options, tile.num_samples, softmax, [&](int32_t sample) {
      return uniform_float(half(task.draws[tile.index[sample]]));
    });
    return;
  }
  team.for_each(tile.num_samples, [&](int32_t sample) {
    int32_t best = softmax.first[sample];
    for (int32_t option = best + 1; option < softmax.first[sample + 1]; ++option) {
      if (options.scores[option] > options.scores[best]) best = option;
    }
    softmax.choice[sample] = best;
  });
}

template <class Wiring, class Team>
DAGPOOL_KERNEL void act(Team& team, const Model& model, Tile& tile, const ActTask& task) {
  Wiring::score_stages(team, model, tile, Pass::kAct);
  choose(team, tile, task, tile.memory.stage_options, tile.stages,
         [](uint64_t bits) { return high_half(bits); });
  Wiring::score_counts(team, model, tile);
  choose(team, tile, task, tile.memory.count_options, tile.counts,
         [](uint64_t bits) { return low_half(bits); });

  team.for_each(tile.num_samples, [&](int32_t sample) {
    Observation& observation = *task.observations[tile.index[sample]];
    observation.choose(tile.stages.choice[sample] - tile.stages.first[sample],
                       tile.counts.choice[sample] - tile.counts.first[sample] + 1);
    observation.log_prob = log_prob_of_choice(tile, sample);
    if (task.decisions != nullptr) task.decisions[tile.index[sample]] = observation.decision;
    if (observation.has_signal()) observation.signal().preference = preference_of(tile, sample);
  });
}

// Leaves both heads' scores, the counts' for the stages that the observations' actions name.
template <class Wiring, class Team>
DAGPOOL_KERNEL void score(Team& team, const Model& model, Tile& tile, Pass pass = Pass::kScore) {
  Wiring::score_stages(team, model, tile, pass);
  team.for_each(tile.num_samples, [&](int32_t sample) {
    tile.stages.choice[sample] =
        tile.stages.first[sample] + tile.observations[sample]->chosen_candidate();
  });
  Wiring::score_counts(team, model, tile);
}

// Each sample's loss and its derivatives, from the two distributions.
template <class Team>
DAGPOOL_KERNEL void evaluate_loss(Team& team, Tile& tile, const LearnTask& task) {
  team.for_each(tile.num_samples, [&](int32_t sample) {
    const Observation& observation = *tile.observations[sample];
    tile.counts.choice[sample] = tile.counts.first[sample] + observation.chosen_count() - 1;
    int32_t num_rows = 0;
    for (int32_t job = tile.first_job[sample]; job < tile.first_job[sample + 1]; ++job) {
      num_rows += tile.memory.job_rows[job];
    }
    const float scale = entropy_scale(observation.num_executors, num_rows);
    tile.entropy[sample] = (tile.stages.entropy[sample] + tile.counts.entropy[sample]) * scale;
    const SampleLoss loss = task.loss_of(tile.index[sample], observation,
                                         log_prob_of_choice(tile, sample), tile.entropy[sample]);

    tile.policy_loss[sample] = loss.policy;
    tile.kl[sample] = loss.kl;
    tile.is_clipped[sample] = loss.is_clipped;
    tile.d_log_prob[sample] = task.sample_weight * loss.d_log_prob;
    tile.d_entropy[sample] = task.sample_weight * -task.loss.entropy_coeff * scale;
  });
}

// Adds the tile's share to the packed `gradient` and to `sums`.
template <class Wiring, class Team>
DAGPOOL_KERNEL void learn(Team& team, const Model& model, Tile& tile, const LearnTask& task,
                          float* gradient, LossTerms& sums) {
  score<Wiring>(team, model, tile, Pass::kLearn);
  team.softmax(tile.memory.stage_options, tile.num_samples, tile.stages);
  team.softmax(tile.memory.count_options, tile.num_samples, tile.counts);
  evaluate_loss(team, tile, task);
  team.for_each(1, [&](int32_t /*index*/) {
    for (int32_t sample = 0; sample < tile.num_samples; ++sample) {
      sums.add({.policy = tile.policy_loss[sample],
                .entropy = tile.entropy[sample],
                .kl = tile.kl[sample],
                .clipped = tile.is_clipped[sample] ? 1.0 : 0.0});
    }
  });
  Wiring::backward(team, model, tile, gradient);
}

}  // namespace dagpool
