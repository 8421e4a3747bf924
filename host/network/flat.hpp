// The flat network, forward and backward: one MLP scores each candidate from its own features, and
// another gives the chosen one a few weights, by which its counts are scored.
//
// It has no rows and no embeddings, and it reads a job's stages only as far as the last that has
// been reached. What waits beyond that is untouched, so its sums come from the workload's tables.
#pragma once

#include <type_traits>

#include "host/network/encode.hpp"
#include "host/network/heads.hpp"

namespace dagpool {

// Notes the job's sums and its candidates, which are numbered from `candidate` on. Returns the
// number after the last.
DAGPOOL_SHARED int32_t survey_job(const Model& model, const Tile& tile, int32_t index,
                                  int32_t candidate) {
  const TileMemory& memory = tile.memory;
  const WorkView& work = model.cluster.work;
  const JobInTile job(model, tile, index);
  int32_t finished = 0;
  double sum = 0;
  double path = 0;
  int32_t at = 0;
  for (;; ++at) {
    const PackedStage stage = job.stages[at];
    const double own = stage.remaining() * job.task_of(model, at);
    sum += own;
    const double below = work.work_below[job.dag.first_stage + at];
    path = greater(path, (own + below) * (stage.finished() ? 0 : 1));
    finished += stage.finished() ? 1 : 0;
    memory.candidate_row[index_if(stage.schedulable(), candidate)] = at;
    candidate += stage.schedulable() ? 1 : 0;
    if (stage.ends_reach() || at + 1 == job.dag.num_stages) break;
  }
  const double factor = job.observation->estimate_factor(job.position);
  memory.job_work[index] =
      static_cast<float>((sum + work.work_after[job.dag.first_stage + at]) * factor);
  memory.job_path[index] = static_cast<float>(path * factor);
  memory.job_rows[index] = job.dag.num_stages - finished;
  return candidate;
}

template <class Set>
DAGPOOL_SHARED void write_candidates(const Model& model, const Tile& tile, int32_t index) {
  const TileMemory& memory = tile.memory;
  const Span candidates{memory.job_first_candidate[index], memory.job_first_candidate[index + 1]};
  if (candidates.count() == 0) return;
  const JobInTile job(model, tile, index);
  const double factor = job.observation->estimate_factor(job.position);
  Features features = job.features(model, tile, index);
  features.job.path = greater(memory.job_path[index], 1e-3F);  // tasks may take no time
  features.job.stages = static_cast<float>(memory.job_rows[index]);
  features.job.candidates = static_cast<float>(candidates.count());
  RowWriter<Set> writer(features);
  constexpr bool kSeesPairs = !std::is_same_v<Set, Features::Flat>;
  const int32_t first = tile.stages.first[memory.job_sample[index]];
  const int32_t shift = waits_before(model, memory.job_sample[index]);
  for (int32_t candidate = candidates.begin + shift; candidate < candidates.end + shift;
       ++candidate) {
    const int32_t at = memory.candidate_row[candidate - shift];
    const int32_t shape = job.dag.first_stage + at;
    auto stage =
        Features::Stage::of(job.stages[at], static_cast<float>(job.task_of(model, at) * factor));
    stage.path = stage.work + static_cast<float>(model.cluster.work.work_below[shape] * factor);
    stage.height = static_cast<float>(model.cluster.dags.stages[shape].height);
    job.write_row(writer, at, stage, input_of(tile, kStageHead).from(candidate),
                  kSeesPairs ? &job.observation->pairs()[candidate - first].measures : nullptr);
    memory.candidate_job[candidate] = index;
    memory.stage_options.sample[candidate] = memory.job_sample[index];
  }
}

// Inlined, three of these would make a GPU's kernels spill registers.
template <class Set, class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void write_flat_features(Team& team, const Model& model,
                                                          const Tile& tile) {
  team.for_each(tile.extent.jobs, [&](int32_t job) { write_candidates<Set>(model, tile, job); });
}

// The columns of the candidates' rows that a signal's features take.
struct SignalColumns {
  using Set = Features::OfSignal;

  DAGPOOL_SHARED SignalColumns(const Model& model, const Tile& tile)
      : rows(input_of(tile, kStageHead)),
        first(model.layout.node_features - Set::kWidth),
        end(round_up(model.layout.node_features, kInputStep)) {}

