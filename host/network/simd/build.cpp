// The network's kernels for one instruction set; see instruction_sets.hpp.
#include "host/network/simd/kernels.hpp"
#include "host/network/simd/team.hpp"

namespace dagpool::DAGPOOL_SIMD_SET {

namespace {

// These are functions, not lambdas, whose symbols the linker would be free to share.
using Team = SimdTeam<DAGPOOL_SIMD_LANES>;

void act_on_tile(const Model& model, Tile& tile, const ActTask& task) {
  Team team;
  act(team, model, tile, task);
}

void score_tile(const Model& model, Tile& tile) {
  Team team;
  score(team, model, tile);
}

void learn_from_tile(const Model& model, Tile& tile, const LearnTask& task, float* gradient,
                     LossTerms& sums) {
  Team team;
  learn(team, model, tile, task, gradient, sums);
}

}  // namespace

extern constinit const SimdKernels kSimdKernels{DAGPOOL_SIMD_NAME, act_on_tile, score_tile,
                                                learn_from_tile};

}  // namespace dagpool::DAGPOOL_SIMD_SET
