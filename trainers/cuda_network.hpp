// The network as CUDA kernels: its weights and DAGs on the device, and the lanes that feed it.
#pragma once

#include <mutex>

#include "cuda/policy.hpp"
#include "host/network/network.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {

// A stream with the memory that its kernels need. Lanes work independently of each other: the host
// fills one while the GPU decides for another.
class Lane {
 public:
  // Up to `max_tiles` blocks work at once, or as many as `tile_bytes` has room for.
  Lane(const Layout& layout, int max_tiles, size_t tile_bytes)
      : layout_(layout), max_tiles_(max_tiles), tile_bytes_(tile_bytes) {}

  // Pinned memory for the next decisions.
  struct Staging {
    std::byte* memory;           // the packed observations
    Observation** observations;  // where each is in `memory`
    uint64_t* draws;
  };

  // A round trip is prepare(), filling the staging, submit() and wait().
  Staging prepare(size_t bytes, int count);
  // The observations go to `destination` on the device, where they receive their decisions. If it
  // is null, they go to memory of the lane's own.
  void submit(const Model& model, bool greedy, const Extent& largest, std::byte* destination);
  const Action* wait();

  // After submit(), these hold the observations' addresses on the device.
  [[nodiscard]] const Observation* const* device_observations() const {
    return observations_.data();
  }

  // The lane must be idle.
  cuda::Tiles tiles(const Extent& largest);
  [[nodiscard]] const TileMemory& first_tile() const { return tile_plans_.front(); }
  cuda::Stream& stream() { return stream_; }

 private:
  Layout layout_;
  int max_tiles_;
  size_t tile_bytes_;
  Extent capacity_;
  std::vector<TileMemory> tile_plans_;
  cuda::DeviceArray<TileMemory> device_tile_plans_;
  cuda::DeviceArray<std::byte> tile_memory_;

  size_t bytes_ = 0;
  int count_ = 0;
  cuda::PinnedArray<std::byte> staging_;
  cuda::PinnedArray<Observation*> observations_;
  cuda::PinnedArray<uint64_t> draws_;
  cuda::PinnedArray<Action> actions_;
  cuda::DeviceArray<std::byte> device_staging_;
  cuda::DeviceArray<Observation*> device_observations_;
  cuda::DeviceArray<uint64_t> device_draws_;
  cuda::DeviceArray<Action> device_actions_;
  cuda::Stream stream_;
};

// It knows the DAGs of one workload, and every ClusterView must be of that workload. Its Samples
// are in device memory, while decide() and scores() take observations from the host.
class CudaNetwork final : public Network {
 public:
  static constexpr int kLanes = 2;

  // `device` must be the calling thread's.
  CudaNetwork(const Architecture& architecture, std::shared_ptr<const Workload> workload,
              int device);

  [[nodiscard]] std::string description() const override;
  void set_weights(std::span<const float> weights) override;
  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int worker) override;
  Scores scores(const ClusterView& cluster, const Observation& observation) override;
  LossTerms gradient(const ClusterView& cluster, const Samples& samples, const Batch& batch,
                     const LossSpec& loss, std::span<float> gradient) override;

  // gradient() cannot see its observations from the host, so it must have been told of their sizes.
  void expect(const Extent& extent) { largest_ = largest_.widened(extent); }

  [[nodiscard]] Model model(const ClusterView& cluster) const;
  [[nodiscard]] int device() const { return device_; }
  Lane& lane(int index) { return *lanes_.at(index); }

 private:
  int device_;
  cuda::DeviceInfo info_;
  std::shared_ptr<const Workload> workload_;
  WeightPacker packer_;
  Extent largest_;
  std::mutex deciding_;

  cuda::DeviceArray<DagShape> dags_;
  cuda::DeviceArray<StageShape> stages_;
  cuda::DeviceArray<int32_t> links_;
  cuda::PinnedArray<float> packed_weights_;
  cuda::DeviceArray<float> weights_;

  cuda::DeviceArray<Moments> moments_;
  cuda::DeviceArray<Normaliser> normaliser_{1};
  cuda::DeviceArray<float> gradients_;
  cuda::DeviceArray<LossTerms> sums_;
  cuda::PinnedArray<float> packed_gradient_;
  cuda::PinnedArray<LossTerms> total_{1};

  std::array<std::unique_ptr<Lane>, kLanes> lanes_;
};

}  // namespace dagpool
