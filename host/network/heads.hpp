// The two heads, which score stages and counts from a tile's embeddings, forward and backward.
// embeddings.hpp gives their equations.
#pragma once

#include "host/network/interpolation.hpp"
#include "host/network/mlp.hpp"

namespace dagpool {

// From the derivatives of each sample's loss to those of its options' scores.
template <class Team>
DAGPOOL_KERNEL void softmax_backward(Team& team, const Tile& tile, const Distributions& softmax,
                                     const Options& options) {
  team.for_each(softmax.first[tile.num_samples], [&](int32_t option) {
    const int32_t sample = options.sample[option];
    const float prob = options.probs[option];
    const auto chosen = static_cast<float>(option == softmax.choice[sample]);
    options.scores[option] =
        tile.d_log_prob[sample] * (chosen - prob) -
        tile.d_entropy[sample] * prob * (options.scores[option] + softmax.entropy[sample]);
  });
}

template <class Team>
DAGPOOL_KERNEL void score_stages(Team& team, const Model& model, const Tile& tile) {
  const TileMemory& memory = tile.memory;
  const Layout& layout = model.layout;
  const Matrix input = input_of(tile, kStageHead);  // h | x

  team.linear(memory.cluster, tile.num_samples, layout.stage_head_z, model.weights, Activation{},
              Addend{}, memory.stage_z_terms);
  team.linear(input_of(tile, kCluster), tile.extent.jobs, layout.stage_head_y, model.weights,
              Activation{}, {memory.stage_z_terms, memory.job_sample}, memory.stage_yz_terms);
  const int32_t width = round_up(layout.blocks[kStageHead].layers[0].inputs, kInputStep);
  team.for_each_pack(tile.extent.candidates, width, [&](int32_t candidate, auto columns) {
    columns.store(input, candidate, columns.load(memory.nodes, memory.candidate_row[candidate]));
  });
  mlp_forward(team, model, tile, kStageHead, {0, tile.extent.candidates},
              all_layers(model, kStageHead),
              {.to_first = {memory.stage_yz_terms, memory.candidate_job},
               .scores = memory.stage_options.scores});
}

// Leaves dh in the head's input, dy in d_jobs, and dz in place of z.
template <class Team>
DAGPOOL_KERNEL void stage_head_backward(Team& team, const Model& model, const Tile& tile,
                                        float* gradient) {
  const TileMemory& memory = tile.memory;
  const Layout& layout = model.layout;
  const int32_t width = layout.stage_head_z.outputs;

  softmax_backward(team, tile, tile.stages, memory.stage_options);
  mlp_backward(
      team, model, tile, kStageHead, {0, tile.extent.candidates}, all_layers(model, kStageHead),
      {.d_scores = memory.stage_options.scores, .d_input = input_of(tile, kStageHead)}, gradient);
  sum_segments(team, memory.values[kStageHead].at[1], width, memory.job_first_candidate,
               tile.extent.jobs, memory.stage_yz_terms);
  layer_backward(team, model, layout.stage_head_y, input_of(tile, kCluster), memory.stage_yz_terms,
                 tile.extent.jobs, memory.d_jobs, gradient);
  sum_segments(team, memory.stage_yz_terms, width, &tile.first_job[0], tile.num_samples,
               memory.stage_z_terms);
  layer_backward(team, model, layout.stage_head_z, memory.cluster, memory.stage_z_terms,
                 tile.num_samples, memory.cluster, gradient);
}

// One sample's counts and knots.
struct CountsInTile {
  Span counts;
  Span knots;

  DAGPOOL_SHARED CountsInTile(const Tile& tile, int32_t sample)
      : counts{tile.counts.first[sample], tile.counts.first[sample + 1]},
        knots{tile.first_knot[sample], tile.first_knot[sample + 1]} {}

