// Chooses which version of the network trains, given the device and the network's shape.
#pragma once

#include <optional>
#include <string>

#include "trainers/learner.hpp"

namespace dagpool {

// GPUs that the CUDA runtime sees; 0 in a build without the kernels.
int num_kernel_gpus();
size_t free_gpu_bytes(int gpu);

struct DeviceRequest {
  std::optional<int> gpu;
  bool torch_has_gpu = false;  // whether plain libtorch can run there too
  bool use_kernels = true;
  size_t host_budget = SIZE_MAX;  // bytes for an iteration's rollouts
  size_t gpu_budget = SIZE_MAX;
};

struct ChosenLearner {
  std::unique_ptr<Learner> learner;    // its network holds the weights
  std::optional<std::string> warning;  // why it is not the fastest kind for the device
  bool store_on_gpu = false;
};

ChosenLearner choose_learner(const DeviceRequest& request, const Architecture& architecture,
                             std::span<const float> weights, const EnvConfig& env,
                             ThreadPool& pool);

// The SIMD kernels if they cover the shape, else plain libtorch on the CPU.
std::unique_ptr<Network> make_cpu_network(const Architecture& architecture, ThreadPool& pool);

}  // namespace dagpool
