// A stream with the memory that its kernels need. Lanes work independently of each other: the host
// fills one while the GPU decides for another.
#pragma once

#include <climits>
#include <vector>

#include "cuda/policy.hpp"
#include "host/support/stopwatch.hpp"

namespace dagpool {

class Lane {
 public:
  // Up to `max_tiles` blocks work at once, or as many as `tile_bytes` has room for.
  Lane(const Layout& layout, int max_tiles, size_t tile_bytes)
      : layout_(layout), max_tiles_(max_tiles), tile_bytes_(tile_bytes) {}

  // A round trip is prepare(), filling the arrays of its request in pinned memory, submit() and
  // wait(). It is one copy and the launch of a graph, which is recorded again when memory grows.
  cuda::Request prepare(size_t bytes, int count);
  // If `destination` is given, the observations are kept there on the device, with their decisions.
  // A stopwatch that runs makes it wait for each phase.
  void submit(const Model& model, bool greedy, const Extent& largest, std::byte* destination,
              Stopwatch& watch);
  const Decision* wait();

  // After submit(), these hold the observations' addresses on the device.
  [[nodiscard]] const Observation* const* device_observations() const { return addresses_.data(); }

  // The lane must be idle.
  cuda::Tiles tiles(const Extent& largest);
  void limit_blocks(int count) {
    most_blocks_ = count;
    graph_ = {};
  }
  // What tiles() takes while no observation is larger than a tile's budget.
  [[nodiscard]] size_t usual_tile_bytes() const;
  [[nodiscard]] const TileMemory& first_tile() const { return tile_plans_.front(); }
  cuda::Stream& stream() { return stream_; }

 private:
  // The parts of the request that starts there, on the host or the device.
  [[nodiscard]] cuda::Request request_at(std::byte* start) const;
  [[nodiscard]] size_t num_tiles(size_t bytes_each) const;

  Layout layout_;
  int max_tiles_;
  int most_blocks_ = INT_MAX;
  size_t tile_bytes_;
  Extent capacity_;
  std::vector<TileMemory> tile_plans_;
  cuda::DeviceArray<TileMemory> device_tile_plans_;
  cuda::DeviceArray<std::byte> tile_memory_;

  size_t bytes_ = 0;
  size_t max_bytes_ = 0;
  int max_count_ = 0;
  std::vector<const Observation*> addresses_;  // one for each observation of this round trip
  cuda::PinnedArray<std::byte> request_;
  cuda::DeviceArray<std::byte> device_request_;
  cuda::PinnedArray<Decision> decisions_;
  cuda::DeviceArray<Decision> device_decisions_;

  // Of a network's Model, the kernels see only these change from one scenario to another.
  std::pair<const double*, int32_t> graph_cluster_;  // the estimates and the classes that it holds
  cuda::Graph graph_;
  cuda::Stream stream_;
};

}  // namespace dagpool
