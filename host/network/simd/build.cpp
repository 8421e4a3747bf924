// The network's kernels for one instruction set; see instruction_sets.hpp.
#include "host/network/simd/kernels.hpp"
#include "host/network/simd/team.hpp"

namespace dagpool::DAGPOOL_SIMD_SET {

using Team = SimdTeam<DAGPOOL_SIMD_LANES>;

extern constinit const SimdKernels kSimdKernels{
    DAGPOOL_SIMD_NAME,
    [](const Model& model, Tile& tile, const ActTask& task) {
      Team team;
      act(team, model, tile, task);
    },
    [](const Model& model, Tile& tile) {
      Team team;
      score(team, model, tile);
    },
    [](const Model& model, Tile& tile, const LearnTask& task, float* gradient, LossTerms& sums) {
      Team team;
      learn(team, model, tile, task, gradient, sums);
    }};

}  // namespace dagpool::DAGPOOL_SIMD_SET
