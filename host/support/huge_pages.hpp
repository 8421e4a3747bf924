// Memory in pages of 2 MiB, where the system grants them. The tables of thousands of environments
// span more ordinary pages than a processor can keep translations for,
// and in a virtual machine each missing translation costs several cache misses.
#pragma once

#include <array>
#include <atomic>
#include <memory_resource>
#include <mutex>
#include <set>

namespace dagpool {

// A buddy allocator, so that what growing tables leave behind joins up again. Sizes are rounded up
// to a power of two or, from kPageBytes on, to whole pages. Any thread may use it.
class HugePages final : public std::pmr::memory_resource {
 public:
  static constexpr int kPageOrder = 21;
  static constexpr size_t kPageBytes = size_t{1} << kPageOrder;

  // The process's own, which is never destroyed.
  static HugePages* shared();

  // What it holds of the system's memory. A page goes back as soon as all of it is free.
  [[nodiscard]] size_t mapped_bytes() const { return mapped_bytes_; }
  [[nodiscard]] int64_t num_allocations() const { return num_allocations_; }

 private:
  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* memory, size_t bytes, size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
  std::byte* map_pages(size_t bytes);
  void unmap_pages(std::byte* pages, size_t bytes);

  std::mutex mutex_;
  std::array<std::set<std::byte*>, kPageOrder> free_;  // [order]: blocks of 2^order bytes
  std::atomic<size_t> mapped_bytes_ = 0;
  std::atomic<int64_t> num_allocations_ = 0;
};

}  // namespace dagpool
