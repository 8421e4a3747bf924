#include "host/simd/simd_network.hpp"

#include "host/errors.hpp"

namespace dagpool {
namespace {

// About 16 observations of the standard setting. Fewer leave short products at the DAGs' heights,
// and more spill from the L2 cache.
constexpr Extent kTileBudget{.jobs = 128, .slots = 512, .candidates = 192, .counts = 512};
constexpr int64_t kSamplesInSlice = 128;

}  // namespace

SimdNetwork::SimdNetwork(const Architecture& architecture, ThreadPool& pool,
                         const SimdKernels& kernels)
    : kernels_(kernels),
      pool_(pool),
      packer_(architecture),
      weights_(packer_.layout().size * sizeof(float) / sizeof(Line) + 1),
      workspaces_(pool.size()),
      slices_(packer_.layout().gradient_size, kSamplesInSlice) {}

std::string SimdNetwork::description() const {
  return concat("SIMD kernels (", kernels_.name, ")");
}

void SimdNetwork::set_weights(std::span<const float> weights) {
  packer_.pack(weights, {reinterpret_cast<float*>(weights_.data()),
                         static_cast<size_t>(packer_.layout().size)});
}

Model SimdNetwork::model(const ClusterView& cluster) const {
  if (packer_.layout().extended) cluster.require_work();
  return {packer_.layout(), reinterpret_cast<const float*>(weights_.data()), cluster};
}

void SimdNetwork::make_room(Workspace& workspace) const {
  const Extent needed = workspace.tile.extent;
  if (needed.within(workspace.capacity)) return;
  const Extent capacity = workspace.capacity.grown_for(needed).widened(kTileBudget);
  workspace.memory =
      std::vector<Line>(tile_memory_bytes(packer_.layout(), capacity) / sizeof(Line));
  workspace.tile.memory = plan_tile_memory(packer_.layout(), capacity,
                                           reinterpret_cast<std::byte*>(workspace.memory.data()));
  workspace.capacity = capacity;
}

// Takes as many of find(name(begin)), ..., find(name(end - 1)) as fit in the worker's tile.
template <class Name, class Find>
Tile& SimdNetwork::fill_tile(int worker, int64_t begin, int64_t end, const Name& name,
                             const Find& find) {
  Tile& tile = workspaces_[worker].tile;
  tile.clear();
  for (int64_t at = begin; at < end; ++at) {
    const int64_t index = name(at);
    const Observation* observation = find(index);
    if (!tile.add(observation, Extent::of(*observation), index, kTileBudget)) break;
  }
  make_room(workspaces_[worker]);
  return tile;
}

void SimdNetwork::decide(const ClusterView& cluster, std::span<Observation* const> observations,
                         std::span<const uint64_t> draws, int worker) {
  const Model network = model(cluster);
  for (int64_t at = 0; at < std::ssize(observations);) {
    Tile& tile = fill_tile(worker, at, std::ssize(observations), std::identity(),
                           [&](int64_t index) { return observations[index]; });
    kernels_.act(network, tile, {observations.data(), draws.data(), nullptr, greedy()});
    at += tile.num_samples;
  }
}

Scores SimdNetwork::scores(const ClusterView& cluster, const Observation& observation) {
  Tile& tile = fill_tile(0, 0, 1, std::identity(), [&](int64_t /*index*/) { return &observation; });
  kernels_.score(model(cluster), tile);
  const float* stages = tile.memory.stage_options.scores;
  const float* counts = tile.memory.count_options.scores;
  return {{stages, stages + tile.stages.first[1]}, {counts, counts + tile.counts.first[1]}};
}

LossTerms SimdNetwork::gradient(const ClusterView& cluster, const Samples& samples,
                                const Batch& batch, const LossSpec& loss,
                                std::span<float> gradient) {
  const Model network = model(cluster);
  const LearnTask task{samples, loss, normaliser_of(samples.advantages, batch, loss),
                       1 / static_cast<float>(batch.size())};
  const LossTerms means =
      slices_.sum(pool_, batch, [&](const Batch& slice, float* sum, LossTerms& terms, int worker) {
        for (int64_t at = slice.begin; at < slice.end && !pool_.abandoned(worker);) {
          Tile& tile = fill_tile(worker, at, slice.end, slice.order,
                                 [&](int64_t step) { return samples.steps[step].observation; });
          kernels_.learn(network, tile, task, sum, terms);
          at += tile.num_samples;
        }
      });
  packer_.unpack_gradient(slices_.total(), gradient);
  return means;
}

}  // namespace dagpool
