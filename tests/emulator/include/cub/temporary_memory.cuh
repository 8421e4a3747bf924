#pragma once

#include <cuda_runtime.h>

namespace cub {

// CUB's convention: a call without memory only says how much it needs.
inline cudaError_t run_or_size(void* memory, size_t& bytes, size_t needed, cudaStream_t stream,
                               const std::function<void()>& work) {
  if (memory == nullptr) {
    bytes = needed;
    return cudaSuccess;
  }
  if (bytes < needed || !emulator::on_device(memory, bytes)) return cudaErrorInvalidValue;
  return emulator::enqueue(stream, [=] {
    emulator::poison(memory, needed);
    work();
  });
}

}  // namespace cub
