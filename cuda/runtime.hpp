// The CUDA runtime's memory, streams, events and graphs, for plain C++. Errors become
// std::runtime_error. Each object belongs to the device that is current when it is made, which must
// be current when it is used; it can be destroyed from anywhere.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <memory_resource>

#include "cuda/devices.hpp"

struct CUevent_st;
struct CUgraphExec_st;
struct CUstream_st;

namespace dagpool::cuda {

enum class Memory : uint8_t { kDevice, kPinned };

void* allocate(Memory memory, size_t bytes);
void deallocate(Memory memory, int device, void* pointer) noexcept;

// Uninitialised values. No work that is still queued may use an array that grows or is destroyed.
template <class T, Memory kMemory>
class Array {
 public:
  Array() = default;
  explicit Array(size_t size)
      : values_(static_cast<T*>(allocate(kMemory, size * sizeof(T))), {current_device()}),
        size_(size) {}

  // Loses the contents if it has to grow, and then leaves room to spare.
  void reserve(size_t size) {
    if (size <= size_) return;
    *this = Array();
    *this = Array(size + size / 16);
  }

  [[nodiscard]] T* data() const { return values_.get(); }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t bytes() const { return size_ * sizeof(T); }

 private:
  struct Free {
    void operator()(T* pointer) const { deallocate(kMemory, device, pointer); }
    int device;
  };

  std::unique_ptr<T, Free> values_;
  size_t size_ = 0;
};

template <class T>
using DeviceArray = Array<T, Memory::kDevice>;
template <class T>
using PinnedArray = Array<T, Memory::kPinned>;

// Lets a standard container live in pinned memory, which a GPU copies at the bus's full speed.
class PinnedResource final : public std::pmr::memory_resource {
 public:
  explicit PinnedResource(int device) : device_(device) {}

 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* pointer, size_t bytes, size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  int device_;
};

// Work runs in the order queued, at some time before synchronize() returns. Declare a stream after
// the arrays that its work uses: its destructor waits.
class Stream {
 public:
  Stream();
  // Borrows a stream, such as torch's; null is the default one. The destructor leaves it alone.
  explicit Stream(CUstream_st* handle) : handle_(handle), is_borrowed_(true) {}
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  void synchronize();

  template <class T>
  void upload(T* device, const T* host, size_t count) {
    copy(device, host, count * sizeof(T), /*to_device=*/true);
  }
  template <class T>
  void download(T* host, const T* device, size_t count) {
    copy(host, device, count * sizeof(T), /*to_device=*/false);
  }
  // Grows the array to fit.
  template <class T, class Values>
  void assign(DeviceArray<T>& device, const Values& host) {
    device.reserve(host.size());
    upload(device.data(), host.data(), host.size());
  }

  [[nodiscard]] CUstream_st* handle() const { return handle_; }

 private:
  void copy(void* to, const void* from, size_t bytes, bool to_device);

  int device_ = current_device();
  CUstream_st* handle_ = nullptr;
  bool is_borrowed_ = false;
};

// A point in a stream's work. Declare it after the arrays that this work uses: its destructor
// waits.
class Event {
 public:
  Event();
  ~Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  void record(Stream& stream);
  // For what had been queued at the last record(), if there was one.
  void wait();

 private:
  int device_ = current_device();
  CUevent_st* handle_ = nullptr;
};

// Copies and launches that are recorded once, and then queued with one call. Their arguments stay
// as they were, so what changes from time to time must be read from memory.
class Graph {
 public:
  Graph() = default;
  // Records what `queue_work` queues on the stream. Its copies must be of pinned memory, and its
  // kernels must have been loaded.
  Graph(Stream& stream, const std::function<void()>& queue_work);

  explicit operator bool() const { return graph_ != nullptr; }
  void launch(Stream& stream) const;

 private:
  struct Destroy {
    void operator()(CUgraphExec_st* graph) const;
    int device;
  };

  std::unique_ptr<CUgraphExec_st, Destroy> graph_;
};

// Names its lifetime for NVTX, on the timeline of Nsight Systems.
class Range {
 public:
  explicit Range(const char* name);
  ~Range();
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
};

}  // namespace dagpool::cuda
