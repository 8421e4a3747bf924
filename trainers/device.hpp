// Chooses which version of the network trains, given the device and the network's shape.
#pragma once

#include <optional>
#include <string>

#include "cuda/devices.hpp"
#include "trainers/learner.hpp"

namespace dagpool {

// These are those of cuda/devices.hpp, for builds without the CUDA kernels too.
cuda::Driver find_driver();
cuda::DeviceInfo gpu_info(int gpu);

// That of torch_network.hpp. It is passed in, so that libtorch is loaded only if it is called.
using MakeTorchNetwork = std::function<std::unique_ptr<Network>(
    const Architecture&, ThreadPool&, const std::string& device, bool in_doubles)>;

struct DeviceRequest {
  std::optional<int> gpu;
  bool torch_has_gpu = false;  // whether plain libtorch can run there too
  bool use_kernels = true;
};

struct ChosenLearner {
  std::unique_ptr<Learner> learner;       // its network holds the weights; its store has no limit
  std::optional<std::string> warning;     // why it is not the fastest kind for the device
  std::optional<int> gpu = std::nullopt;  // where the network runs
  bool store_on_gpu = false;
};

// The CUDA kernels if a GPU is asked for and they agree with the SIMD kernels, and otherwise
// those. Plain libtorch is for shapes that kernels do not cover, and for use_kernels = false.
ChosenLearner choose_learner(const DeviceRequest& request, const Architecture& architecture,
                             std::span<const float> weights, const EnvConfig& env, ThreadPool& pool,
                             const MakeTorchNetwork& make_torch_network);

// Compares the kernels on that GPU, or else the SIMD kernels, with plain libtorch. Returns what
// differed first, such as "gradients", if anything did. Throws if they cannot run.
std::optional<std::string> check_kernels(std::optional<int> gpu, const Architecture& architecture,
                                         std::span<const float> weights, const EnvConfig& env,
                                         ThreadPool& pool,
                                         const MakeTorchNetwork& make_torch_network);

// The SIMD kernels if they cover the shape, else plain libtorch on the CPU.
std::unique_ptr<Network> make_cpu_network(const Architecture& architecture, ThreadPool& pool,
                                          const MakeTorchNetwork& make_torch_network);

}  // namespace dagpool
