// Graph encoding: from a tile's packed observations to feature rows, ordered for message passing.
//
// A stage's descendants are unfinished while it is, so its height is its template's and never
// changes. Sorting the rows by height makes each step of message passing one contiguous range.
#pragma once

#include <cmath>

#include "host/network/tile.hpp"
#include "host/observation/features.hpp"

namespace dagpool {

// One job of a tile.
struct JobInTile {
  const Observation* observation;
  int32_t position;  // in its observation
  int32_t first_slot;
  DagShape dag;
  const PackedStage* stages;
  int32_t num_columns;  // of its observation, if the network reads them

  DAGPOOL_SHARED JobInTile(const Model& model, const Tile& tile, int32_t job) {
    const int32_t sample = tile.memory.job_sample[job];
    observation = tile.observations[sample];
    position = job - tile.first_job[sample];
    first_slot = tile.memory.job_first_slot[job];
    num_columns = model.layout.own_features;
    dag = model.cluster.dags.tails[tile.memory.job_first_shape[job]];
    stages = observation->stages() + (first_slot - tile.first_slot[sample]);
  }

  // These two need an observation with facts.
  [[nodiscard]] DAGPOOL_SHARED StageFacts facts_of(int32_t stage) const {
    return observation->stage_facts()[stages - observation->stages() + stage];
  }
  [[nodiscard]] DAGPOOL_SHARED int32_t num_running() const {
    int32_t count = 0;
    for (int32_t at = 0; at < dag.num_stages; ++at) count += facts_of(at).running;
    return count;
  }

  // The ms of a stage's task, before the estimate_factor. An unknown job has only measurements.
  [[nodiscard]] DAGPOOL_SHARED double task_of(const Model& model, int32_t stage) const {
    const WorkView& work = model.cluster.work;
    return dag.dag >= work.first_unknown ? stages[stage].latest
                                         : work.initial_estimates[dag.first_stage + stage];
  }

  // Once the tile has its jobs' work and its backlogs. `index` is this job's.
  [[nodiscard]] DAGPOOL_SHARED Features features(const Model& model, const Tile& tile,
                                                 int32_t index) const {
    const WorkView& work = model.cluster.work;
    Features features(*observation, position, model.layout.factors,
                      tile.backlog[tile.memory.job_sample[index]]);
    features.job.is_unknown = dag.dag >= work.first_unknown;
    features.job.work = tile.memory.job_work[index];
    features.job.total_work = static_cast<float>(work.total_work[dag.dag]) *
                              static_cast<float>(observation->estimate_factor(position));
    return features;
  }

  // Into the first row of `out`: the set's features of stage `at`, the user's own, and padding.
  template <class Set>
  DAGPOOL_SHARED void write_row(RowWriter<Set>& writer, int32_t at, const Features::Stage& stage,
                                Matrix out, const PairMeasures* pair = nullptr) const {
    constexpr int kPadded = round_up(Set::kWidth, kInputStep);
    float x[kPadded] = {};  // NOLINT(*-avoid-c-arrays): registers
    writer.write(stage, &x[0], pair);
    DAGPOOL_UNROLL
    for (int column = 0; column < kPadded; ++column) *out.at(0, column) = x[column];
    if (num_columns == 0) return;
    const float* own =
        observation->columns() + (stages - observation->stages() + at) * ptrdiff_t{num_columns};
    for (int column = Set::kWidth; column < round_up(Set::kWidth + num_columns, kInputStep);
         ++column) {
      *out.at(0, column) = column - Set::kWidth < num_columns ? own[column - Set::kWidth] : 0;
    }
  }
};

template <class Team>
DAGPOOL_KERNEL void locate_jobs(Team& team, const Model& model, Tile& tile, Pass pass) {
  const TileMemory& memory = tile.memory;
  team.for_each(tile.num_samples, [&](int32_t sample) {
    const PackedJob* packed = tile.observations[sample]->jobs();
    int32_t slot = tile.first_slot[sample];
    int32_t heights = 0;
    for (int32_t job = tile.first_job[sample]; job < tile.first_job[sample + 1]; ++job) {
      const DagShape dag = (packed++)->dag(model.cluster.dags);
      memory.job_sample[job] = sample;
      memory.job_first_shape[job] = dag.first_stage;
      memory.job_first_slot[job] = slot;
      slot += dag.num_stages;
      heights = greater(heights, dag.num_heights);
    }
    tile.heights[sample] = heights;
  });
  team.for_each(1, [&](int32_t /*index*/) {
    memory.job_first_slot[tile.extent.jobs] = tile.extent.slots;
    tile.pass = pass;
    tile.num_heights = 0;
    for (int32_t sample = 0; sample < tile.num_samples; ++sample) {
      tile.num_heights = greater(tile.num_heights, tile.heights[sample]);
    }
  });
}

template <class Team>
DAGPOOL_KERNEL void order_rows(Team& team, const Model& model, Tile& tile) {
  const TileMemory& memory = tile.memory;
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    const StageShape* shapes = model.cluster.dags.stages + job.dag.first_stage;
    int32_t rows = 0;
    int32_t candidates = 0;
    for (int32_t at = 0; at < job.dag.num_stages; ++at) {
      const PackedStage stage = job.stages[at];
      const int32_t bucket = 2 * shapes[at].height + (stage.runnable() ? 1 : 0);
      memory.slot_bucket[job.first_slot + at] = index_if(!stage.finished(), bucket);
      rows += stage.finished() ? 0 : 1;
      candidates += stage.schedulable() ? 1 : 0;
    }
    if (index == 0) memory.slot_row[kNone] = kNone;
    memory.job_rows[index] = rows;
    memory.job_first_candidate[index] = candidates;
  });
  team.exclusive_scan(memory.job_first_candidate, tile.extent.jobs);
  team.sort_into_buckets(memory.slot_bucket, tile.extent.slots, 2 * tile.num_heights,
                         memory.bucket_first_row, memory.slot_row);
}

