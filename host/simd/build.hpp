// The SimdKernels for vectors of kLanes values of 32 bits.
#pragma once

#include "host/simd/event_loop.hpp"
#include "host/simd/kernels.hpp"
#include "host/simd/team.hpp"

namespace dagpool {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

template <int kLanes>
constexpr SimdKernels make_simd_kernels(const char* name) {
  return {
      name,
      [](const Model& model, Tile& tile, const ActTask& task) {
        SimdTeam<kLanes> team;
        act(team, model, tile, task);
      },
      [](const Model& model, Tile& tile) {
        SimdTeam<kLanes> team;
        score(team, model, tile);
      },
      [](const Model& model, Tile& tile, const LearnTask& task, float* gradient, LossTerms& sums) {
        SimdTeam<kLanes> team;
        learn(team, model, tile, task, gradient, sums);
      },
      {sorted_loop<kLanes, 16>(), sorted_loop<kLanes, 32>(), sorted_loop<kLanes, 56>(),
       sorted_loop<kLanes, 80>(), sorted_loop<kLanes, 104>(), sorted_loop<kLanes, 128>()},
      {run_events<TreeQueue>, 0, 0}};
}

}  // namespace
}  // namespace dagpool
