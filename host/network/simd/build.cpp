// The network's kernels for one instruction set; see instruction_sets.hpp.
#include "host/network/simd/kernels.hpp"
#include "host/network/simd/team.hpp"

namespace dagpool::DAGPOOL_SIMD_SET {

namespace {

// These are functions, not lambdas, whose symbols the linker would be free to share.
using Team = SimdTeam<DAGPOOL_SIMD_LANES>;

void act_on_tile(const Model& model, Tile& tile, const ActTask& task) {
  Team team;
  model.layout.flat() ? act<FlatNetwork>(team, model, tile, task)
                      : act<GraphNetwork>(team, model, tile, task);
}

void score_tile(const Model& model, Tile& tile) {
  Team team;
  model.layout.flat() ? score<FlatNetwork>(team, model, tile)
                      : score<GraphNetwork>(team, model, tile);
}

void learn_from_tile(const Model& model, Tile& tile, const LearnTask& task, float* gradient,
                     LossTerms& sums) {
  Team team;
  model.layout.flat() ? learn<FlatNetwork>(team, model, tile, task, gradient, sums)
                      : learn<GraphNetwork>(team, model, tile, task, gradient, sums);
}

void multiply_matrices(Matrix a, Matrix b, int32_t rows, int32_t depth, int32_t columns,
                       Matrix out) {
  multiply<DAGPOOL_SIMD_LANES>({a, b, rows, depth, columns, nullptr, {}, Finish::kStore, 1, out});
}

}  // namespace

extern constinit const SimdKernels kSimdKernels{DAGPOOL_SIMD_NAME, act_on_tile, score_tile,
                                                learn_from_tile, multiply_matrices};

}  // namespace dagpool::DAGPOOL_SIMD_SET