  template <Level kLevel>
  DAGPOOL_SHARED void write(const Features& features, int32_t row) const {
    Set::for_each<kLevel, kLevel>(features,
                                  [&](int at, float value) { *rows.at(row, first + at) = value; });
  }
  DAGPOOL_SHARED void copy(int32_t from_row, int32_t to_row, int32_t from_column) const {
    for (int32_t at = from_column; at < end; ++at) *rows.at(to_row, at) = *rows.at(from_row, at);
  }

  Matrix rows;
  int32_t first;
  int32_t end;  // of the padding
};

// Each sample's row for waiting holds them, until its other rows have had their copies.
template <class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void write_signal_of_samples(Team& team, const Model& model,
                                                              const Tile& tile) {
  team.for_each(tile.num_samples, [&](int32_t sample) {
    const SignalColumns columns(model, tile);
    const int32_t row = tile.stages.first[sample + 1] - 1;
    for (int32_t at = columns.first; at < columns.end; ++at) *columns.rows.at(row, at) = 0;
    Features features(*tile.observations[sample], 0, model.layout.factors);
    features.signal = &tile.observations[sample]->signal();
    columns.write<Level::kCluster>(features, row);
  });
}

template <class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void write_signal_of_jobs(Team& team, const Model& model,
                                                           const Tile& tile) {
  const TileMemory& memory = tile.memory;
  team.for_each(tile.extent.jobs, [&](int32_t job) {
    const int32_t sample = memory.job_sample[job];
    const Span own{memory.job_first_candidate[job] + sample,
                   memory.job_first_candidate[job + 1] + sample};
    if (own.count() == 0) return;
    const SignalColumns columns(model, tile);
    const Observation& observation = *tile.observations[sample];
    Features features(observation, job - tile.first_job[sample], model.layout.factors);
    features.signal = &observation.signal();
    features.job.work = memory.job_work[job];
    columns.copy(tile.stages.first[sample + 1] - 1, own.begin, columns.first);
    columns.write<Level::kJob>(features, own.begin);
    for (int32_t row = own.begin; row < own.end; ++row) {
      if (row > own.begin) columns.copy(own.begin, row, columns.first);
      if (observation.has_classes())
        features.pair = &observation.pairs()[row - tile.stages.first[sample]].measures;
      columns.write<Level::kPair>(features, row);
    }
  });
}

template <class Team>
[[gnu::noinline]] DAGPOOL_KERNEL void add_waiting(Team& team, const Model& model,
                                                  const Tile& tile) {
  team.for_each(tile.num_samples, [&](int32_t sample) {
    const SignalColumns columns(model, tile);
    const int32_t row = tile.stages.first[sample + 1] - 1;
    columns.copy(tile.stages.first[sample], row, 0);
    *columns.rows.at(row, model.layout.node_features - 1) = 1;
    tile.memory.candidate_job[row] = tile.first_job[sample];
    tile.memory.stage_options.sample[row] = sample;
  });
}

// The wiring that passes.hpp asks for.
struct FlatNetwork {
  template <class Team>
  DAGPOOL_KERNEL static void score_stages(Team& team, const Model& model, Tile& tile, Pass pass) {
    const TileMemory& memory = tile.memory;
    locate_jobs(team, model, tile, pass);
    team.for_each(tile.num_samples, [&](int32_t sample) {
      int32_t candidate = tile.stages.first[sample] - waits_before(model, sample);
      if (sample == 0) memory.job_first_candidate[0] = 0;
      for (int32_t job = tile.first_job[sample]; job < tile.first_job[sample + 1]; ++job) {
        memory.job_first_candidate[job + 1] = candidate = survey_job(model, tile, job, candidate);
      }
    });
    if (model.cluster.num_classes > 0) list_pairs(team, model, tile);
    sum_backlogs(team, tile);
    if (model.layout.variant == Variant::kClasses) {
      write_flat_features<Features::Classes>(team, model, tile);
    } else if (model.layout.variant == Variant::kDispatch) {
      write_flat_features<Features::Dispatch>(team, model, tile);
    } else {
      write_flat_features<Features::Flat>(team, model, tile);
    }
    if (model.layout.waits) {
      write_signal_of_samples(team, model, tile);
      write_signal_of_jobs(team, model, tile);
      add_waiting(team, model, tile);
    }
    mlp_forward(team, model, tile, kStageHead, {0, tile.extent.candidates},
                all_layers(model, kStageHead), {.scores = memory.stage_options.scores});
  }

