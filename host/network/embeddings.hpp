// The embeddings of an encoded tile's rows (h), jobs (y) and observations (z), forward and
// backward. Decima's network has seven MLPs, with 20,802 parameters at the widths of
// config/tpch.yaml. Here E is the number of executors, and | joins vectors:
//
//   h(v)   = update(prep(x(v)))                      if v has no child
//   h(v)   = prep(x(v)) + update(Σ msg(h(child)))    otherwise
//   y(job) = Σ job(x(v) | h(v))                      over its stages
//   z      = Σ cluster(y(job))                       over all jobs
//
//   score of a stage         = stage head(x | h | y | z)
//   score of i + 1 executors = count head(the first three of x | y | z | i / E)
//
// In the other graph networks, y and z are means, and the count head gets all of x. `relative`
// replaces i / E with the ratio R(i + 1, cap - i), and the feature scales have no effect on it.
#pragma once

#include "host/network/mlp.hpp"

namespace dagpool {

// Makes the spare row add nothing to a sum.
template <class Team>
DAGPOOL_KERNEL void clear_spare_row(Team& team, Matrix values, int32_t width) {
  team.for_each_pack(1, width, [=](int32_t /*row*/, auto columns) {
    columns.store(values, kNone, columns.zero());
  });
}

// The sum of `values` over the row's children, all of which are unfinished. It has at least one.
template <class Columns>
DAGPOOL_IN_KERNEL auto sum_over_children(Columns columns, DagView dags, const TileMemory& memory,
                                         int32_t row, Matrix values) {
  const RowPlace place = memory.row_places[row];
  const StageShape shape = dags.stages[place.shape];
  const int32_t* row_of = memory.slot_row + place.slot;
  auto sum = columns.load(values, row_of[dags.links[shape.children]]);
  for (int32_t link = shape.children + 1; link < shape.parents; ++link) {
    sum += columns.load(values, row_of[dags.links[link]]);
  }
  return sum;
}

// The same over its unfinished parents. It has at least one, and the spare row must be clear.
template <class Columns>
DAGPOOL_IN_KERNEL auto sum_over_parents(Columns columns, DagView dags, const TileMemory& memory,
                                        int32_t row, Matrix values) {
  const RowPlace place = memory.row_places[row];
  const StageShape shape = dags.stages[place.shape];
  const auto term = [&](int32_t link, bool counts) {
    const int32_t parent = place.slot + dags.links[link];
    const int32_t shown = index_if(parent >= place.first_slot, parent);
    return columns.load(values, memory.slot_row[index_if(counts, shown)]);
  };
  // Nearly all stages have one parent or two, and those take no branch.
  auto sum = term(shape.parents, true) + term(shape.end - 1, shape.end - 1 > shape.parents);
  for (int32_t link = shape.parents + 1; link < shape.end - 1; ++link) sum += term(link, true);
  return sum;
}

// h(v), from the leaves up. It starts as prep(x(v)). Unlike spark-sched-sim, this updates leaves
// even in an observation without edges, so that acting and learning agree.
template <class Team>
DAGPOOL_KERNEL void embed_nodes(Team& team, const Model& model, const Tile& tile) {
  const TileMemory& memory = tile.memory;
  const Matrix messages = output_of(model, tile, kMsg);
  const Matrix update_input = input_of(tile, kUpdate);

  mlp_forward(team, model, tile, kPrep, {0, tile.num_rows()}, all_layers(model, kPrep));
  for (int32_t height = 0; height < tile.num_heights; ++height) {
    const Span rows{tile.first_row(height), tile.first_row(height + 1)};
    if (rows.count() == 0) break;  // and none can be higher
    team.for_each_pack(rows.count(), model.layout.embed, [&](int32_t at, auto columns) {
      const int32_t row = rows.begin + at;
      columns.store(update_input, row,
                    height == 0
                        ? columns.load(memory.nodes, row)
                        : sum_over_children(columns, model.cluster.dags, memory, row, messages));
    });
    mlp_forward(team, model, tile, kUpdate, rows, all_layers(model, kUpdate),
                {.to_last = {height == 0 ? Matrix{} : memory.nodes}});
    // A runnable stage has no parent left to hear its message.
    mlp_forward(team, model, tile, kMsg, {rows.begin, tile.first_runnable_row(height)},
                all_layers(model, kMsg));
  }
}

// From the roots down. d_nodes starts with all of dh but what comes through messages.
template <class Team>
DAGPOOL_KERNEL void nodes_backward(Team& team, const Model& model, const Tile& tile,
                                   float* gradient) {
  const TileMemory& memory = tile.memory;
  const Matrix d_messages = output_of(model, tile, kMsg);
  const Matrix d_update_input = input_of(tile, kUpdate);

  clear_spare_row(team, d_update_input, model.layout.embed);
  for (int32_t height = tile.num_heights - 1; height >= 0; --height) {
    const Span rows{tile.first_row(height), tile.first_row(height + 1)};
    const Span senders{rows.begin, tile.first_runnable_row(height)};
    if (rows.count() == 0) continue;
    team.for_each_pack(senders.count(), model.layout.embed, [&](int32_t at, auto columns) {
      const int32_t row = senders.begin + at;
      columns.store(d_messages, row,
                    sum_over_parents(columns, model.cluster.dags, memory, row, d_update_input));
    });
    mlp_backward(team, model, tile, kMsg, senders, all_layers(model, kMsg),
                 {.d_output = d_messages, .d_input = memory.d_nodes, .into = Into::kAdd}, gradient);
    // A leaf's prep goes into its update, while the others' is added to h. Either way d_nodes ends
    // up as the gradient of prep.
    mlp_backward(
        team, model, tile, kUpdate, rows, all_layers(model, kUpdate),
        {.d_output = memory.d_nodes, .d_input = height == 0 ? memory.d_nodes : d_update_input},
        gradient);
  }
  mlp_backward(team, model, tile, kPrep, {0, tile.num_rows()}, all_layers(model, kPrep),
               {.d_output = memory.d_nodes}, gradient);
}

// An MLP whose results are summed over groups of its rows: a job's rows, or a sample's jobs. Its
// last layer comes after the sum.
struct Pooling {
  Block block;
  int32_t num_members;
  int32_t num_groups;
  Matrix sums;
};

DAGPOOL_SHARED Pooling rows_into_jobs(const Tile& tile) {
  return {kJob, tile.num_rows(), tile.extent.jobs, tile.memory.row_sums};
}

DAGPOOL_SHARED Pooling jobs_into_samples(const Tile& tile) {
  return {kCluster, tile.extent.jobs, tile.num_samples, tile.memory.job_sums};
}

DAGPOOL_SHARED int32_t group_of(const Tile& tile, const Pooling& pooling, int32_t member) {
  return pooling.block == kJob ? tile.memory.row_places[member].job
                               : tile.memory.job_sample[member];
}

DAGPOOL_SHARED int32_t size_of_group(const Tile& tile, const Pooling& pooling, int32_t group) {
  return pooling.block == kJob ? tile.memory.job_rows[group]
                               : tile.first_job[group + 1] - tile.first_job[group];
}

// sum_of(columns, values, group) adds up a group's rows, and may count on a clear spare row.
template <class Team, class SumOf>
DAGPOOL_KERNEL void pool(Team& team, const Model& model, const Tile& tile, const Pooling& pooling,
                         const SumOf& sum_of) {
  const Layer& last = model.layout.blocks[pooling.block].last();
  const Matrix hidden = last_hidden_of(model, tile, pooling.block);
  mlp_forward(team, model, tile, pooling.block, {0, pooling.num_members},
              hidden_layers(model, pooling.block));
  clear_spare_row(team, hidden, last.learned_inputs);
  team.for_each_pack(pooling.num_groups, last.learned_inputs, [&](int32_t group, auto columns) {
    const int32_t size = size_of_group(tile, pooling, group);
    const float scale = pooling_scale(model, size);
    columns.store(pooling.sums, group, sum_of(columns, hidden, group) * scale);
    if (columns.first > 0) return;
    pooling.sums.from(0, last.learned_inputs)
        .set_lone_input(group, static_cast<float>(size) * scale);
  });
  team.linear(pooling.sums, pooling.num_groups, last, model.weights, Activation{}, Addend{},
              output_of(model, tile, pooling.block));
}

template <class Team>
DAGPOOL_KERNEL void pool_backward(Team& team, const Model& model, const Tile& tile,
                                  const Pooling& pooling, MlpGradients ends, float* gradient) {
  const Mlp& mlp = model.layout.blocks[pooling.block];
  const Matrix hidden = last_hidden_of(model, tile, pooling.block);
  layer_backward(team, model, mlp.last(), pooling.sums, ends.d_output, pooling.num_groups,
                 pooling.sums, gradient);
  team.for_each_pack(
      pooling.num_members, mlp.last().learned_inputs, [&](int32_t member, auto columns) {
        const int32_t group = group_of(tile, pooling, member);
        const float scale = pooling_scale(model, size_of_group(tile, pooling, group));
        columns.store(hidden, member,
                      columns.load(pooling.sums, group) * scale *
                          columns.load(hidden, member).derivative(mlp.activation));
      });
  ends.d_output = hidden;
  mlp_backward(team, model, tile, pooling.block, {0, pooling.num_members},
               hidden_layers(model, pooling.block), ends, gradient);
}

// y(job) and z.
template <class Team>
DAGPOOL_KERNEL void embed_jobs_and_cluster(Team& team, const Model& model, const Tile& tile) {
  const TileMemory& memory = tile.memory;
  pool(team, model, tile, rows_into_jobs(tile), [&](auto columns, Matrix values, int32_t job) {
    auto sum = columns.zero();
    for (int32_t slot = memory.job_first_slot[job]; slot < memory.job_first_slot[job + 1]; ++slot) {
      sum += columns.load(values, memory.slot_row[slot]);
    }
    return sum;
  });
  pool(team, model, tile, jobs_into_samples(tile),
       [&](auto columns, Matrix values, int32_t sample) {
         return sum_of_rows(columns, values, tile.first_job[sample], tile.first_job[sample + 1]);
       });
}

// Takes the gradients that the heads have left, and leaves in d_nodes all of dh but what comes
// through messages.
template <class Team>
DAGPOOL_KERNEL void jobs_and_cluster_backward(Team& team, const Model& model, const Tile& tile,
                                              float* gradient) {
  const TileMemory& memory = tile.memory;
  const int32_t embed = model.layout.embed;
  const auto add = [](auto columns, Matrix to, int32_t to_row, Matrix from, int32_t from_row) {
    columns.store(to, to_row, columns.load(to, to_row) + columns.load(from, from_row));
  };

  team.for_each_pack(tile.num_samples, embed, [&](int32_t sample, auto columns) {
    add(columns, memory.d_jobs, tile.chosen_job[sample], memory.count_input, sample);
    add(columns, memory.cluster, sample, memory.count_input.from(0, embed), sample);
  });
  pool_backward(team, model, tile, jobs_into_samples(tile),
                {.d_output = memory.cluster, .d_input = memory.d_jobs, .into = Into::kAdd},
                gradient);
  pool_backward(team, model, tile, rows_into_jobs(tile),
                {.d_output = memory.d_jobs, .d_input = memory.d_nodes}, gradient);
  // A stage's pairs share its row. The first adds them all, or on a GPU they would race.
  const int32_t end = tile.extent.candidates;
  team.for_each_pack(end, embed, [&](int32_t first, auto columns) {
    const int32_t row = memory.candidate_row[first];
    if (first > 0 && memory.candidate_row[first - 1] == row) return;
    for (int32_t at = first; at < end && memory.candidate_row[at] == row; ++at) {
      add(columns, memory.d_nodes, row, input_of(tile, kStageHead), at);
    }
  });
}

}  // namespace dagpool
