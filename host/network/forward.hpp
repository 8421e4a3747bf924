// The network's forward pass over an encoded tile. docs/training.md gives its equations.
#pragma once

#include "host/network/mlp.hpp"

namespace dagpool {

// The sum of `values` over the unfinished stages that links[begin, end) name, as seen from `row`.
template <class Team>
DAGPOOL_KERNEL typename Team::Pack sum_over_links(const Model& model, const Tile& tile, int32_t row,
                                                  int32_t begin, int32_t end, Matrix values) {
  const int32_t slot = tile.memory.row_slot[row];
  const int32_t first_slot = tile.memory.job_first_slot[tile.memory.row_job[row]];
  typename Team::Pack sum{};
  for (int32_t link = begin; link < end; ++link) {
    const int32_t at = slot + model.cluster.dags.links[link];
    const int32_t neighbour = at < first_slot ? kNone : tile.memory.slot_row[at];
    if (neighbour != kNone) sum += Team::load(values[neighbour]);
  }
  return sum;
}

template <class Team>
DAGPOOL_KERNEL typename Team::Pack sum_of_rows(Matrix values, int32_t begin, int32_t end) {
  typename Team::Pack sum{};
  for (int32_t row = begin; row < end; ++row) sum += Team::load(values[row]);
  return sum;
}

// h(v), from the leaves up.
template <class Team>
DAGPOOL_KERNEL void embed_nodes(Team& team, const Model& model, const Tile& tile) {
  const int32_t embed = model.layout.embed;
  const Matrix prepared = output_of(model, tile, kPrep);
  const Matrix messages = output_of(model, tile, kMsg);
  const Matrix update_input = input_of(tile, kUpdate);
  const Matrix nodes = tile.memory.nodes;

  mlp_forward(team, model, tile, kPrep, {0, tile.num_rows()});
  for (int32_t height = 0; height < tile.num_heights; ++height) {
    const Rows rows{tile.first_row(height), tile.first_row(height + 1)};
    if (rows.count() == 0) break;  // and none can be higher
    team.for_each_pack(rows.count(), embed, [&](int32_t at, int32_t column) {
      const int32_t row = rows.begin + at;
      const StageShape shape = model.cluster.dags.stages[tile.memory.row_shape[row]];
      Team::store(update_input[row] + column,
                  height == 0 ? Team::load(prepared[row] + column)
                              : sum_over_links<Team>(model, tile, row, shape.children,
                                                     shape.parents, messages.from(0, column)));
    });
    mlp_forward(team, model, tile, kUpdate, rows);
    if (height > 0) {
      team.for_each_pack(rows.count(), embed, [&](int32_t at, int32_t column) {
        float* h = nodes[rows.begin + at] + column;
        Team::store(h, Team::load(h) + Team::load(prepared[rows.begin + at] + column));
      });
    }
    // A runnable stage has no parent left to hear its message.
    mlp_forward(team, model, tile, kMsg, {rows.begin, tile.first_runnable_row(height)});
  }
}

// y(job) and z.
template <class Team>
DAGPOOL_KERNEL void embed_jobs_and_cluster(Team& team, const Model& model, const Tile& tile) {
  const TileMemory& memory = tile.memory;
  const Matrix row_terms = output_of(model, tile, kJob);
  const Matrix jobs = input_of(tile, kCluster);
  const Matrix job_terms = output_of(model, tile, kCluster);

  mlp_forward(team, model, tile, kJob, {0, tile.num_rows()});
  team.for_each_pack(tile.extent.jobs, model.layout.embed, [&](int32_t job, int32_t column) {
    typename Team::Pack sum{};
    for (int32_t slot = memory.job_first_slot[job]; slot < memory.job_first_slot[job + 1]; ++slot) {
      const int32_t row = memory.slot_row[slot];
      if (row != kNone) sum += Team::load(row_terms[row] + column);
    }
    Team::store(jobs[job] + column, sum * pooling_scale(model, memory.job_rows[job]));
  });

  mlp_forward(team, model, tile, kCluster, {0, tile.extent.jobs});
  team.for_each_pack(tile.num_samples, model.layout.embed, [&](int32_t sample, int32_t column) {
    const Rows own{tile.first_job[sample], tile.first_job[sample + 1]};
    Team::store(memory.cluster[sample] + column,
                sum_of_rows<Team>(job_terms.from(0, column), own.begin, own.end) *
                    pooling_scale(model, own.count()));
  });
}

template <class Team>
DAGPOOL_KERNEL void score_stages(Team& team, const Model& model, const Tile& tile) {
  const TileMemory& memory = tile.memory;
  const int32_t embed = model.layout.embed;
  const Matrix jobs = input_of(tile, kCluster);
  const Matrix input = input_of(tile, kStageHead);  // h | y | z | x

  team.for_each_pack(tile.extent.candidates, embed, [&](int32_t candidate, int32_t column) {
    const int32_t row = memory.candidate_row[candidate];
    const int32_t sample = memory.stage_options.sample[candidate];
    float* h = input[candidate] + column;
    float* y = h + embed;
    float* z = y + embed;
    Team::store(h, Team::load(memory.nodes[row] + column));
    Team::store(y, Team::load(jobs[memory.row_job[row]] + column));
    Team::store(z, Team::load(memory.cluster[sample] + column));
    if (column > 0) return;
    const float* x = memory.nodes[row] + embed;
    for (int at = 0; at < model.layout.features; ++at) z[embed + at] = x[at];
  });
  mlp_forward(team, model, tile, kStageHead, {0, tile.extent.candidates});
}

// Numbers the counts that go with each sample's chosen stage, and gathers their shared input.
template <class Team>
DAGPOOL_KERNEL void list_counts(Team& team, const Model& model, Tile& tile) {
  const TileMemory& memory = tile.memory;
  const int32_t embed = model.layout.embed;
  const int32_t num_executors = model.cluster.num_executors;
  const Matrix jobs = input_of(tile, kCluster);
  const Matrix input = input_of(tile, kCountHead);  // y | z | features

  team.for_each_pack(tile.num_samples, embed, [&](int32_t sample, int32_t column) {
    const int32_t row = memory.candidate_row[tile.stages.choice[sample]];
    const int32_t job = memory.row_job[row];
    float* y = input[sample] + column;
    float* z = y + embed;
    Team::store(y, Team::load(jobs[job] + column));
    Team::store(z, Team::load(memory.cluster[sample] + column));
    if (column > 0) return;
    const float* x = memory.nodes[row] + embed;
    for (int at = 0; at < model.layout.features; ++at) {
      z[embed + at] = at < model.layout.count_features ? x[at] : 0;
    }
    tile.chosen_job[sample] = job;
    tile.counts.first[sample] =
        tile.observations[sample]->cap(job - tile.first_job[sample], num_executors);
  });
  team.exclusive_scan(&tile.counts.first[0], tile.num_samples);
  team.for_each(tile.num_samples, [&](int32_t sample) {
    const int32_t first = tile.counts.first[sample];
    const float step = 1 / static_cast<float>(num_executors);
    for (int32_t count = first; count < tile.counts.first[sample + 1]; ++count) {
      memory.count_options.sample[count] = sample;
      memory.count_fraction[count] = static_cast<float>(count - first) * step;
    }
  });
}

// Needs tile.stages.choice.
template <class Team>
DAGPOOL_KERNEL void score_counts(Team& team, const Model& model, Tile& tile) {
  list_counts(team, model, tile);
  const TileMemory& memory = tile.memory;
  const Mlp& head = model.layout.blocks[kCountHead];
  const Activation activation = head.activation;
  const float* fraction_weight = model.weights + model.layout.count_fraction;
  const Matrix hidden = memory.values[kCountHead].at[1];
  const int32_t num_counts = tile.counts.first[tile.num_samples];

  team.linear(input_of(tile, kCountHead), tile.num_samples, head.layers[0], model.weights,
              Activation{}, memory.count_shared);
  team.for_each_pack(num_counts, head.layers[0].outputs, [&](int32_t count, int32_t column) {
    const auto sum = Team::load(memory.count_shared[memory.count_options.sample[count]] + column) +
                     Team::load(fraction_weight + column) * memory.count_fraction[count];
    Team::store(hidden[count] + column, Team::activate(sum, activation));
  });
  mlp_forward(team, model, tile, kCountHead, {0, num_counts}, 1);
}

}  // namespace dagpool
