#include "trainers/device.hpp"

#include "cuda/runtime.hpp"
#include "host/errors.hpp"
#include "host/simd/simd_network.hpp"
#include "trainers/kernel_check.hpp"
#include "trainers/torch_network.hpp"

namespace dagpool {
namespace {

constexpr bool kWithCuda = DAGPOOL_WITH_CUDA != 0;

std::unique_ptr<Learner> host_learner(std::unique_ptr<Network> network,
                                      std::span<const float> weights, ThreadPool& pool,
                                      size_t budget) {
  network->set_weights(weights);
  return make_host_learner(std::move(network), pool, budget);
}

// Throws std::runtime_error if the kernels fail or disagree with libtorch.
std::unique_ptr<Learner> checked_cuda_learner(int gpu, size_t budget,
                                              const Architecture& architecture,
                                              std::span<const float> weights, const EnvConfig& env,
                                              ThreadPool& pool) {
  if constexpr (kWithCuda) {
    auto learner = make_cuda_learner(architecture, env.workload, gpu, pool, budget);
    learner->network().set_weights(weights);
    const auto oracle =
        host_learner(make_torch_network(architecture, pool, "cpu", /*in_doubles=*/true), weights,
                     pool, SIZE_MAX);
    if (const auto what = find_mismatch(*learner, *oracle, env, architecture.num_weights(), pool)) {
      throw std::runtime_error(concat("the CUDA kernels' ", *what, " differ from libtorch's"));
    }
    return learner;
  } else {
    throw std::runtime_error("dagpool was built without nvcc, so it has no CUDA kernels");
  }
}

}  // namespace

int num_kernel_gpus() {
  if constexpr (kWithCuda) return cuda::device_count();
  return 0;
}

size_t free_gpu_bytes(int gpu) {
  if constexpr (kWithCuda) return cuda::device_info(gpu).free_bytes;
  return 0;
}

std::unique_ptr<Network> make_cpu_network(const Architecture& architecture, ThreadPool& pool) {
  if (kernel_obstacle(architecture)) return make_torch_network(architecture, pool);
  return std::make_unique<SimdNetwork>(architecture, pool);
}

ChosenLearner choose_learner(const DeviceRequest& request, const Architecture& architecture,
                             std::span<const float> weights, const EnvConfig& env,
                             ThreadPool& pool) {
  std::optional<std::string> obstacle;
  if (request.use_kernels) obstacle = kernel_obstacle(architecture);

  if (request.use_kernels && !obstacle) {
    if (!request.gpu) {
      return {
          host_learner(make_cpu_network(architecture, pool), weights, pool, request.host_budget),
          std::nullopt};
    }
    try {
      return {
          checked_cuda_learner(*request.gpu, request.gpu_budget, architecture, weights, env, pool),
          std::nullopt, true};
    } catch (const std::runtime_error& error) {
      obstacle = error.what();
    }
  }

  const auto plain = [&](const std::string& device) -> ChosenLearner {
    auto learner = host_learner(make_torch_network(architecture, pool, device), weights, pool,
                                request.host_budget);
    if (!obstacle) return {std::move(learner), std::nullopt};
    return {std::move(learner),
            concat(*obstacle, "; using plain libtorch on ", device, ", which is much slower")};
  };
  if (request.gpu && request.torch_has_gpu) {
    try {
      return plain(concat("cuda:", *request.gpu));
    } catch (const std::exception&) {
      if (!obstacle) throw;  // otherwise a kernel's fault may have left the GPU unusable
    }
  }
  return plain("cpu");
}

}  // namespace dagpool