// Writes the features of the job's rows, and notes which stage each of its rows and candidates is.
// stage_at(index of a stage) gives what the formulas need of it.
template <class Set, class StageAt>
DAGPOOL_SHARED void fill_rows(const Model& model, const Tile& tile, int32_t index,
                              const JobInTile& job, const Features& of_job,
                              const StageAt& stage_at) {
  const TileMemory& memory = tile.memory;
  const Matrix features = memory.nodes.from(0, model.layout.embed);
  RowWriter<Set> writer(of_job);
  int32_t candidate = memory.job_first_candidate[index];
  for (int32_t at = 0; at < job.dag.num_stages; ++at) {
    const int32_t row = memory.slot_row[job.first_slot + at];
    memory.row_places[row] = {index, job.first_slot, job.first_slot + at, job.dag.first_stage + at};
    const bool schedulable = job.stages[at].schedulable();
    memory.candidate_row[index_if(schedulable, candidate)] = row;
    candidate += schedulable ? 1 : 0;
    job.write_row(writer, at, stage_at(at), features.from(row));
  }
}

// These functions would make a GPU's kernels spill registers if they were inlined.
template <class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void write_decimas_features(Team& team, const Model& model,
                                                             Tile& tile) {
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    fill_rows<Features::Decima>(model, tile, index, job,
                                Features(*job.observation, job.position, model.layout.factors),
                                [&](int32_t at) { return Features::Stage::of(job.stages[at]); });
  });
}

// Puts the pairs in the place of the schedulable stages as the candidates. A stage has at least
// one.
template <class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void list_pairs(Team& team, const Model& model, const Tile& tile) {
  const TileMemory& memory = tile.memory;
  team.for_each(tile.num_samples, [&](int32_t sample) {
    const Pair* pair = tile.observations[sample]->pairs();
    int32_t candidate = tile.stages.first[sample] - waits_before(model, sample);
    const int32_t end = candidate + tile.observations[sample]->num_schedulable;
    for (int32_t job = tile.first_job[sample]; job < tile.first_job[sample + 1]; ++job) {
      const int32_t position = job - tile.first_job[sample];
      for (; candidate < end && pair->job == position; ++candidate) {
        const int32_t slot = tile.first_slot[sample] + (pair++)->slot;
        memory.candidate_row[candidate] =
            model.layout.flat() ? slot - memory.job_first_slot[job] : memory.slot_row[slot];
      }
      memory.job_first_candidate[job + 1] = candidate;
    }
  });
}

// For each stage of one job, the most weight_of(index of a stage) on a path from it to the end.
template <class WeightOf>
DAGPOOL_SHARED void weigh_paths(const PackedStage* stages, DagShape dag, const ClusterView& cluster,
                                float* path, const WeightOf& weight_of) {
  const int32_t* leaves_first = cluster.work.leaves_first + dag.first_stage;
  for (int32_t turn = -dag.skipped; turn < dag.num_stages; ++turn) {
    const int32_t at = leaves_first[turn] - dag.skipped;
    if (at < 0) continue;
    path[at] = 0;
    if (stages[at].finished()) continue;
    const StageShape shape = cluster.dags.stages[dag.first_stage + at];
    float below = 0;
    for (int32_t link = shape.children; link < shape.parents; ++link) {
      below = greater(below, path[at + cluster.dags.links[link]]);
    }
    path[at] = below + weight_of(at);
  }
}

