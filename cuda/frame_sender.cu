#include <cstring>
#include <utility>

#include "cuda/frame_sender.hpp"

namespace dagpool::cuda {
namespace {

// Observations grow for the first few hundred steps, and to free memory waits for the whole GPU.
template <class Values>
void make_room(Values& array, size_t size) {
  if (size > array.size()) array.reserve(2 * size);
}

}  // namespace

size_t FrameSender::StagingBuffer::pack(std::span<const Frame> frames, const GraphSize& total,
                                        bool with_facts) {
  const size_t facts_bytes = with_facts ? sizeof(JobFacts) : 0;
  const size_t bytes = total.envs * (sizeof(PlacedFrame) + sizeof(Observation)) +
                       total.jobs * (sizeof(PackedJob) + facts_bytes) +
                       total.stages * sizeof(PackedStage);
  make_room(host, bytes);
  make_room(device, bytes);
  make_room(scratch, total.stages);

  // Returns where the copy will be on the device.
  size_t filled = frames.size() * sizeof(PlacedFrame);
  const auto append = [&](const void* from, size_t size) -> const void* {
    if (size == 0) return nullptr;
    std::memcpy(host.data() + filled, from, size);
    return device.data() + std::exchange(filled, filled + size);
  };
  auto* placed = reinterpret_cast<PlacedFrame*>(host.data());
  GraphSize at;
  for (const Frame& frame : frames) {
    const void* observation = append(frame.observation, frame.observation->bytes());
    const void* facts = append(frame.jobs, frame.observation->num_jobs * facts_bytes);
    *placed++ = {static_cast<const Observation*>(observation), static_cast<const JobFacts*>(facts),
                 at};
    at.add(GraphSize::of(frame));
  }
  return bytes;
}

void FrameSender::send(std::span<const Frame> frames, const ClusterView& cluster,
                       const std::optional<Padding>& padding, bool allow_decline,
                       const GraphArrays& arrays, CUstream_st* stream_handle) {
  const DeviceGuard guard(device_);
  const Range range("send observations");
  const ClusterView view = workload_.view_of(cluster);
  GraphSize total;
  for (const Frame& frame : frames) total.add(GraphSize::of(frame));

  StagingBuffer& buffer = buffers_.at(num_sent_++ % buffers_.size());
  buffer.used.wait();
  const size_t bytes = buffer.pack(frames, total, arrays.job_id != nullptr);

  Stream stream(stream_handle);
  stream.upload(buffer.device.data(), buffer.host.data(), bytes);
  const PlacedFrames placed{reinterpret_cast<const PlacedFrame*>(buffer.device.data()), total,
                            buffer.scratch.data()};
  if (padding) {
    write_padded(placed, view, *padding, allow_decline, arrays, stream);
  } else {
    write_packed(placed, view, arrays, stream);
  }
  buffer.used.record(stream);
}

}  // namespace dagpool::cuda
