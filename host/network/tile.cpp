#include "host/network/tile.hpp"

#include "host/network/interpolation.hpp"

namespace dagpool {
namespace {

// Hands out one array after another. Without memory it only adds up their sizes.
class Carver {
 public:
  explicit Carver(std::byte* bytes) : bytes_(bytes) {}

  // With `spare` values before it.
  template <class T>
  T* array(size_t count, size_t spare = 1) {
    const size_t start = used_ + (spare * sizeof(T) + kLine - 1) / kLine * kLine;
    used_ = start + (count * sizeof(T) + kLine - 1) / kLine * kLine;
    return reinterpret_cast<T*>(bytes_ == nullptr ? nullptr : bytes_ + start);
  }
  int32_t* indices(size_t count) { return array<int32_t>(count); }
  Matrix matrix(size_t rows, int32_t width) {
    // An odd number of lines keeps the panels of one row in different sets of the cache.
    const size_t panel = ((rows + 1) | 1) * kPanelWidth;
    const size_t num_panels = round_up(width, kPanelWidth) / kPanelWidth;
    return {array<float>(num_panels * panel, kPanelWidth), static_cast<ptrdiff_t>(panel)};
  }
  Options options(size_t count) {
    // The SIMD softmax reads and writes whole registers.
    return {indices(count), array<float>(count + kPanelWidth), array<float>(count + kPanelWidth)};
  }

  [[nodiscard]] size_t used() const {
    return (used_ + kTileAlignment - 1) / kTileAlignment * kTileAlignment;
  }

 private:
  static constexpr size_t kLine = kPanelWidth * sizeof(float);

  std::byte* bytes_;
  size_t used_ = 0;
};

TileMemory carve(const Layout& layout, const Extent& capacity, Carver& carver) {
  const size_t jobs = capacity.jobs;
  const size_t slots = capacity.slots;  // which also bounds the rows and the heights
  const size_t candidates = capacity.candidates;
  const size_t counts = capacity.counts;  // and the knots
  const int32_t embed = layout.embed;
  const int32_t head_width = layout.stage_head_z.outputs;
  const size_t interpolated = interpolates_counts(layout) ? counts : 0;
  TileMemory memory{
      .job_sample = carver.indices(jobs),
      .job_first_shape = carver.indices(jobs),
      .job_first_slot = carver.indices(jobs + 1),
      .job_first_candidate = carver.indices(jobs + 1),
      .job_rows = carver.indices(jobs),
      .job_work = carver.array<float>(jobs),
      .slot_path = carver.array<float>(slots),
      .slot_bucket = carver.indices(slots),
      .slot_row = carver.indices(slots),
      .bucket_first_row = carver.indices(2 * slots + 1),
      .row_places = carver.array<RowPlace>(slots),
      .candidate_row = carver.indices(candidates),
      .candidate_job = carver.indices(candidates),
      .knot_sample = carver.indices(counts),
      .stage_options = carver.options(candidates),
      .count_options = carver.options(counts),
      .nodes = carver.matrix(slots, embed + kPanelWidth),
      .d_nodes = carver.matrix(slots, embed),
      .d_jobs = carver.matrix(jobs, embed),
      .cluster = carver.matrix(kMaxTileSamples, embed),
      .row_sums = carver.matrix(jobs, layout.blocks[kJob].last().inputs),
      .job_sums = carver.matrix(kMaxTileSamples, layout.blocks[kCluster].last().inputs),
      .stage_z_terms = carver.matrix(kMaxTileSamples, head_width),
      .stage_yz_terms = carver.matrix(jobs, head_width),
      .count_input = carver.matrix(kMaxTileSamples, layout.count_head_shared.inputs),
      .count_terms = carver.matrix(kMaxTileSamples, head_width),
      .knot_sums = carver.matrix(interpolated, layout.blocks[kCountHead].layers[1].outputs),
      .knot_shares = carver.matrix(interpolated, kMaxKnots),
      .values = {}};

  const auto connect = [&](Block block, size_t rows, Matrix input, Matrix output) {
    const Mlp& mlp = layout.blocks[block];
    Matrix* at = &memory.values[block].at[0];
    at[0] = input;
    for (int layer = 1; layer < mlp.num_layers; ++layer) {
      at[layer] = carver.matrix(rows, mlp.layers[layer].learned_inputs);
    }
    at[mlp.num_layers] = output;
  };
  const Matrix features = memory.nodes.data == nullptr ? memory.nodes : memory.nodes.from(0, embed);
  const Matrix job_embeddings = carver.matrix(jobs, embed);
  connect(kPrep, slots, features, memory.nodes);
  connect(kMsg, slots, memory.nodes, carver.matrix(slots, embed));
  connect(kUpdate, slots, carver.matrix(slots, embed), memory.nodes);
  connect(kJob, slots, memory.nodes, job_embeddings);
  connect(kCluster, jobs, job_embeddings, memory.cluster);
  connect(kStageHead, candidates, carver.matrix(candidates, embed + kPanelWidth), {});
  connect(kCountHead, counts, carver.matrix(counts, 1), {});
  return memory;
}

}  // namespace

size_t tile_memory_bytes(const Layout& layout, const Extent& capacity) {
  Carver carver(nullptr);
  carve(layout, capacity, carver);
  return carver.used();
}

TileMemory plan_tile_memory(const Layout& layout, const Extent& capacity, std::byte* bytes) {
  Carver carver(bytes);
  return carve(layout, capacity, carver);
}

}  // namespace dagpool
