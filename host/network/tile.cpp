#include "host/network/tile.hpp"

namespace dagpool {
namespace {

// Hands out one array after another. Without memory it only adds up their sizes.
class Carver {
 public:
  explicit Carver(std::byte* bytes) : bytes_(bytes) {}

  template <class T>
  T* array(size_t count) {
    std::byte* start = bytes_ == nullptr ? nullptr : bytes_ + used_;
    used_ += (count * sizeof(T) + kTileAlignment - 1) / kTileAlignment * kTileAlignment;
    return reinterpret_cast<T*>(start);
  }
  int32_t* indices(size_t count) { return array<int32_t>(count); }
  Matrix matrix(size_t rows, int32_t width) { return {array<float>(rows * width), width}; }
  Options options(size_t count) {
    return {indices(count), array<float>(count), array<float>(count)};
  }

  [[nodiscard]] size_t used() const { return used_; }

 private:
  std::byte* bytes_;
  size_t used_ = 0;
};

TileMemory carve(const Layout& layout, const Extent& capacity, Carver& carver) {
  const size_t jobs = capacity.jobs;
  const size_t slots = capacity.slots;  // which also bounds the rows and the heights
  const int32_t embed = layout.embed;
  TileMemory memory{
      .job_sample = carver.indices(jobs),
      .job_first_slot = carver.indices(jobs + 1),
      .job_first_candidate = carver.indices(jobs + 1),
      .job_rows = carver.indices(jobs),
      .job_work = carver.array<float>(jobs),
      .slot_path = carver.array<float>(slots),
      .slot_bucket = carver.indices(slots),
      .slot_row = carver.indices(slots),
      .bucket_first_row = carver.indices(2 * slots + 1),
      .row_slot = carver.indices(slots),
      .row_job = carver.indices(slots),
      .row_shape = carver.indices(slots),
      .candidate_row = carver.indices(capacity.candidates),
      .count_fraction = carver.array<float>(capacity.counts),
      .stage_options = carver.options(capacity.candidates),
      .count_options = carver.options(capacity.counts),
      .nodes = carver.matrix(slots, embed + layout.features),
      .d_nodes = carver.matrix(slots, embed),
      .cluster = carver.matrix(kMaxTileSamples, embed),
      .count_shared = carver.matrix(kMaxTileSamples, layout.blocks[kCountHead].layers[0].outputs),
      .values = {}};

  const auto connect = [&](Block block, size_t rows, Matrix input, Matrix output) {
    const Mlp& mlp = layout.blocks[block];
    Matrix* at = &memory.values[block].at[0];
    at[0] = input;
    for (int layer = 1; layer < mlp.num_layers; ++layer) {
      at[layer] = carver.matrix(rows, mlp.layers[layer].inputs);
    }
    at[mlp.num_layers] = output;
  };
  const auto embeddings = [&](size_t rows) { return carver.matrix(rows, embed); };
  const Matrix features = memory.nodes.data == nullptr ? memory.nodes : memory.nodes.from(0, embed);
  const Matrix summed_messages = embeddings(slots);
  const Matrix job_embeddings = embeddings(jobs);
  const Matrix stage_inputs = carver.matrix(capacity.candidates, 3 * embed + layout.features);
  const Matrix count_inputs = carver.matrix(kMaxTileSamples, 2 * embed + layout.features);
  connect(kPrep, slots, features, embeddings(slots));
  connect(kMsg, slots, memory.nodes, embeddings(slots));
  connect(kUpdate, slots, summed_messages, memory.nodes);
  connect(kJob, slots, memory.nodes, embeddings(slots));
  connect(kCluster, jobs, job_embeddings, embeddings(jobs));
  connect(kStageHead, capacity.candidates, stage_inputs, {memory.stage_options.scores, 1});
  connect(kCountHead, capacity.counts, count_inputs, {memory.count_options.scores, 1});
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
