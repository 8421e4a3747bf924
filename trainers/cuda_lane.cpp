#include "trainers/cuda_lane.hpp"

#include <algorithm>

namespace dagpool {

cuda::Request Lane::request_at(std::byte* start) const {
  auto* header = reinterpret_cast<cuda::RequestHeader*>(start);
  auto* observations = reinterpret_cast<Observation**>(header + 1);
  auto* draws = reinterpret_cast<uint64_t*>(observations + max_count_);
  return {header, observations, draws, reinterpret_cast<std::byte*>(draws + max_count_)};
}

cuda::Request Lane::prepare(size_t bytes, int count) {
  if (count > max_count_) {
    max_bytes_ = max_count_ = 0;  // in case an allocation fails
    decisions_ = cuda::PinnedArray<Decision>(count);
    device_decisions_ = cuda::DeviceArray<Decision>(count);
    max_count_ = count;
  }
  if (bytes > max_bytes_) {
    const size_t size = sizeof(cuda::RequestHeader) +
                        max_count_ * (sizeof(Observation*) + sizeof(uint64_t)) + 2 * bytes;
    graph_ = {};
    max_bytes_ = 0;
    request_ = cuda::PinnedArray<std::byte>(size);
    device_request_ = cuda::DeviceArray<std::byte>(size);
    max_bytes_ = 2 * bytes;
  }
  bytes_ = bytes;
  addresses_.resize(count);
  return request_at(request_.data());
}

void Lane::submit(const Model& model, bool greedy, const Extent& largest, std::byte* destination,
                  Stopwatch& watch) {
  const cuda::Tiles blocks = tiles(largest);
  const cuda::Request here = request_at(request_.data());
  const cuda::Request there = request_at(device_request_.data());
  const auto count = static_cast<int32_t>(addresses_.size());
  *here.header = {destination, static_cast<int64_t>(bytes_), count, greedy};
  std::byte* kept = destination == nullptr ? there.memory : destination;
  for (int32_t index = 0; index < count; ++index) {
    const ptrdiff_t offset = reinterpret_cast<std::byte*>(here.observations[index]) - here.memory;
    here.observations[index] = reinterpret_cast<Observation*>(there.memory + offset);
    addresses_[index] = reinterpret_cast<const Observation*>(kept + offset);
  }

  const auto end_phase = [&](double PhaseTimes::*phase) {
    if (watch.running()) stream_.synchronize();
    watch.lap(phase);
  };
  // Outside the graph, which could copy only a fixed size.
  stream_.upload(device_request_.data(), request_.data(), here.memory + bytes_ - request_.data());
  end_phase(&PhaseTimes::transfer);
  const auto decide = [&] {
    cuda::policy_act(model, blocks, there, max_count_, device_decisions_.data(), stream_);
    end_phase(&PhaseTimes::policy);
    stream_.download(decisions_.data(), device_decisions_.data(), max_count_);
    end_phase(&PhaseTimes::transfer);
  };
  if (watch.running()) return decide();
  const std::pair cluster(model.cluster.work.initial_estimates, model.cluster.num_classes);
  if (!graph_ || graph_cluster_ != cluster) {
    graph_ = cuda::Graph(stream_, decide);
    graph_cluster_ = cluster;
  }
  graph_.launch(stream_);
}

const Decision* Lane::wait() {
  const cuda::Range range("wait for the GPU");
  stream_.synchronize();
  return decisions_.data();
}

size_t Lane::num_tiles(size_t bytes_each) const {
  return std::clamp<size_t>(tile_bytes_ / bytes_each, 1, max_tiles_);
}

size_t Lane::usual_tile_bytes() const {
  const size_t bytes = tile_memory_bytes(layout_, cuda::kTileBudget);
  return num_tiles(bytes) * (bytes + sizeof(TileMemory));
}

cuda::Tiles Lane::tiles(const Extent& largest) {
  if (tile_plans_.empty() || !largest.within(capacity_)) {
    const Extent capacity = capacity_.widened(cuda::kTileBudget).grown_for(largest);
    const size_t bytes = tile_memory_bytes(layout_, capacity);
    const size_t count = num_tiles(bytes);
    graph_ = {};
    tile_plans_.clear();
    tile_memory_.reserve(count * bytes);
    for (size_t tile = 0; tile < count; ++tile) {
      tile_plans_.push_back(
          plan_tile_memory(layout_, capacity, tile_memory_.data() + tile * bytes));
    }
    stream_.assign(device_tile_plans_, tile_plans_);
    capacity_ = capacity;
  }
  return {device_tile_plans_.data(), std::min(static_cast<int>(tile_plans_.size()), most_blocks_)};
}

}  // namespace dagpool
