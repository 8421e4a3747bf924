#include "trainers/cuda_network.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "host/errors.hpp"

namespace dagpool {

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
  stream.assign(tails_, workload_->dags().tails());
  stream.assign(stages_, workload_->dags().stages());
  stream.assign(links_, workload_->dags().links());
  stream.assign(leaves_first_, workload_->dags().leaves_first());
  stream.assign(initial_estimates_,
                std::span(workload_->work().initial_estimates, workload_->dags().stages().size()));
  stream.assign(total_work_, std::span(workload_->work().total_work, workload_->num_templates()));
  stream.synchronize();
}

std::string CudaNetwork::description() const {
  return concat("CUDA kernels (", info_.name, ")");
}

Model CudaNetwork::model(const ClusterView& cluster) const {
  if (cluster.dags.tails != workload_->dags().view().tails) {
    reject("this network was made for another workload");
  }
  return {packer_.layout(),
          weights_.data(),
          {{tails_.data(), stages_.data(), links_.data()},
           cluster.num_executors,
           {initial_estimates_.data(), total_work_.data(), leaves_first_.data()}}};
}

void CudaNetwork::set_weights(std::span<const float> weights) {
  cuda::use_device(device_);
  const cuda::Range range("set weights");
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
  const cuda::Parcel staging = own.prepare(bytes, static_cast<int>(observations.size()));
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
  const cuda::Range range("gradient");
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
