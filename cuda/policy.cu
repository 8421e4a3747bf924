#include "cuda/block_team.cuh"
#include "cuda/policy.hpp"

namespace dagpool::cuda {
namespace {

// NOLINTBEGIN(*-avoid-c-arrays): shared memory.
struct BlockState {
  PartialSums partial;
  Tile tile;
  // Kept here, these take no registers while a tile is worked on.
  Batch share;  // what is left of the block's part of the batch
  ActTask acting;
  LearnTask learning;
  LossTerms sums;
  // The next samples, of which the tile takes as many as fit.
  struct Offer {
    const Observation* observation;
    int64_t index;
    Extent extent;
  } offers[kMaxTileSamples];
};
// NOLINTEND(*-avoid-c-arrays)

// Either of these gives the block's tile its memory. One thread alone holds all of that in
// registers at once. Each kernel uses the one with which it spills on no architecture.
__device__ void take_memory_alone(const TileMemory* memory) {
  if (thread_index() == 0) shared_memory<BlockState>().tile.memory = memory[block_index()];
}

__device__ void take_memory_together(const TileMemory* memory) {
  BlockTeam::for_each(sizeof(TileMemory), [&](int32_t at) {
    reinterpret_cast<unsigned char*>(&shared_memory<BlockState>().tile.memory)[at] =
        reinterpret_cast<const unsigned char*>(memory + block_index())[at];
  });
}

// Cuts the block's share of the batch into tiles, and calls work(team, tile) on each.
// find(i) is the observation of the batch's sample i.
template <class Find, class Work>
__device__ void for_each_tile(const Model& model, const Batch& batch, const Find& find,
                              const Work& work) {
  auto& state = shared_memory<BlockState>();
  BlockTeam team(state.partial);
  Tile& tile = state.tile;

  Batch& share = state.share;
  BlockTeam::for_each(1,
                      [&](int32_t /*index*/) { share = batch.part(block_index(), num_blocks()); });
  while (share.size() > 0) {
    const auto count = static_cast<int32_t>(lesser<int64_t>(kMaxTileSamples, share.size()));
    BlockTeam::for_each(count, [&](int32_t at) {
      const int64_t index = share.order(share.begin + at);
      const Observation* observation = find(index);
      state.offers[at] = {observation, index, Extent::of(*observation, model.layout.waits)};
    });
    BlockTeam::for_each(1, [&](int32_t /*index*/) {
      constexpr Extent kBudget = kTileBudget;  // a host constant has no address here
      const Extent budget = budget_for(model.layout, kBudget);
      tile.clear();
      for (int32_t at = 0; at < count; ++at) {
        const BlockState::Offer& offer = state.offers[at];
        if (!tile.add(offer.observation, offer.extent, offer.index, budget)) break;
      }
      share.begin += tile.num_samples;
    });
    work(team, tile);
  }
}

template <class Wiring>
__global__ void __launch_bounds__(kThreads, kBlocksOnMultiprocessor)
    act_kernel(const __grid_constant__ Model model, const TileMemory* memory, Request request,
               Decision* decisions) {
  ActTask& task = shared_memory<BlockState>().acting;
  BlockTeam::for_each(1, [&](int32_t /*index*/) {
    task = {request.observations, request.draws, decisions, request.header->greedy};
  });
  take_memory_together(memory);
  for_each_tile(
      model, {{}, 0, request.header->count},
      [&](int64_t index) { return task.observations[index]; },
      [&](BlockTeam& team, Tile& tile) { act<Wiring>(team, model, tile, task); });
}

__global__ void keep_kernel(Request request) {
  auto* to = reinterpret_cast<uint64_t*>(request.header->destination);
  if (to == nullptr) return;
  const auto* from = reinterpret_cast<const uint64_t*>(request.memory);
  for_each_in_grid(request.header->bytes / 8, [&](int64_t at) { to[at] = from[at]; });
}

// It runs as a single block, which may take all the registers that it likes.
template <class Wiring>
__global__ void __launch_bounds__(kThreads, 1)
    score_kernel(const __grid_constant__ Model model, const TileMemory* memory,
                 const Observation* observation, Batch batch) {
  take_memory_alone(memory);
  for_each_tile(
      model, batch, [&](int64_t /*index*/) { return observation; },
      [&](BlockTeam& team, Tile& tile) { score<Wiring>(team, model, tile); });
}

// Each block sums its own gradient, so there are no atomics and the order is fixed.
template <class Wiring>
__global__ void __launch_bounds__(kThreads, kBlocksOnMultiprocessor)
    learn_kernel(const __grid_constant__ Model model, const TileMemory* memory, Samples samples,
                 Batch batch, LossSpec loss, GradientBuffers buffers) {
  float* gradient = buffers.gradients + ptrdiff_t{block_index()} * model.layout.gradient_size;
  BlockTeam::for_each(model.layout.gradient_size, [&](int32_t at) { gradient[at] = 0; });

  LearnTask& task = shared_memory<BlockState>().learning;
  LossTerms& sums = shared_memory<BlockState>().sums;
  BlockTeam::for_each(1, [&](int32_t /*index*/) {
    sums = {};
    task = {samples, loss, loss.normaliser, 1 / static_cast<float>(batch.size())};
    if (loss.normaliser_given) return;
    task.normaliser = Normaliser::from(*buffers.moments, *buffers.origin, batch.size());
  });
  take_memory_alone(memory);
  for_each_tile(
      model, batch, [&](int64_t step) { return samples.steps[step].observation; },
      [&](BlockTeam& team, Tile& tile) { learn<Wiring>(team, model, tile, task, gradient, sums); });
  if (thread_index() == 0) buffers.sums[block_index()] = sums;
}

// Adds the other blocks' results to the first's.
__global__ void total_kernel(GradientBuffers buffers, int count, int32_t gradient_size) {
  for_each_in_grid(gradient_size, [&](int64_t at) {
    float total = 0;
    for (int64_t block = 0; block < count; ++block) {
      total += buffers.gradients[block * gradient_size + at];
    }
    buffers.gradients[at] = total;
  });
  for_each_in_grid(1, [&](int64_t /*at*/) {
    LossTerms total;
    for (int block = 0; block < count; ++block) total.add(buffers.sums[block]);
    buffers.sums[0] = total;
  });
}

// All blocks that there is memory for, as long as each gets a sample.
int blocks_for_samples(int64_t count, Tiles tiles) {
  return static_cast<int>(std::clamp<int64_t>(count, 1, tiles.count));
}

// The kernels of one wiring.
struct Kernels {
  template <class Wiring>
  static Kernels of() {
    return {act_kernel<Wiring>, score_kernel<Wiring>, learn_kernel<Wiring>};
  }
  static Kernels of(const Layout& layout) {
    return layout.flat() ? of<FlatNetwork>() : of<GraphNetwork>();
  }