  template <class Team>
  DAGPOOL_KERNEL static void score_counts(Team& team, const Model& model, Tile& tile) {
    const TileMemory& memory = tile.memory;
    const int32_t width = round_up(model.layout.count_features, kInputStep);
    team.for_each_pack(tile.num_samples, width, [&](int32_t sample, auto columns) {
      const int32_t candidate = tile.stages.choice[sample];
      columns.store(input_of(tile, kCountHead), sample,
                    columns.load(input_of(tile, kStageHead), candidate));
      if (columns.first > 0) return;
      tile.chosen_job[sample] = memory.candidate_job[candidate] - tile.first_job[sample];
      const Observation& observation = *tile.observations[sample];
      const int32_t place = candidate - tile.stages.first[sample];
      tile.counts.first[sample] = place == observation.num_schedulable
                                      ? observation.wait_cap()
                                      : observation.cap(tile.chosen_job[sample], place);
    });
    team.exclusive_scan(&tile.counts.first[0], tile.num_samples);
    mlp_forward(team, model, tile, kCountHead, {0, tile.num_samples},
                all_layers(model, kCountHead));
    for_each_count(team, model, tile,
                   [&](int32_t sample, int32_t option, const float* basis, const float* weights) {
                     float score = 0;
                     for (int at = 0; at < kBasis; ++at) score += weights[at] * basis[at];
                     memory.count_options.scores[option] = score;
                     memory.count_options.sample[option] = sample;
                   });
  }

  template <class Team>
  DAGPOOL_KERNEL static void backward(Team& team, const Model& model, const Tile& tile,
                                      float* gradient) {
    const TileMemory& memory = tile.memory;
    softmax_backward(team, tile, tile.stages, memory.stage_options);
    mlp_backward(team, model, tile, kStageHead, {0, tile.extent.candidates},
                 all_layers(model, kStageHead), {.d_scores = memory.stage_options.scores},
                 gradient);

    softmax_backward(team, tile, tile.counts, memory.count_options);
    const Matrix d_weights = output_of(model, tile, kCountHead);
    team.for_each_pack(tile.num_samples, kPanelWidth, [&](int32_t sample, auto columns) {
      columns.store(d_weights, sample, columns.zero());
    });
    for_each_count(team, model, tile,
                   [&](int32_t /*sample*/, int32_t option, const float* basis, float* sums) {
                     const float d_score = memory.count_options.scores[option];
                     for (int at = 0; at < kBasis; ++at) sums[at] += d_score * basis[at];
                   });
    mlp_backward(team, model, tile, kCountHead, {0, tile.num_samples},
                 all_layers(model, kCountHead), {.d_output = d_weights}, gradient);
  }

 private:
  static constexpr int kBasis = Features::FlatCounts::kWidth;
  static_assert(kBasis > 1 && kBasis <= kPanelWidth, "the count head ends in one panel");

  // Calls visit(sample, option, its features, the sample's outputs of the count head) for each
  // sample's counts in order. It may change those outputs.
  template <class Team, class Visit>
  DAGPOOL_KERNEL static void for_each_count(Team& team, const Model& model, const Tile& tile,
                                            const Visit& visit) {
    team.for_each(tile.num_samples, [&](int32_t sample) {
      Features features(*tile.observations[sample], tile.chosen_job[sample], model.layout.factors);
      float* row = output_of(model, tile, kCountHead).at(sample);
      float outputs[kBasis];  // NOLINT(*-avoid-c-arrays): registers
      for (int at = 0; at < kBasis; ++at) outputs[at] = row[at];
      const Span options{tile.counts.first[sample], tile.counts.first[sample + 1]};
      features.job.cap = static_cast<float>(options.count());
      for (int32_t option = options.begin; option < options.end; ++option) {
        float basis[kBasis];  // NOLINT(*-avoid-c-arrays)
        features.count += 1;
        Features::FlatCounts::write<Level::kCount, Level::kCount>(features, &basis[0]);
        visit(sample, option, &basis[0], &outputs[0]);
      }
      for (int at = 0; at < kBasis; ++at) row[at] = outputs[at];
    });
  }
};

}  // namespace dagpool
