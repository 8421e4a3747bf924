// The network as fused SIMD kernels, forward and backward, on all cores.
#pragma once

#include "host/learning/gradient_slices.hpp"
#include "host/network/built_in_network.hpp"
#include "host/network/simd/kernels.hpp"

namespace dagpool {

class SimdNetwork final : public BuiltInNetwork {
 public:
  // The architecture must be one that the kernels can run.
  SimdNetwork(const Architecture& architecture, ThreadPool& pool,
              const SimdKernels& kernels = simd_kernels());

  [[nodiscard]] std::string description() const override;
  void set_weights(std::span<const float> weights) override;
  void decide_filled(const ClusterView& cluster, std::span<Observation* const> observations,
                     std::span<const uint64_t> draws, int worker) override;
  LossTerms gradient(const ClusterView& cluster, const Samples& samples, const Batch& batch,
                     const LossSpec& loss, std::span<float> gradient) override;
  // [candidates, features], as its stage head reads them.
  std::vector<float> features(const ClusterView& cluster,
                              std::span<const Observation* const> observations);

 private:
  struct alignas(kTileAlignment) Line {
    std::array<std::byte, kTileAlignment> bytes;
  };

  struct alignas(kTileAlignment) Workspace {
    Tile tile{};
    Extent capacity;
    std::vector<Line> memory;
  };

  Scores scores_filled(const ClusterView& cluster, const Observation& observation) override;
  [[nodiscard]] Model model(const ClusterView& cluster) const;
  void make_room(Workspace& workspace) const;
  template <class Name, class Work>
  void for_each_tile(int worker, std::span<const Observation* const> observations, const Name& name,
                     const Work& work);

  const SimdKernels& kernels_;
  ThreadPool& pool_;
  WeightPacker packer_;
  std::vector<Line> weights_;
  std::vector<Workspace> workspaces_;  // [worker]
  GradientSlices slices_;
};

}  // namespace dagpool
