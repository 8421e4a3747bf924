// A tile is a few observations that go through the whole network together, with all their
// intermediate values. On a CPU a thread works on one, which stays in its cache; on a GPU a block.
//
// Five kinds of thing are numbered across a tile, each in order of sample:
//   slots       the stages of its jobs, some finished ones too, as the observations hold them
//   rows        the unfinished stages; these alone are in another order, by height in the DAG
//   candidates  the schedulable stages, or with classes the pairs; then waiting, if it is a choice
//   counts      the numbers of executors that each sample's chosen stage may be given
//   knots       the values of i / E at which the count head is computed (interpolation.hpp)
#pragma once

#include <cstddef>

#include "host/network/layout.hpp"
#include "host/observation/scheduler.hpp"

namespace dagpool {

inline constexpr int kMaxTileSamples = 32;

// How much room some observations take.
struct Extent {
  int32_t jobs = 0;
  int32_t slots = 0;
  int32_t candidates = 0;
  int32_t counts = 0;  // at most

  // In a network that `waits`, or one that does not.
  DAGPOOL_SHARED static Extent of(const Observation& observation, bool waits) {
    return {observation.num_jobs, observation.num_stages,
            observation.num_schedulable + (waits ? 1 : 0), observation.committable};
  }
  // At most, in any network.
  DAGPOOL_SHARED static Extent of(const Observation& observation) {
    return of(observation, observation.has_signal());
  }
  [[nodiscard]] DAGPOOL_SHARED Extent plus(const Extent& other) const {
    return {jobs + other.jobs, slots + other.slots, candidates + other.candidates,
            counts + other.counts};
  }
  [[nodiscard]] DAGPOOL_SHARED Extent widened(const Extent& other) const {
    return {greater(jobs, other.jobs), greater(slots, other.slots),
            greater(candidates, other.candidates), greater(counts, other.counts)};
  }
  // A capacity that holds `needed`, with room to spare wherever it had to grow.
  [[nodiscard]] Extent grown_for(const Extent& needed) const {
    const auto grown = [](int32_t have, int32_t need) {
      return need <= have ? have : need + need / 2;
    };
    return {grown(jobs, needed.jobs), grown(slots, needed.slots),
            grown(candidates, needed.candidates), grown(counts, needed.counts)};
  }
  [[nodiscard]] DAGPOOL_SHARED bool within(const Extent& other) const {
    return jobs <= other.jobs && slots <= other.slots && candidates <= other.candidates &&
           counts <= other.counts;
  }
};

// NOLINTBEGIN(*-avoid-c-arrays): CUDA kernels cannot call std::array's members.

// at[0] is an MLP's input and at[i + 1] the output of its layer i. The backward pass overwrites the
// hidden values with their gradients.
struct MlpValues {
  Matrix at[kMaxKernelLayers + 1];
};

// A head's options, as entries of TileMemory: candidates or counts.
struct Options {
  int32_t* sample;
  float* scores;  // then their log-probabilities, then their gradients
  float* probs;
};

// Which stage a row is.
struct RowPlace {
  int32_t job;
  int32_t first_slot;  // of the job
  int32_t slot;
  int32_t shape;  // into DagView::stages
};

// The arrays whose sizes depend on the observations. plan_tile_memory lays them out.
//
// Each has a spare entry or row at kNone. A loop reads or writes that one where it would otherwise
// skip a stage by a branch, which no processor could predict.
struct TileMemory {
  int32_t* job_sample;
  int32_t* job_first_shape;      // into DagView::stages
  int32_t* job_first_slot;       // [jobs + 1]
  int32_t* job_first_candidate;  // [jobs + 1]
  int32_t* job_rows;
  float* job_work;  // ms of unlaunched tasks; not for Decima's features, nor is slot_path
  float* job_path;  // for the flat network
  float* slot_path;
  int32_t* slot_bucket;  // 2 * height, + 1 if runnable; kNone if finished
  int32_t* slot_row;     // kNone if finished
  int32_t* bucket_first_row;
  RowPlace* row_places;
  int32_t* candidate_row;  // in the flat network, the stage's index in its job
  int32_t* candidate_job;
  int32_t* knot_sample;
  Options stage_options;
  Options count_options;

