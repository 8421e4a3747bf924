#include "cuda/devices.hpp"
#include "cuda/launch.cuh"

namespace dagpool::cuda {
namespace {

// CUDA writes 12.4 as 12040, and no version as 0.
std::optional<std::string> version_from(cudaError_t (*query)(int*)) {
  int version = 0;
  if (query(&version) != cudaSuccess || version == 0) return std::nullopt;
  return concat(version / 1000, ".", version % 1000 / 10);
}

std::string describe(cudaError_t error) {
  const auto driver = version_from(cudaDriverGetVersion);
  const auto runtime = version_from(cudaRuntimeGetVersion);
  cudaGetLastError();  // or the next launch would report it again
  return concat(cudaGetErrorString(error), " (", cudaGetErrorName(error), "; ",
                driver ? "driver for CUDA " + *driver : "no driver", ", runtime ",
                runtime.value_or("unknown"), ")");
}

// Linking to the driver would keep dagpool from loading on a machine that has none.
template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), name);
#else
  check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault), name);
#endif
  if (function == nullptr) fail(cudaErrorInsufficientDriver, name);
  return reinterpret_cast<Function*>(function);
}

// A thread's current device is really its current context, and it may have none. Going back with
// cudaSetDevice would then make one on GPU 0, at hundreds of MB for each rank of a run.
struct ContextCalls {
  int (*get)(CUctx_st**) = driver_function<int(CUctx_st**)>("cuCtxGetCurrent");
  int (*set)(CUctx_st*) = driver_function<int(CUctx_st*)>("cuCtxSetCurrent");
};

const ContextCalls& context_calls() {
  static const ContextCalls kCalls;
  return kCalls;
}

}  // namespace

void fail(cudaError_t error, const char* what) {
  throw std::runtime_error(concat("CUDA failed in ", what, ": ", describe(error)));
}

Driver find_driver() {
  Driver driver;
  driver.version = version_from(cudaDriverGetVersion);
  driver.runtime_version = version_from(cudaRuntimeGetVersion);
  if (const cudaError_t error = cudaGetDeviceCount(&driver.num_gpus); error != cudaSuccess) {
    driver.num_gpus = 0;
    driver.error = driver.version ? describe(error) : "there is no driver from NVIDIA";
    driver.is_faulty = driver.version && error != cudaErrorNoDevice;
  }
  return driver;
}

DeviceInfo device_info(int device) {
  const DeviceGuard guard(device);
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  DeviceInfo info{&properties.name[0],
                  {properties.major, properties.minor},
                  properties.multiProcessorCount,
                  0,
                  0};
  check(cudaMemGetInfo(&info.free_bytes, &info.total_bytes), "cudaMemGetInfo");
  return info;
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

DeviceGuard::DeviceGuard(int device) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "starting the driver");  // which the next call relies on
  context_calls().get(&previous_);
  check(cudaSetDevice(device), "cudaSetDevice");
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has found the calls already.
DeviceGuard::~DeviceGuard() {
  context_calls().set(previous_);
}

}  // namespace dagpool::cuda
