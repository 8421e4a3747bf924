// The network's backward pass: forward.hpp in reverse. Each value is overwritten by its gradient as
// soon as nothing needs it, so learning takes hardly more memory than acting. Gradients are
// gathered, never scattered, so the sums have a fixed order and need no atomics.
#pragma once

#include "host/network/forward.hpp"

namespace dagpool {

// From the derivatives of each sample's loss to those of its options' scores.
template <class Team>
DAGPOOL_KERNEL void softmax_backward(Team& team, const Tile& tile, const Distributions& softmax,
                                     const Options& options) {
  team.for_each(softmax.first[tile.num_samples], [&](int32_t option) {
    const int32_t sample = options.sample[option];
    const float prob = options.probs[option];
    const float chosen = option == softmax.choice[sample] ? 1.0F : 0.0F;
    options.scores[option] =
        tile.d_log_prob[sample] * (chosen - prob) -
        tile.d_entropy[sample] * prob * (options.scores[option] + softmax.entropy[sample]);
  });
}

// Leaves d(y | z) in the head's input.
template <class Team>
DAGPOOL_KERNEL void count_head_backward(Team& team, const Model& model, const Tile& tile,
                                        float* gradient) {
  const TileMemory& memory = tile.memory;
  const Layer& shared = model.layout.blocks[kCountHead].layers[0];
  const Matrix d_hidden = memory.values[kCountHead].at[1];
  const Matrix input = input_of(tile, kCountHead);
  const int32_t num_counts = tile.counts.first[tile.num_samples];

  softmax_backward(team, tile, tile.counts, memory.count_options);
  mlp_backward(team, model, tile, kCountHead, {0, num_counts}, output_of(model, tile, kCountHead),
               gradient, 1);
  team.column_sums(d_hidden, num_counts, shared.outputs, memory.count_fraction,
                   gradient + model.layout.count_fraction);
  team.for_each_pack(tile.num_samples, shared.outputs, [&](int32_t sample, int32_t column) {
    Team::store(memory.count_shared[sample] + column,
                sum_of_rows<Team>(d_hidden.from(0, column), tile.counts.first[sample],
                                  tile.counts.first[sample + 1]));
  });
  add_layer_gradient(team, shared, input, memory.count_shared, tile.num_samples, gradient);
  team.linear_backward(memory.count_shared, tile.num_samples, shared, model.weights,
                       2 * model.layout.embed, Into::kOverwrite, Activation{}, input);
}

// Leaves d(h | y | z) in the head's input.
template <class Team>
DAGPOOL_KERNEL void stage_head_backward(Team& team, const Model& model, const Tile& tile,
                                        float* gradient) {
  const Rows candidates{0, tile.extent.candidates};
  softmax_backward(team, tile, tile.stages, tile.memory.stage_options);
  mlp_backward(team, model, tile, kStageHead, candidates, output_of(model, tile, kStageHead),
               gradient);
  mlp_input_gradient(team, model, tile, kStageHead, candidates, Into::kOverwrite,
                     input_of(tile, kStageHead));
}

// Leaves in d_nodes all of dh but what comes through messages.
template <class Team>
DAGPOOL_KERNEL void jobs_and_cluster_backward(Team& team, const Model& model, const Tile& tile,
                                              float* gradient) {
  const TileMemory& memory = tile.memory;
  const int32_t embed = model.layout.embed;
  const Matrix d_stage_input = input_of(tile, kStageHead);
  const Matrix d_count_input = input_of(tile, kCountHead);
  const Matrix d_job_terms = output_of(model, tile, kCluster);
  const Matrix d_jobs = input_of(tile, kCluster);
  const Matrix d_row_terms = output_of(model, tile, kJob);
  const Rows jobs{0, tile.extent.jobs};
  const Rows rows{0, tile.num_rows()};

  team.for_each_pack(tile.num_samples, embed, [&](int32_t sample, int32_t column) {
    const auto dz = Team::load(d_count_input[sample] + embed + column) +
                    sum_of_rows<Team>(d_stage_input.from(0, 2 * embed + column),
                                      tile.stages.first[sample], tile.stages.first[sample + 1]);
    const float scale = pooling_scale(model, tile.first_job[sample + 1] - tile.first_job[sample]);
    for (int32_t job = tile.first_job[sample]; job < tile.first_job[sample + 1]; ++job) {
      Team::store(d_job_terms[job] + column, dz * scale);
    }
  });
  mlp_backward(team, model, tile, kCluster, jobs, d_job_terms, gradient);
  mlp_input_gradient(team, model, tile, kCluster, jobs, Into::kOverwrite, d_jobs);

  team.for_each_pack(jobs.count(), embed, [&](int32_t job, int32_t column) {
    const int32_t sample = memory.job_sample[job];
    auto dy =
        Team::load(d_jobs[job] + column) + sum_of_rows<Team>(d_stage_input.from(0, embed + column),
                                                             memory.job_first_candidate[job],
                                                             memory.job_first_candidate[job + 1]);
    if (job == tile.chosen_job[sample]) dy += Team::load(d_count_input[sample] + column);
    dy = dy * pooling_scale(model, memory.job_rows[job]);
    for (int32_t slot = memory.job_first_slot[job]; slot < memory.job_first_slot[job + 1]; ++slot) {
      const int32_t row = memory.slot_row[slot];
      if (row != kNone) Team::store(d_row_terms[row] + column, dy);
    }
  });
  mlp_backward(team, model, tile, kJob, rows, d_row_terms, gradient);
  mlp_input_gradient(team, model, tile, kJob, rows, Into::kOverwrite, memory.d_nodes);

  team.for_each_pack(tile.extent.candidates, embed, [&](int32_t candidate, int32_t column) {
    float* dh = memory.d_nodes[memory.candidate_row[candidate]] + column;
    Team::store(dh, Team::load(dh) + Team::load(d_stage_input[candidate] + column));
  });
}

// From the roots down.
template <class Team>
DAGPOOL_KERNEL void nodes_backward(Team& team, const Model& model, const Tile& tile,
                                   float* gradient) {
  const Matrix d_nodes = tile.memory.d_nodes;
  const Matrix d_messages = output_of(model, tile, kMsg);
  const Matrix d_update_input = input_of(tile, kUpdate);

  for (int32_t height = tile.num_heights - 1; height >= 0; --height) {
    const Rows rows{tile.first_row(height), tile.first_row(height + 1)};
    const Rows senders{rows.begin, tile.first_runnable_row(height)};
    if (rows.count() == 0) continue;
    team.for_each_pack(senders.count(), model.layout.embed, [&](int32_t at, int32_t column) {
      const int32_t row = senders.begin + at;
      const StageShape shape = model.cluster.dags.stages[tile.memory.row_shape[row]];
      Team::store(d_messages[row] + column,
                  sum_over_links<Team>(model, tile, row, shape.parents, shape.end,
                                       d_update_input.from(0, column)));
    });
    mlp_backward(team, model, tile, kMsg, senders, d_messages, gradient);
    mlp_input_gradient(team, model, tile, kMsg, senders, Into::kAdd, d_nodes);
    mlp_backward(team, model, tile, kUpdate, rows, d_nodes, gradient);
    // A leaf's prep goes into its update, while the others' is added to h. Either way d_nodes ends
    // up as the gradient of prep.
    mlp_input_gradient(team, model, tile, kUpdate, rows, Into::kOverwrite,
                       height == 0 ? d_nodes : d_update_input);
  }
  mlp_backward(team, model, tile, kPrep, {0, tile.num_rows()}, d_nodes, gradient);
}

// Needs the tile's forward pass, d_log_prob and d_entropy. Adds to the packed `gradient`.
template <class Team>
DAGPOOL_KERNEL void backward(Team& team, const Model& model, const Tile& tile, float* gradient) {
  count_head_backward(team, model, tile, gradient);
  stage_head_backward(team, model, tile, gradient);
  jobs_and_cluster_backward(team, model, tile, gradient);
  nodes_backward(team, model, tile, gradient);
}

}  // namespace dagpool
