// The network as CUDA kernels: its weights and DAGs on the device, and the lanes that feed it.
#pragma once

#include <deque>
#include <mutex>

#include "cuda/device_workload.hpp"
#include "cuda/moments.hpp"
#include "host/network/built_in_network.hpp"
#include "trainers/cuda_lane.hpp"

namespace dagpool {

// Every ClusterView must be of one of the workloads that it has been given. Its Samples
// are in device memory, while decide() and scores() take observations from the host.
class CudaNetwork final : public BuiltInNetwork {
 public:
  static constexpr int kLanes = 2;

  // `device` must be the calling thread's.
  CudaNetwork(const Architecture& architecture, std::shared_ptr<const Workload> workload,
              int device);

  [[nodiscard]] std::string description() const override;
  void set_weights(std::span<const float> weights) override;
  void decide_filled(const ClusterView& cluster, std::span<Observation* const> observations,
                     std::span<const uint64_t> draws, int worker) override;
  LossTerms gradient(const ClusterView& cluster, const Samples& samples, const Batch& batch,
                     const LossSpec& loss, std::span<float> gradient) override;

  void add_workload(std::shared_ptr<const Workload> workload);
  // A second network of this shape, and the same one at each call. From then on, the gradients of
  // both leave room on the GPU for the other's decisions.
  std::shared_ptr<CudaNetwork> twin();

  // As Learner::moments, for advantages in device memory.
  std::vector<Moments> moments(const float* advantages, const Batch& steps, int64_t count);

  // gradient() cannot see its observations from the host, so it must have been told of their sizes.
  void expect(const Extent& extent) { largest_ = largest_.widened(extent); }

  [[nodiscard]] Model model(const ClusterView& cluster) const;
  // Its device memory, while no observation is larger than a tile's budget.
  [[nodiscard]] size_t working_bytes() const;
  [[nodiscard]] int device() const { return device_; }
  Lane& lane(int index) { return *lanes_.at(index); }

 private:
  Scores scores_filled(const ClusterView& cluster, const Observation& observation) override;

  [[nodiscard]] int max_tiles() const {
    return info_.num_multiprocessors * cuda::kBlocksOnMultiprocessor;
  }

  // Or the first, if none holds these.
  [[nodiscard]] const cuda::DeviceWorkload& workload_of(DagView dags) const;

  Architecture architecture_;
  std::shared_ptr<const Workload> first_workload_;
  std::shared_ptr<CudaNetwork> twin_;
  bool leaves_room_ = false;
  int device_;
  cuda::DeviceInfo info_;
  std::deque<cuda::DeviceWorkload> workloads_;
  WeightPacker packer_;
  Extent largest_;
  std::mutex deciding_;

  cuda::PinnedArray<float> packed_weights_;
  cuda::DeviceArray<float> weights_;

  cuda::MomentSums moment_sums_;
  cuda::DeviceArray<Moments> moments_;
  cuda::PinnedArray<Moments> host_moments_;
  cuda::DeviceArray<float> gradients_;
  cuda::DeviceArray<LossTerms> sums_;
  cuda::PinnedArray<float> packed_gradient_;
  cuda::PinnedArray<LossTerms> total_{1};

  std::array<std::unique_ptr<Lane>, kLanes> lanes_;
};

}  // namespace dagpool
