#include "trainers/cuda_network.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "host/errors.hpp"

namespace dagpool {

Lane::Staging Lane::prepare(size_t bytes, int count) {
  bytes_ = bytes;
  count_ = count;
  staging_.reserve(bytes);
  const auto reserve = [&](auto&... arrays) { (arrays.reserve(count), ...); };
  reserve(observations_, draws_, actions_, device_observations_, device_draws_, device_actions_);
  return {staging_.data(), observations_.data(), draws_.data()};
}

void Lane::submit(const Model& model, bool greedy, const Extent& largest, std::byte* destination) {
  const cuda::Tiles blocks = tiles(largest);
  if (destination == nullptr) {
    device_staging_.reserve(bytes_);
    destination = device_staging_.data();
  }
  for (Observation*& observation : std::span(observations_.data(), count_)) {
    const ptrdiff_t offset = reinterpret_cast<std::byte*>(observation) - staging_.data();
    observation = reinterpret_cast<Observation*>(destination + offset);
  }
  stream_.upload(destination, staging_.data(), bytes_);
  stream_.upload(device_observations_.data(), observations_.data(), count_);
  stream_.upload(device_draws_.data(), draws_.data(), count_);
  const ActTask task{device_observations_.data(), device_draws_.data(), device_actions_.data(),
                     greedy};
  cuda::policy_act(model, blocks, task, count_, stream_);
  stream_.download(actions_.data(), device_actions_.data(), count_);
}

const Action* Lane::wait() {
  stream_.synchronize();
  return actions_.data();
}

cuda::Tiles Lane::tiles(const Extent& largest) {
  if (tile_plans_.empty() || !largest.within(capacity_)) {
    const Extent capacity = capacity_.widened(cuda::kTileBudget).grown_for(largest);
    const size_t bytes = tile_memory_bytes(layout_, capacity);
    const size_t count = std::clamp<size_t>(tile_bytes_ / bytes, 1, max_tiles_);
    tile_plans_.clear();
    tile_memory_.reserve(count * bytes);
    for (size_t tile = 0; tile < count; ++tile) {
      tile_plans_.push_back(
          plan_tile_memory(layout_, capacity, tile_memory_.data() + tile * bytes));
    }
    stream_.assign(device_tile_plans_, tile_plans_);
    capacity_ = capacity;
  }
  return {device_tile_plans_.data(), static_cast<int>(tile_plans_.size())};
}

CudaNetwork::CudaNetwork(const Architecture& architecture, std::shared_ptr<const Workload> workload,
                         int device)
    : device_(device),
      info_(cuda::device_info(device)),
      workload_(std::move(workload)),
      packer_(architecture),
      packed_weights_(packer_.layout().size),
      weights_(packer_.layout().size),
      packed_gradient_(packer_.layout().gradient_size) {
  std::fill_n(packed_weights_.data(), packed_weights_.size(), 0.0F);
  for (auto& lane : lanes_) {
    lane = std::make_unique<Lane>(packer_.layout(),
                                  info_.num_multiprocessors * cuda::kBlocksOnMultiprocessor,
                                  info_.free_bytes / 16);
  }
  cuda::Stream& stream = lane(0).stream();
  stream.assign(dags_, workload_->dags().dags());
  stream.assign(stages_, workload_->dags().stages());
  stream.assign(links_, workload_->dags().links());
  stream.synchronize();
}

std::string CudaNetwork::description() const {
  return concat("CUDA kernels (", info_.name, ")");
}

Model CudaNetwork::model(const ClusterView& cluster) const {
  if (cluster.dags.dags != workload_->dags().view().dags) {
    reject("this network was made for another workload");
  }
  return {packer_.layout(),
          weights_.data(),
          {{dags_.data(), stages_.data(), links_.data()}, cluster.num_executors}};
}

void CudaNetwork::set_weights(std::span<const float> weights) {
  cuda::use_device(device_);
  packer_.pack(weights, {packed_weights_.data(), packed_weights_.size()});
  lane(0).stream().upload(weights_.data(), packed_weights_.data(), weights_.size());
  lane(0).stream().synchronize();  // the other lanes read them too
}

void CudaNetwork::decide(const ClusterView& cluster, std::span<Observation* const> observations,
                         std::span<const uint64_t> draws, int /*worker*/) {
  if (observations.empty()) return;
  const std::lock_guard lock(deciding_);
  cuda::use_device(device_);
  size_t bytes = 0;
  Extent largest;
  for (const Observation* observation : observations) {
    bytes += observation->bytes();
    largest = largest.widened(Extent::of(*observation));
  }

  Lane& own = lane(0);
  const Lane::Staging staging = own.prepare(bytes, static_cast<int>(observations.size()));
  std::byte* next = staging.memory;
  for (size_t index = 0; index < observations.size(); ++index) {
    const Observation& observation = *observations[index];
    staging.observations[index] =
        static_cast<Observation*>(std::memcpy(next, &observation, observation.bytes()));
    staging.draws[index] = draws[index];
    next += observation.bytes();
  }
  own.submit(model(cluster), greedy(), largest, nullptr);
  own.stream().download(staging.memory,
                        reinterpret_cast<const std::byte*>(own.device_observations()[0]), bytes);
  own.wait();

  next = staging.memory;
  for (Observation* observation : observations) {
    std::memcpy(observation, next, sizeof(Observation));
    next += observation->bytes();
  }
}

Scores CudaNetwork::scores(const ClusterView& cluster, const Observation& observation) {
  cuda::use_device(device_);
  Lane& own = lane(0);
  const cuda::Tiles tiles = own.tiles(Extent::of(observation));
  const cuda::DeviceArray<std::byte> copy(observation.bytes());
  own.stream().upload(copy.data(), reinterpret_cast<const std::byte*>(&observation), copy.size());
  cuda::policy_score(model(cluster), tiles, reinterpret_cast<const Observation*>(copy.data()),
                     own.stream());

  const int32_t job = job_of_action(observation, cluster.dags);
  Scores scores{std::vector<float>(observation.num_schedulable),
                std::vector<float>(observation.cap(job, cluster.num_executors))};
  const TileMemory& tile = own.first_tile();
  own.stream().download(scores.stages.data(), tile.stage_options.scores, scores.stages.size());
  own.stream().download(scores.counts.data(), tile.count_options.scores, scores.counts.size());
  own.wait();
  return scores;
}

LossTerms CudaNetwork::gradient(const ClusterView& cluster, const Samples& samples,
                                const Batch& batch, const LossSpec& loss,
                                std::span<float> gradient) {
  cuda::use_device(device_);
  Lane& own = lane(0);
  const cuda::Tiles tiles = own.tiles(largest_);
  moments_.reserve(tiles.count);
  sums_.reserve(tiles.count);
  gradients_.reserve(tiles.count * packed_gradient_.size());

  cuda::policy_gradient(model(cluster), tiles, samples, batch, loss,
                        {moments_.data(), normaliser_.data(), gradients_.data(), sums_.data()},
                        own.stream());
  own.stream().download(packed_gradient_.data(), gradients_.data(), packed_gradient_.size());
  own.stream().download(total_.data(), sums_.data(), 1);
  own.wait();

  packer_.unpack_gradient({packed_gradient_.data(), packed_gradient_.size()}, gradient);
  LossTerms means;
  means.add(*total_.data(), 1 / static_cast<double>(batch.size()));
  return means;
}

}  // namespace dagpool
