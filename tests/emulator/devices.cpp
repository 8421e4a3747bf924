// The driver of the emulated machine: its errors, its two GPUs, and the kernels loaded onto them.
#include <cuda_runtime.h>

#include <string_view>
#include <utility>

struct CUctx_st {  // NOLINT(readability-identifier-naming)
  int device;
};

namespace emulator {
namespace {

std::array<CUctx_st, 2> primary_contexts{{{0}, {1}}};
thread_local CUctx_st* current_context = nullptr;
std::set<std::pair<int, const void*>> loaded_kernels;

int get_context(CUctx_st** context) {
  *context = current_context;
  return 0;
}

int set_context(CUctx_st* context) {
  current_context = context;
  return 0;
}

struct ErrorText {
  const char* name;
  const char* message;
};

constexpr std::array<ErrorText, 11> kErrors{{
    {"cudaSuccess", "no error"},
    {"cudaErrorInvalidValue", "invalid argument"},
    {"cudaErrorMemoryAllocation", "out of memory"},
    {"cudaErrorInvalidConfiguration", "invalid configuration argument"},
    {"cudaErrorInvalidDevice", "invalid device ordinal"},
    {"cudaErrorStreamCaptureUnsupported", "operation not permitted when stream is capturing"},
    {"cudaErrorInvalidResourceHandle", "invalid resource handle"},
    {"cudaErrorNoKernelImageForDevice", "no kernel image is available for execution on the device"},
    {"cudaErrorNoDevice", "no CUDA-capable device is detected"},
    {"cudaErrorInsufficientDriver", "CUDA driver version is insufficient for CUDA runtime version"},
    {"cudaErrorSystemDriverMismatch",
     "system has unsupported display driver / cuda driver combination"},
}};

}  // namespace

void restart() {
  faults = {};
  contexts.clear();
  current_context = nullptr;
  loaded_kernels.clear();
}

int active_device() {
  if (current_context == nullptr) cudaSetDevice(0);
  return current_context == nullptr ? 0 : current_context->device;
}

cudaError_t load(const void* kernel) {
  const std::scoped_lock lock(driver);
  if (faults.no_kernel_image) return cudaErrorNoKernelImageForDevice;
  if (loaded_kernels.contains({active_device(), kernel})) return cudaSuccess;
  if (is_recording()) return cudaErrorStreamCaptureUnsupported;
  loaded_kernels.emplace(active_device(), kernel);
  return cudaSuccess;
}

}  // namespace emulator

const char* cudaGetErrorName(cudaError_t error) {
  return emulator::kErrors.at(error).name;
}

const char* cudaGetErrorString(cudaError_t error) {
  return emulator::kErrors.at(error).message;
}

cudaError_t cudaGetLastError() {
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = emulator::faults.driver_version;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, uint64_t /*flags*/) {
  const std::string_view wanted = name;
  *function = nullptr;
  if (wanted == "cuCtxGetCurrent") *function = reinterpret_cast<void*>(emulator::get_context);
  if (wanted == "cuCtxSetCurrent") *function = reinterpret_cast<void*>(emulator::set_context);
  return emulator::faults.driver_error;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = emulator::primary_contexts.size();
  return emulator::faults.driver_error;
}

cudaError_t cudaGetDevice(int* device) {
  *device = emulator::current_context == nullptr ? 0 : emulator::current_context->device;
  return emulator::faults.driver_error;
}

cudaError_t cudaSetDevice(int device) {
  const std::scoped_lock lock(emulator::driver);
  if (emulator::faults.driver_error != cudaSuccess) return emulator::faults.driver_error;
  if (device < 0 || device >= std::ssize(emulator::primary_contexts)) return cudaErrorInvalidDevice;
  emulator::current_context = &emulator::primary_contexts.at(device);
  emulator::contexts.insert(device);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"emulated GPU", 1, 7, 5};
  return emulator::faults.driver_error;
}
