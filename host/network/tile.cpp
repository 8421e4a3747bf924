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

// Gives an MLP room for the hidden values of so many rows, between its input and its output.
void connect(const Layout& layout, Block block, size_t rows, Matrix input, Matrix output,
             TileMemory& memory, Carver& carver) {
  const Mlp& mlp = layout.blocks[block];
  Matrix* at = &memory.values[block].at[0];
  at[0] = input;
  for (int layer = 1; layer < mlp.num_layers; ++layer) {
    at[layer] = carver.matrix(rows, mlp.layers[layer].learned_inputs);
  }
  at[mlp.num_layers] = output;
}

void carve_flat(const Layout& layout, const Extent& capacity, TileMemory& memory, Carver& carver) {
  memory.job_path = carver.array<float>(capacity.jobs);
  const Matrix candidates = carver.matrix(capacity.candidates, layout.node_features);
  connect(layout, kStageHead, capacity.candidates, candidates, {}, memory, carver);
  const Matrix chosen = carver.matrix(kMaxTileSamples, layout.node_features);
  const Matrix weights = carver.matrix(kMaxTileSamples, kPanelWidth);
  connect(layout, kCountHead, kMaxTileSamples, chosen, weights, memory, carver);
}

void carve_graph(const Layout& layout, const Extent& capacity, TileMemory& memory, Carver& carver) {
  const size_t jobs = capacity.jobs;
  const size_t slots = capacity.slots;  // which also bounds the rows and the heights
  const size_t candidates = capacity.candidates;
  const size_t counts = capacity.counts;  // and the knots
  const int32_t embed = layout.embed;
  const int32_t head_width = layout.stage_head_z.outputs;
  const size_t interpolated = interpolates_counts(layout) ? counts : 0;
  memory.slot_path = carver.array<float>(slots);
  memory.slot_bucket = carver.indices(slots);
  memory.slot_row = carver.indices(slots);
  memory.bucket_first_row = carver.indices(2 * slots + 1);
  memory.row_places = carver.array<RowPlace>(slots);
  memory.knot_sample = carver.indices(counts);
  memory.nodes = carver.matrix(slots, embed + layout.node_features);
  memory.d_nodes = carver.matrix(slots, embed);
  memory.d_jobs = carver.matrix(jobs, embed);
  memory.cluster = carver.matrix(kMaxTileSamples, embed);
  memory.row_sums = carver.matrix(jobs, layout.blocks[kJob].last().inputs);
  memory.job_sums = carver.matrix(kMaxTileSamples, layout.blocks[kCluster].last().inputs);
  memory.stage_z_terms = carver.matrix(kMaxTileSamples, head_width);
  memory.stage_yz_terms = carver.matrix(jobs, head_width);
  memory.count_input = carver.matrix(kMaxTileSamples, layout.count_head_shared.inputs);
  memory.count_terms = carver.matrix(kMaxTileSamples, head_width);
  memory.knot_sums = carver.matrix(interpolated, layout.blocks[kCountHead].layers[1].outputs);
  memory.knot_shares = carver.matrix(interpolated, kMaxKnots);

  const auto join = [&](Block block, size_t rows, Matrix input, Matrix output) {
    connect(layout, block, rows, input, output, memory, carver);
  };
  const Matrix features = memory.nodes.data == nullptr ? memory.nodes : memory.nodes.from(0, embed);
  const Matrix job_embeddings = carver.matrix(jobs, embed);
  join(kPrep, slots, features, memory.nodes);
  join(kMsg, slots, memory.nodes, carver.matrix(slots, embed));
  join(kUpdate, slots, carver.matrix(slots, embed), memory.nodes);
  join(kJob, slots, memory.nodes, job_embeddings);
  join(kCluster, jobs, job_embeddings, memory.cluster);
  join(kStageHead, candidates, carver.matrix(candidates, embed + layout.node_features), {});
  join(kCountHead, counts, carver.matrix(counts, 1), {});
}

TileMemory carve(const Layout& layout, const Extent& capacity, Carver& carver) {
  TileMemory memory{};
  memory.job_sample = carver.indices(capacity.jobs);
  memory.job_first_shape = carver.indices(capacity.jobs);
  memory.job_first_slot = carver.indices(capacity.jobs + 1);
  memory.job_first_candidate = carver.indices(capacity.jobs + 1);
  memory.job_rows = carver.indices(capacity.jobs);
  memory.job_work = carver.array<float>(capacity.jobs);
  memory.candidate_row = carver.indices(capacity.candidates);
  memory.candidate_job = carver.indices(capacity.candidates);
  memory.stage_options = carver.options(capacity.candidates);
  memory.count_options = carver.options(capacity.counts);
  (layout.flat() ? carve_flat : carve_graph)(layout, capacity, memory, carver);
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