  // Otherwise each count is its own knot.
  [[nodiscard]] DAGPOOL_SHARED bool interpolated() const { return knots.count() < counts.count(); }
};

DAGPOOL_SHARED int32_t num_knots(const Model& model, Pass pass, int32_t num_counts,
                                 int32_t num_executors) {
  if (!interpolates_counts(model.layout)) return num_counts;
  // A lone count is chosen whatever its score, and has no gradient.
  if (num_counts == 1 && pass != Pass::kScore) return 0;
  const float range = static_cast<float>(num_counts - 1) / static_cast<float>(num_executors);
  return knots_for(num_counts, range * model.weights[model.layout.count_steepness]);
}

// Gathers the input that a sample's counts share, and says how many counts and knots it has.
template <class Team>
DAGPOOL_KERNEL void gather_count_input(Team& team, const Model& model, Tile& tile) {
  const TileMemory& memory = tile.memory;
  const int32_t embed = model.layout.embed;
  team.for_each_pack(tile.num_samples, embed, [&](int32_t sample, auto columns) {
    const int32_t candidate = tile.stages.choice[sample];
    const int32_t job = memory.candidate_job[candidate];
    columns.store(memory.count_input, sample, columns.load(input_of(tile, kCluster), job));
    columns.store(memory.count_input.from(0, embed), sample, columns.load(memory.cluster, sample));
    if (columns.first > 0) return;

    const Matrix x = input_of(tile, kStageHead).from(candidate, embed);
    const Matrix features = memory.count_input.from(sample, 2 * embed);
    for (int at = 0; at < round_up(model.layout.count_features, kInputStep); ++at) {
      *features.at(0, at) = at < model.layout.count_features ? *x.at(0, at) : 0;
    }
    const Observation& observation = *tile.observations[sample];
    const int32_t cap =
        observation.cap(job - tile.first_job[sample], candidate - tile.stages.first[sample]);
    tile.chosen_job[sample] = job;
    tile.counts.first[sample] = cap;
    tile.first_knot[sample] = num_knots(model, tile.pass, cap, observation.num_executors);
  });
}

// Numbers the counts and the knots, and gives each knot its i / E. The relative architecture's
// ratio instead sets both "one" and "all" well apart from their neighbours, in a cluster of any
// size.
template <class Team>
DAGPOOL_KERNEL void list_counts(Team& team, const Model& model, Tile& tile) {
  const TileMemory& memory = tile.memory;
  team.exclusive_scan(&tile.counts.first[0], tile.num_samples);
  team.exclusive_scan(&tile.first_knot[0], tile.num_samples);
  team.for_each(tile.num_samples, [&](int32_t sample) {
    const CountsInTile own(tile, sample);
    for (int32_t count = own.counts.begin; count < own.counts.end; ++count) {
      memory.count_options.sample[count] = sample;
    }
    const float step = 1 / static_cast<float>(tile.observations[sample]->num_executors);
    const float middle = static_cast<float>(own.counts.count() - 1) / 2;
    const KnotTable table(model.weights + model.layout.interpolation_table,
                          own.interpolated() ? own.knots.count() : 0);
    for (int32_t at = 0; at < own.knots.count(); ++at) {
      const float i =
          own.interpolated() ? middle * (1 + table.place_of(at)) : static_cast<float>(at);
      memory.knot_sample[own.knots.begin + at] = sample;
      input_of(tile, kCountHead)
          .set_lone_input(own.knots.begin + at,
                          model.layout.variant == Variant::kRelative
                              ? Features::R(i + 1, static_cast<float>(own.counts.count()) - i)
                              : i * step);
    }
  });
}

// From the second layer's sums at the knots to its values at the counts.
template <class Team>
DAGPOOL_KERNEL void interpolate_counts(Team& team, const Model& model, const Tile& tile) {
  const TileMemory& memory = tile.memory;
  const Mlp& head = model.layout.blocks[kCountHead];
  const int32_t num_counts = tile.counts.first[tile.num_samples];
  team.for_each_pack(num_counts, kMaxKnots, [&](int32_t count, auto columns) {
    const CountsInTile own(tile, memory.count_options.sample[count]);
    if (!own.interpolated() || own.knots.count() == 0) return;
    const float place = static_cast<float>(2 * (count - own.counts.begin)) /
                            static_cast<float>(own.counts.count() - 1) -
                        1;
    const KnotTable table(model.weights + model.layout.interpolation_table, own.knots.count());
    columns.store(memory.knot_shares, count, table.shares_at(place, own.knots.count(), columns));
  });
  team.for_each_pack(num_counts, head.layers[1].outputs, [&](int32_t count, auto columns) {
    const CountsInTile own(tile, memory.count_options.sample[count]);
    auto sum = columns.zero();
    if (own.interpolated()) {
      const float* shares = memory.knot_shares.at(count);
      for (int32_t at = 0; at < own.knots.count(); ++at) {
        sum += columns.load(memory.knot_sums, own.knots.begin + at) * shares[at];
      }
    } else {
      sum = columns.load(memory.knot_sums, own.knots.begin + count - own.counts.begin);
    }
    columns.store(memory.values[kCountHead].at[2], count, sum.activated(head.activation));
  });
}

// Leaves the gradient of knot_sums in their place.
template <class Team>
DAGPOOL_KERNEL void interpolate_backward(Team& team, const Model& model, const Tile& tile) {
  const TileMemory& memory = tile.memory;
  const Matrix d_sums = memory.values[kCountHead].at[2];
  const int32_t width = model.layout.blocks[kCountHead].layers[1].outputs;
  team.for_each_pack(tile.first_knot[tile.num_samples], width, [&](int32_t knot, auto columns) {
    const CountsInTile own(tile, memory.knot_sample[knot]);
    const int32_t at = knot - own.knots.begin;
    auto sum = columns.zero();
    if (own.interpolated()) {
      for (int32_t count = own.counts.begin; count < own.counts.end; ++count) {
        sum += columns.load(d_sums, count) * memory.knot_shares.at(count)[at];
      }
    } else {
      sum = columns.load(d_sums, own.counts.begin + at);
    }
    columns.store(memory.knot_sums, knot, sum);
  });
}

// Needs tile.stages.choice.
template <class Team>
DAGPOOL_KERNEL void score_counts(Team& team, const Model& model, Tile& tile) {
  gather_count_input(team, model, tile);
  list_counts(team, model, tile);
  const TileMemory& memory = tile.memory;
  const Mlp& head = model.layout.blocks[kCountHead];
  const Span knots{0, tile.first_knot[tile.num_samples]};
  const Span counts{0, tile.counts.first[tile.num_samples]};

  team.linear(memory.count_input, tile.num_samples, model.layout.count_head_shared, model.weights,
              Activation{}, Addend{}, memory.count_terms);
  mlp_forward(team, model, tile, kCountHead, knots, {0, 1},
              {.to_first = {memory.count_terms, memory.knot_sample}});
  const bool interpolates = interpolates_counts(model.layout);
  if (interpolates) {
    team.linear(memory.values[kCountHead].at[1], knots.count(), head.layers[1], model.weights,
                Activation{}, Addend{}, memory.knot_sums);
    interpolate_counts(team, model, tile);
  }
  mlp_forward(team, model, tile, kCountHead, counts, {interpolates ? 2 : 1, head.num_layers},
              {.scores = memory.count_options.scores});
}

// Leaves d(y | z) in count_input.
template <class Team>
DAGPOOL_KERNEL void count_head_backward(Team& team, const Model& model, const Tile& tile,
                                        float* gradient) {
  const TileMemory& memory = tile.memory;
  const Mlp& head = model.layout.blocks[kCountHead];
  const Matrix d_hidden = memory.values[kCountHead].at[1];
  const Span knots{0, tile.first_knot[tile.num_samples]};
  const Span counts{0, tile.counts.first[tile.num_samples]};
  const bool interpolates = interpolates_counts(model.layout);
  const int32_t layers_at_knots = interpolates ? 2 : 1;

  softmax_backward(team, tile, tile.counts, memory.count_options);
  mlp_backward(team, model, tile, kCountHead, counts, {layers_at_knots, head.num_layers},
               {.d_scores = memory.count_options.scores}, gradient);
  if (interpolates) interpolate_backward(team, model, tile);
  mlp_backward(team, model, tile, kCountHead, knots, {0, layers_at_knots},
               {.d_output = interpolates ? memory.knot_sums : d_hidden}, gradient);
  sum_segments(team, d_hidden, head.layers[0].outputs, &tile.first_knot[0], tile.num_samples,
               memory.count_terms);
  layer_backward(team, model, model.layout.count_head_shared, memory.count_input,
                 memory.count_terms, tile.num_samples, memory.count_input, gradient);
}

}  // namespace dagpool
