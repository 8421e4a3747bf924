#include "host/network/simd_network.hpp"

#include "host/support/errors.hpp"
#include "host/support/subnormals.hpp"

namespace dagpool {
namespace {

// Room for a full tile of the standard setting's observations. Fewer leave short products at the
// DAGs' heights, and more spill from the L2 cache.
constexpr Extent kTileBudget{.jobs = 256, .slots = 1024, .candidates = 384, .counts = 1024};
constexpr int64_t kSamplesInSlice = 128;

// Shuffled samples are all far from the cache, so they are fetched together and their misses
// overlap.
void fetch(const Samples& samples, std::span<const int64_t> steps,
           std::span<const Observation*> observations) {
  constexpr size_t kLinesAhead = 6;  // the processor sees the rest of a longer observation coming
  for (size_t at = 0; at < steps.size(); ++at) {
    __builtin_prefetch(&samples.advantages[steps[at]]);
    observations[at] = samples.steps[steps[at]].observation;
  }
  for (const Observation* observation : observations) __builtin_prefetch(observation);
  for (const Observation* observation : observations) {
    const auto* bytes = reinterpret_cast<const std::byte*>(observation);
    for (size_t line = 1; line <= kLinesAhead; ++line) {
      __builtin_prefetch(bytes + std::min(64 * line, observation->bytes() - 1));
    }
  }
}

}  // namespace

namespace portable {
extern const SimdKernels kSimdKernels;
}
namespace avx2 {
extern const SimdKernels kSimdKernels;
}
namespace avx512 {
extern const SimdKernels kSimdKernels;
}

const SimdKernels& simd_kernels([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  if (set == InstructionSet::kAvx512) return avx512::kSimdKernels;
  if (set == InstructionSet::kAvx2) return avx2::kSimdKernels;
#endif
  return portable::kSimdKernels;
}

SimdNetwork::SimdNetwork(const Architecture& architecture, ThreadPool& pool,
                         const SimdKernels& kernels)
    : BuiltInNetwork(architecture),
      kernels_(kernels),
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
  require_inputs(packer_.layout().variant, may_wait(), cluster);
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

// Cuts the observations into tiles, and calls work(tile) on each. name(i) is a sample's index in
// its tile, or kNone to leave it out.
template <class Name, class Work>
void SimdNetwork::for_each_tile(int worker, std::span<const Observation* const> observations,
                                const Name& name, const Work& work) {
  Tile& tile = workspaces_[worker].tile;
  const auto finish = [&] {
    make_room(workspaces_[worker]);
    [[maybe_unused]] const FlushSubnormals flush;
    work(tile);
  };
  const Extent budget = budget_for(packer_.layout(), kTileBudget);
  tile.clear();
  for (int64_t at = 0; at < std::ssize(observations); ++at) {
    const int64_t index = name(at);
    if (index == kNone) continue;
    while (!tile.add(observations[at], Extent::of(*observations[at], may_wait()), index, budget)) {
      finish();
      tile.clear();
    }
  }
  if (tile.num_samples > 0) finish();
}

void SimdNetwork::decide_filled(const ClusterView& cluster,
                                std::span<Observation* const> observations,
                                std::span<const uint64_t> draws, int worker) {
  const Model network = model(cluster);
  const auto unless_forced = [&](int64_t at) -> int64_t {
    if (may_wait() || !observations[at]->forced()) return at;
    observations[at]->decision = {0, 1};
    observations[at]->log_prob = 0;
    return kNone;
  };
  for_each_tile(worker, observations, unless_forced, [&](Tile& tile) {
    kernels_.act(network, tile, {observations.data(), draws.data(), nullptr, greedy()});
  });
}

Scores SimdNetwork::scores_filled(const ClusterView& cluster, const Observation& observation) {
  for_each_tile(0, std::array{&observation}, std::identity(),
                [&](Tile& tile) { kernels_.score(model(cluster), tile); });
  const Tile& tile = workspaces_[0].tile;
  const float* stages = tile.memory.stage_options.scores;
  const float* counts = tile.memory.count_options.scores;
  return {{stages, stages + tile.stages.first[1]}, {counts, counts + tile.counts.first[1]}};
}

std::vector<float> SimdNetwork::features(const ClusterView& cluster,
                                         std::span<const Observation* const> observations) {
  const Model network = model(cluster);
  const WidenedCopies copies(observations, num_columns());
  for (Observation* copy : copies.all()) copy->decision = {0, 1};
  fill_columns(cluster, copies.all());
  std::vector<float> values;
  for_each_tile(0, copies.all(), std::identity(), [&](Tile& tile) {
    kernels_.score(network, tile);
    const Matrix x = tile.memory.values[kStageHead].at[0].from(
        0, network.layout.flat() ? 0 : network.layout.embed);
    for (int32_t row = 0; row < tile.extent.candidates; ++row) {
      for (int32_t at = 0; at < network.layout.node_features; ++at)
        values.push_back(*x.at(row, at));
    }
  });
  return values;
}

LossTerms SimdNetwork::gradient(const ClusterView& cluster, const Samples& samples,
                                const Batch& batch, const LossSpec& loss,
                                std::span<float> gradient) {
  const Model network = model(cluster);
  const LearnTask task{samples, loss, normaliser_of(samples.advantages, batch, loss),
                       1 / static_cast<float>(batch.size())};
  const auto add_slice = [&](const Batch& slice, float* sum, LossTerms& terms, int worker) {
    slice.for_each_run([&](std::span<const int64_t> steps) {
      if (pool_.abandoned(worker)) return;
      std::array<const Observation*, Shuffle::kMostAtOnce> fetched{};
      const std::span observations(fetched.data(), steps.size());
      fetch(samples, steps, observations);
      // A forced decision has a loss, but no gradient.
      const auto unless_forced = [&](int64_t at) -> int64_t {
        if (may_wait() || !observations[at]->forced()) return steps[at];
        const SampleLoss own = task.loss_of(steps[at], *observations[at], 0, 0);
        terms.add({.policy = own.policy, .kl = own.kl});
        return kNone;
      };
      for_each_tile(worker, observations, unless_forced, [&](Tile& tile) {
        if (!pool_.abandoned(worker)) kernels_.learn(network, tile, task, sum, terms);
      });
    });
  };
  const LossTerms means = slices_.sum(pool_, batch, add_slice);
  packer_.unpack_gradient(slices_.total(), gradient);
  return means;
}

}  // namespace dagpool