  void (*act)(Model, const TileMemory*, Request, Decision*);
  void (*score)(Model, const TileMemory*, const Observation*, Batch);
  void (*learn)(Model, const TileMemory*, Samples, Batch, LossSpec, GradientBuffers);
};

}  // namespace

void load_policy_kernels(const Layout& layout) {
  const Kernels kernels = Kernels::of(layout);
  load("act_kernel", kernels.act);
  load("keep_kernel", keep_kernel);
  load("score_kernel", kernels.score);
  load("learn_kernel", kernels.learn);
  load("total_kernel", total_kernel);
}

void policy_act(const Model& model, Tiles tiles, const Request& request, int capacity,
                Decision* decisions, Stream& stream) {
  const int blocks = blocks_for_samples(capacity, tiles);
  launch("act_kernel", Kernels::of(model.layout).act, blocks, sizeof(BlockState), stream, model,
         tiles.memory, request, decisions);
  launch("keep_kernel", keep_kernel, blocks, 0, stream, request);
}

void policy_score(const Model& model, Tiles tiles, const Observation* observation, Stream& stream) {
  launch("score_kernel", Kernels::of(model.layout).score, 1, sizeof(BlockState), stream, model,
         tiles.memory, observation, Batch{Shuffle(), 0, 1});
}

void policy_gradient(const Model& model, Tiles tiles, const Samples& samples, const Batch& batch,
                     const LossSpec& loss, const GradientBuffers& buffers, Stream& stream) {
  const int blocks = blocks_for_samples(batch.size(), tiles);
  const int32_t size = model.layout.gradient_size;
  launch("learn_kernel", Kernels::of(model.layout).learn, blocks, sizeof(BlockState), stream, model,
         tiles.memory, samples, batch, loss, buffers);
  launch("total_kernel", total_kernel, blocks_for(size), 0, stream, buffers, blocks, size);
}

}  // namespace dagpool::cuda