  // Where a matrix has no d_ twin, the backward pass overwrites it with its gradient.
  Matrix nodes;           // [rows, h | x]
  Matrix d_nodes;         // [rows, h]
  Matrix d_jobs;          // [jobs, y]
  Matrix cluster;         // [samples, z]
  Matrix row_sums;        // [jobs, the job MLP's last hidden width | the number of terms]
  Matrix job_sums;        // [samples, likewise for the cluster MLP]
  Matrix stage_z_terms;   // [samples, the heads' first width]
  Matrix stage_yz_terms;  // [jobs, the same]
  Matrix count_input;     // [samples, y | z | features]
  Matrix count_terms;     // [samples, the heads' first width]
  Matrix knot_sums;       // [knots, the heads' second width]
  Matrix knot_shares;     // [counts, its sample's knots]
  MlpValues values[kNumBlocks];
};

// kNone if the condition is false, without a branch.
DAGPOOL_SHARED int32_t index_if(bool condition, int32_t index) {
  return index | (static_cast<int32_t>(condition) - 1);
}

// A softmax for each sample.
struct Distributions {
  int32_t first[kMaxTileSamples + 1];  // into the head's Options
  int32_t choice[kMaxTileSamples];     // likewise
  float entropy[kMaxTileSamples];
};

enum class Pass : uint8_t { kAct, kScore, kLearn };

struct Tile {
  Pass pass;
  int32_t num_samples;
  Extent extent;
  int32_t num_heights;
  const Observation* observations[kMaxTileSamples];
  int64_t index[kMaxTileSamples];  // the caller's name for the sample
  int32_t first_job[kMaxTileSamples + 1];
  int32_t first_slot[kMaxTileSamples];
  int32_t heights[kMaxTileSamples];
  int32_t chosen_job[kMaxTileSamples];
  int32_t first_knot[kMaxTileSamples + 1];
  Backlog backlog[kMaxTileSamples];
  Distributions stages;
  Distributions counts;

  // The sample's loss, and its derivatives by log-probability and by the sum of the two entropies.
  float policy_loss[kMaxTileSamples];
  float entropy[kMaxTileSamples];
  float kl[kMaxTileSamples];
  float d_log_prob[kMaxTileSamples];
  float d_entropy[kMaxTileSamples];
  bool is_clipped[kMaxTileSamples];

  TileMemory memory;

  DAGPOOL_SHARED void clear() {
    num_samples = 0;
    extent = {};
    first_job[0] = stages.first[0] = 0;
  }

  // The first sample is taken whatever its size, so memory must hold the budget and the largest.
  DAGPOOL_SHARED bool add(const Observation* observation, const Extent& size, int64_t name,
                          const Extent& budget) {
    const Extent total = extent.plus(size);
    if (num_samples == kMaxTileSamples || (num_samples > 0 && !total.within(budget))) return false;
    observations[num_samples] = observation;
    index[num_samples] = name;
    first_slot[num_samples] = extent.slots;
    extent = total;
    ++num_samples;
    first_job[num_samples] = total.jobs;
    stages.first[num_samples] = total.candidates;
    return true;
  }

  [[nodiscard]] DAGPOOL_SHARED int32_t first_row(int32_t height) const {
    return memory.bucket_first_row[ptrdiff_t{2} * height];
  }
  // Rows of one height that have an unfinished parent come before those that have none.
  [[nodiscard]] DAGPOOL_SHARED int32_t first_runnable_row(int32_t height) const {
    return memory.bucket_first_row[ptrdiff_t{2} * height + 1];
  }
  [[nodiscard]] DAGPOOL_SHARED int32_t num_rows() const { return first_row(num_heights); }
};

// NOLINTEND(*-avoid-c-arrays)

// All that the kernels read besides the tile. The pointers are in the kernels' own memory.
struct Model {
  Layout layout;
  const float* weights;
  ClusterView cluster;
};

// Interpolation needs a smooth activation, evenly spaced inputs, and a second hidden layer to save.
DAGPOOL_SHARED bool interpolates_counts(const Layout& layout) {
  const Mlp& head = layout.blocks[kCountHead];
  return head.activation.is_tanh && layout.variant != Variant::kRelative && head.num_layers > 2;
}

// Slots take no room in the flat network's tiles, so they do not limit those.
DAGPOOL_SHARED Extent budget_for(const Layout& layout, Extent budget) {
  if (layout.flat()) budget.slots = limits::kStagesInObservation;
  return budget;
}

// `job_first_candidate` and `candidate_row` leave waiting out of their numbers, which makes those
// of a sample this much smaller.
DAGPOOL_SHARED int32_t waits_before(const Model& model, int32_t sample) {
  return model.layout.waits ? sample : 0;
}

// The factor on a sum over `count` rows or jobs.
DAGPOOL_SHARED float pooling_scale(const Model& model, int32_t count) {
  return model.layout.extended() ? 1 / static_cast<float>(count) : 1;
}

inline constexpr size_t kTileAlignment = 128;

size_t tile_memory_bytes(const Layout& layout, const Extent& capacity);

// Lays the arrays out in `bytes`, which is aligned to kTileAlignment and is not touched.
TileMemory plan_tile_memory(const Layout& layout, const Extent& capacity, std::byte* bytes);

}  // namespace dagpool
