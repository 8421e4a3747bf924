// The emulator is worth something only if it catches the faults that it claims to.
#include <gtest/gtest.h>

#include <vector>

#include "cuda/warp.cuh"

namespace dagpool::cuda {
namespace {

using SharedInts = std::array<int, kThreads>;

__global__ void reverse_kernel(int* out, bool with_barrier) {
  auto& shared = shared_memory<SharedInts>();
  shared.at(thread_index()) = thread_index();
  if (with_barrier) __syncthreads();
  out[thread_index()] = shared.at(kThreads - 1 - thread_index());
}

__global__ void divergent_kernel(int* out) {
  if (lane_index() < 16) *out = warp_sum(1);
}

int wrong_values(bool with_barrier, size_t shared_bytes = sizeof(SharedInts), int room = kThreads) {
  const DeviceArray<int> out(room);
  std::vector<int> host(room);
  Stream stream;
  launch("reverse", reverse_kernel, 1, shared_bytes, stream, out.data(), with_barrier);
  stream.download(host.data(), out.data(), room);
  stream.synchronize();
  int wrong = 0;
  for (int at = 0; at < room; ++at) wrong += host[at] == kThreads - 1 - at ? 0 : 1;
  return wrong;
}

TEST(Emulator, ShowsAMissingBarrier) {
  EXPECT_EQ(wrong_values(true), 0);
  EXPECT_GT(wrong_values(false), kThreads / 4);
}

TEST(Emulator, DefersWorkAndPoisonsNewMemory) {
  const DeviceArray<float> device(1);
  Stream stream;
  float host = 1;
  stream.download(&host, device.data(), 1);
  EXPECT_EQ(host, 1);
  stream.synchronize();
  EXPECT_TRUE(std::isnan(host));
}

TEST(Emulator, EnforcesLimits) {
  EXPECT_THROW(wrong_values(true, size_t{49} << 10), std::runtime_error);
  const DeviceArray<int> device(4);
  std::vector<int> host(5);
  Stream stream;
  EXPECT_THROW(launch("none", divergent_kernel, 0, 0, stream, device.data()), std::runtime_error);
  EXPECT_THROW(stream.upload(device.data(), host.data(), 5), std::runtime_error);
}

TEST(Emulator, KeepsGpusApartAndLoadsNoKernelForAGraph) {
  emulator::restart();
  const DeviceArray<int> out(kThreads);
  Stream stream;
  const auto reverse = [&] {
    launch("reverse", reverse_kernel, 1, sizeof(SharedInts), stream, out.data(), true);
  };
  EXPECT_THROW(Graph(stream, reverse), std::runtime_error);
  load("reverse", reverse_kernel);
  EXPECT_NO_THROW(Graph(stream, reverse));
  const DeviceGuard other(1);
  EXPECT_THROW(reverse(), std::runtime_error);
}

TEST(EmulatorDeathTest, StopsAtFaults) {
  const DeviceArray<int> device(1);
  const auto diverge = [&] {
    Stream stream;
    launch("divergent", divergent_kernel, 1, 0, stream, device.data());
  };
  EXPECT_DEATH(diverge(), "never come");
  EXPECT_DEATH(*static_cast<volatile int*>(device.data()) = 1, "SEGV");
  EXPECT_DEATH(wrong_values(true, sizeof(SharedInts) - 4), "heap-buffer-overflow");
  EXPECT_DEATH(wrong_values(true, sizeof(SharedInts), kThreads - 1), "use-after-poison");
}

}  // namespace
}  // namespace dagpool::cuda
