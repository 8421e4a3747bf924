#include "trainers/cuda_network.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "host/support/errors.hpp"

namespace dagpool {

CudaNetwork::CudaNetwork(const Architecture& architecture, std::shared_ptr<const Workload> workload,
                         int device)
    : BuiltInNetwork(architecture),
      architecture_(architecture),
      first_workload_(workload),
      device_(device),
      info_(cuda::device_info(device)),
      packer_(architecture),
      packed_weights_(packer_.layout().size),
      weights_(packer_.layout().size),
      packed_gradient_(packer_.layout().gradient_size) {
  std::fill_n(packed_weights_.data(), packed_weights_.size(), 0.0F);
  workloads_.emplace_back(std::move(workload));
  cuda::load_policy_kernels(packer_.layout());
  for (auto& lane : lanes_) {
    lane = std::make_unique<Lane>(packer_.layout(), max_tiles(), info_.free_bytes / 16);
  }
}

std::string CudaNetwork::description() const {
  return concat("CUDA kernels (", info_.name, ")");
}

void CudaNetwork::add_workload(std::shared_ptr<const Workload> workload) {
  const DagView dags = workload->dags().view();
  if (workload_of(dags).holds(dags)) return;
  const cuda::DeviceGuard guard(device_);
  workloads_.emplace_back(std::move(workload));
}

std::shared_ptr<CudaNetwork> CudaNetwork::twin() {
  if (twin_) return twin_;
  const cuda::DeviceGuard guard(device_);
  twin_ = std::make_shared<CudaNetwork>(architecture_, first_workload_, device_);
  leaves_room_ = twin_->leaves_room_ = true;
  return twin_;
}

const cuda::DeviceWorkload& CudaNetwork::workload_of(DagView dags) const {
  const auto found =
      std::ranges::find_if(workloads_, [&](const auto& workload) { return workload.holds(dags); });
  return found == workloads_.end() ? workloads_.front() : *found;
}

Model CudaNetwork::model(const ClusterView& cluster) const {
  require_inputs(packer_.layout().variant, may_wait(), cluster);
  return {packer_.layout(), weights_.data(), workload_of(cluster.dags).view_of(cluster)};
}

size_t CudaNetwork::working_bytes() const {
  const size_t tiles = kLanes * lanes_.front()->usual_tile_bytes();
  const size_t gradients = max_tiles() * packed_gradient_.bytes();
  size_t workloads = 0;
  for (const cuda::DeviceWorkload& workload : workloads_) workloads += workload.bytes();
  // An array that grows takes a sixteenth more than it needs.
  return (tiles + gradients) / 16 * 17 + weights_.bytes() + workloads;
}

void CudaNetwork::set_weights(std::span<const float> weights) {
  const cuda::DeviceGuard guard(device_);
  const cuda::Range range("set weights");
  packer_.pack(weights, {packed_weights_.data(), packed_weights_.size()});
  lane(0).stream().upload(weights_.data(), packed_weights_.data(), weights_.size());
  lane(0).stream().synchronize();  // the other lanes read them too
}

void CudaNetwork::decide_filled(const ClusterView& cluster,
                                std::span<Observation* const> observations,
                                std::span<const uint64_t> draws, int /*worker*/) {
  if (observations.empty()) return;
  const std::scoped_lock lock(deciding_);
  const cuda::DeviceGuard guard(device_);
  size_t bytes = 0;
  Extent largest;
  for (const Observation* observation : observations) {
    bytes += observation->bytes();
    largest = largest.widened(Extent::of(*observation));
  }

  Lane& own = lane(0);
  const cuda::Request staging = own.prepare(bytes, static_cast<int>(observations.size()));
  std::byte* next = staging.memory;
  for (size_t index = 0; index < observations.size(); ++index) {
    const Observation& observation = *observations[index];
    staging.observations[index] =
        static_cast<Observation*>(std::memcpy(next, &observation, observation.bytes()));
    staging.draws[index] = draws[index];
    next += observation.bytes();
  }
  Stopwatch unused;
  own.submit(model(cluster), greedy(), largest, nullptr, unused);
  own.stream().download(staging.memory,
                        reinterpret_cast<const std::byte*>(own.device_observations()[0]), bytes);
  own.wait();

  next = staging.memory;
  for (Observation* observation : observations) {
    std::memcpy(observation, next, observation->bytes());
    next += observation->bytes();
  }
}

Scores CudaNetwork::scores_filled(const ClusterView& cluster, const Observation& observation) {
  const cuda::DeviceGuard guard(device_);
  Lane& own = lane(0);
  const cuda::Tiles tiles = own.tiles(Extent::of(observation));
  const Model network = model(cluster);  // may throw, so it comes before any copy is queued
  const cuda::DeviceArray<std::byte> copy(observation.bytes());
  own.stream().upload(copy.data(), reinterpret_cast<const std::byte*>(&observation), copy.size());
  cuda::policy_score(network, tiles, reinterpret_cast<const Observation*>(copy.data()),
                     own.stream());

  Scores scores{std::vector<float>(Extent::of(observation, may_wait()).candidates),
                std::vector<float>(cap_of_decision(observation, cluster.dags))};
  const TileMemory& tile = own.first_tile();
  own.stream().download(scores.stages.data(), tile.stage_options.scores, scores.stages.size());
  own.stream().download(scores.counts.data(), tile.count_options.scores, scores.counts.size());
  own.wait();
  return scores;
}

LossTerms CudaNetwork::gradient(const ClusterView& cluster, const Samples& samples,
                                const Batch& batch, const LossSpec& loss,
                                std::span<float> gradient) {
  const cuda::DeviceGuard guard(device_);
  Lane& own = lane(0);
  const cuda::Range range("gradient");
  cuda::Tiles tiles = own.tiles(largest_);
  // A block keeps its place until the batch ends, so a full GPU would hold up every step.
  if (leaves_room_) tiles.count = std::min(tiles.count, max_tiles() - info_.num_multiprocessors);
  moments_.reserve(1);
  sums_.reserve(tiles.count);
  gradients_.reserve(tiles.count * packed_gradient_.size());

  const float* origin = samples.advantages + batch.order(batch.begin);
  if (!loss.normaliser_given) {
    moment_sums_.queue(samples.advantages, batch, origin, moments_.data(), own.stream());
  }
  cuda::policy_gradient(model(cluster), tiles, samples, batch, loss,
                        {moments_.data(), origin, gradients_.data(), sums_.data()}, own.stream());
  own.stream().download(packed_gradient_.data(), gradients_.data(), packed_gradient_.size());
  own.stream().download(total_.data(), sums_.data(), 1);
  own.wait();

  packer_.unpack_gradient({packed_gradient_.data(), packed_gradient_.size()}, gradient);
  LossTerms means;
  means.add(*total_.data(), 1 / static_cast<double>(batch.size()));
  return means;
}

std::vector<Moments> CudaNetwork::moments(const float* advantages, const Batch& steps,
                                          int64_t count) {
  const cuda::DeviceGuard guard(device_);
  cuda::Stream& stream = lane(0).stream();
  moments_.reserve(count);
  host_moments_.reserve(count);
  for (int64_t index = 0; index < count; ++index) {
    moment_sums_.queue(advantages, steps.part(index, count), nullptr, moments_.data() + index,
                       stream);
  }
  stream.download(host_moments_.data(), moments_.data(), count);
  stream.synchronize();
  return {host_moments_.data(), host_moments_.data() + count};
}

}  // namespace dagpool