// From each job's work.
template <class Team>
DAGPOOL_KERNEL void sum_backlogs(Team& team, Tile& tile) {
  const TileMemory& memory = tile.memory;
  team.for_each(tile.num_samples, [&](int32_t sample) {
    Backlog backlog{0, INFINITY};
    for (int32_t job = tile.first_job[sample]; job < tile.first_job[sample + 1]; ++job) {
      backlog.total += memory.job_work[job];
      if (memory.job_first_candidate[job + 1] > memory.job_first_candidate[job]) {
        backlog.least = lesser(backlog.least, memory.job_work[job]);
      }
    }
    tile.backlog[sample] = backlog;
  });
}

template <class Set, class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void write_estimated_features(Team& team, const Model& model,
                                                               Tile& tile) {
  const TileMemory& memory = tile.memory;
  const WorkView& work = model.cluster.work;
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    weigh_paths(job.stages, job.dag, model.cluster, memory.slot_path + job.first_slot,
                [&](int32_t at) {
                  return static_cast<float>(job.stages[at].remaining() *
                                            work.initial_estimates[job.dag.first_stage + at]);
                });
    memory.job_work[index] = static_cast<float>(unlaunched_work(job.stages, job.dag, work) *
                                                job.observation->estimate_factor(job.position));
  });
  sum_backlogs(team, tile);
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    const auto factor = static_cast<float>(job.observation->estimate_factor(job.position));
    fill_rows<Set>(model, tile, index, job, job.features(model, tile, index), [&](int32_t at) {
      const auto task = static_cast<float>(work.initial_estimates[job.dag.first_stage + at]);
      return Features::Stage::of(job.stages[at], task * factor,
                                 memory.slot_path[job.first_slot + at] * factor);
    });
  });
}

template <class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void write_relative_features(Team& team, const Model& model,
                                                              Tile& tile) {
  const TileMemory& memory = tile.memory;
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    float* path = memory.slot_path + job.first_slot;
    float work_left = 0;
    weigh_paths(job.stages, job.dag, model.cluster, path, [&](int32_t at) {
      const MeasuredStage stage(job.stages[at]);
      work_left += stage.work;
      return stage.span(job.observation->num_executors);
    });
    memory.job_work[index] = work_left;
  });
  sum_backlogs(team, tile);
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    const float* paths = memory.slot_path + job.first_slot;
    Features features = job.features(model, tile, index);
    features.job.running = static_cast<float>(job.num_running());
    for (int32_t at = 0; at < job.dag.num_stages; ++at) {
      features.job.path = greater(features.job.path, paths[at]);
    }
    fill_rows<Features::Relative>(model, tile, index, job, features, [&](int32_t at) {
      const MeasuredStage measured(job.stages[at]);
      auto stage = Features::Stage::of(job.stages[at], measured.task, paths[at]);
      stage.work = measured.work;
      stage.running = static_cast<float>(job.facts_of(at).running);
      stage.ended = static_cast<float>(job.facts_of(at).ended);
      return stage;
    });
  });
}

template <class Team>
DAGPOOL_KERNEL void encode(Team& team, const Model& model, Tile& tile, Pass pass) {
  locate_jobs(team, model, tile, pass);
  order_rows(team, model, tile);
  if (model.layout.variant == Variant::kRelative) {
    write_relative_features(team, model, tile);
  } else if (model.layout.variant == Variant::kObjectives) {
    write_estimated_features<Features::Objectives>(team, model, tile);
  } else if (model.layout.extended()) {
    write_estimated_features<Features::Extended>(team, model, tile);
  } else {
    write_decimas_features(team, model, tile);
  }
  if (model.cluster.num_classes > 0) list_pairs(team, model, tile);
  const TileMemory& memory = tile.memory;
  team.for_each(tile.extent.candidates, [&](int32_t candidate) {
    const int32_t job = memory.row_places[memory.candidate_row[candidate]].job;
    memory.candidate_job[candidate] = job;
    memory.stage_options.sample[candidate] = memory.job_sample[job];
  });
}

}  // namespace dagpool
