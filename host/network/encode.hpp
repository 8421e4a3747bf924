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

  DAGPOOL_SHARED JobInTile(const Model& model, const Tile& tile, int32_t job) {
    const int32_t sample = tile.memory.job_sample[job];
    observation = tile.observations[sample];
    position = job - tile.first_job[sample];
    first_slot = tile.memory.job_first_slot[job];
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
    memory.slot_row[kNone] = kNone;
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
    memory.job_rows[index] = rows;
    memory.job_first_candidate[index] = candidates;
  });
  team.exclusive_scan(memory.job_first_candidate, tile.extent.jobs);
  team.sort_into_buckets(memory.slot_bucket, tile.extent.slots, 2 * tile.num_heights,
                         memory.bucket_first_row, memory.slot_row);
}

// Notes which stage each of the job's rows and candidates is, and calls write(index of the stage,
// its row's features) for each of its slots.
template <class Write>
DAGPOOL_SHARED void fill_rows(const Model& model, const Tile& tile, int32_t index,
                              const JobInTile& job, const Write& write) {
  const TileMemory& memory = tile.memory;
  const Matrix features = memory.nodes.from(0, model.layout.embed);
  int32_t candidate = memory.job_first_candidate[index];
  for (int32_t at = 0; at < job.dag.num_stages; ++at) {
    const int32_t row = memory.slot_row[job.first_slot + at];
    memory.row_places[row] = {index, job.first_slot, job.first_slot + at, job.dag.first_stage + at};
    const bool schedulable = job.stages[at].schedulable();
    memory.candidate_row[index_if(schedulable, candidate)] = row;
    candidate += schedulable ? 1 : 0;
    write(at, features.at(row));
  }
}

template <class Team>
DAGPOOL_KERNEL void write_features(Team& team, const Model& model, Tile& tile) {
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    const JobFeatures shared(*job.observation, job.position);
    const FeatureFactors factors = model.layout.factors;
    fill_rows(model, tile, index, job, [&](int32_t at, float* x) {
      shared.write_row(job.stages[at], factors, x);
      for (int pad = kNodeFeatures; pad < round_up(kNodeFeatures, kInputStep); ++pad) x[pad] = 0;
    });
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

template <class Team>
DAGPOOL_KERNEL void write_extended_features(Team& team, const Model& model, Tile& tile) {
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
    const Observation& observation = *job.observation;
    const auto factor = static_cast<float>(observation.estimate_factor(job.position));
    const ExtendedFeatures shared(observation, job.position, memory.job_work[index],
                                  static_cast<float>(work.total_work[job.dag.dag]) * factor,
                                  tile.backlog[memory.job_sample[index]], model.layout.factors);
    fill_rows(model, tile, index, job, [&](int32_t at, float* x) {
      shared.write_row(
          job.stages[at],
          static_cast<float>(work.initial_estimates[job.dag.first_stage + at]) * factor,
          memory.slot_path[job.first_slot + at] * factor, x);
      if (model.layout.variant == Variant::kObjectives) {
        shared.write_terms(observation.facts()[job.position], observation.moment().now, x);
      }
    });
  });
}

// Inlined, it would make a GPU's kernels spill registers.
template <class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void write_relative_features(Team& team, const Model& model,
                                                              Tile& tile) {
  const TileMemory& memory = tile.memory;
  const WorkView& work = model.cluster.work;
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    float* path = memory.slot_path + job.first_slot;
    float work_left = 0;
    weigh_paths(job.stages, job.dag, model.cluster, path, [&](int32_t at) {
      work_left += RelativeFeatures::work_of(job.stages[at]);
      return RelativeFeatures::span_of(job.stages[at], job.observation->num_executors);
    });
    memory.job_work[index] = work_left;
  });
  sum_backlogs(team, tile);
  team.for_each(tile.extent.jobs, [&](int32_t index) {
    const JobInTile job(model, tile, index);
    const float factor = job.observation->facts()[job.position].estimate_factor;
    float longest = 0;
    for (int32_t at = 0; at < job.dag.num_stages; ++at) {
      longest = greater(longest, memory.slot_path[job.first_slot + at]);
    }
    const RelativeFeatures shared(
        *job.observation, job.position, job.dag.dag >= work.first_unknown,
        {memory.job_work[index], longest, static_cast<float>(work.total_work[job.dag.dag]) * factor,
         job.num_running()},
        tile.backlog[memory.job_sample[index]]);
    fill_rows(model, tile, index, job, [&](int32_t at, float* x) {
      shared.write_row(job.stages[at], job.facts_of(at), memory.slot_path[job.first_slot + at], x);
    });
  });
}

template <class Team>
DAGPOOL_KERNEL void encode(Team& team, const Model& model, Tile& tile, Pass pass) {
  locate_jobs(team, model, tile, pass);
  order_rows(team, model, tile);
  if (model.layout.variant == Variant::kRelative) {
    write_relative_features(team, model, tile);
  } else if (model.layout.extended()) {
    write_extended_features(team, model, tile);
  } else {
    write_features(team, model, tile);
  }
  const TileMemory& memory = tile.memory;
  team.for_each(tile.extent.candidates, [&](int32_t candidate) {
    const int32_t job = memory.row_places[memory.candidate_row[candidate]].job;
    memory.candidate_job[candidate] = job;
    memory.stage_options.sample[candidate] = memory.job_sample[job];
  });
}

}  // namespace dagpool
