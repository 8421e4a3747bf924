#include "host/support/huge_pages.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

namespace dagpool {
namespace {

// No block is smaller than a cache line, so threads share none.
int order_of(size_t bytes, size_t alignment) {
  return static_cast<int>(std::bit_width(std::max({bytes, alignment, size_t{64}}) - 1));
}

size_t in_whole_pages(size_t bytes) {
  return (bytes + HugePages::kPageBytes - 1) / HugePages::kPageBytes * HugePages::kPageBytes;
}

}  // namespace

HugePages* HugePages::shared() {
  static HugePages* const kShared = [] {
    // A forked child must not find the mutex held by a thread that it does not have.
    constexpr auto kUnlock = [] { shared()->mutex_.unlock(); };
    auto* pages = new HugePages;
    pthread_atfork([] { shared()->mutex_.lock(); }, kUnlock, kUnlock);
    return pages;
  }();
  return kShared;
}

void* HugePages::do_allocate(size_t bytes, size_t alignment) {
  const std::scoped_lock lock(mutex_);
  ++num_allocations_;
  const int order = order_of(bytes, alignment);
  int found = order;
  while (found < kPageOrder && free_.at(found).empty()) ++found;
  std::byte* block = found < kPageOrder ? free_.at(found).extract(free_.at(found).begin()).value()
                                        : map_pages(in_whole_pages(std::max(bytes, size_t{1})));
  while (found-- > order) free_.at(found).insert(block + (size_t{1} << found));
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void HugePages::do_deallocate(void* memory, size_t bytes, size_t alignment) {
  const std::scoped_lock lock(mutex_);
  ASAN_POISON_MEMORY_REGION(memory, bytes);
  auto* block = static_cast<std::byte*>(memory);
  for (int order = order_of(bytes, alignment); order < kPageOrder; ++order) {
    const size_t size = size_t{1} << order;
    std::byte* buddy =
        (reinterpret_cast<uintptr_t>(block) & size) == 0 ? block + size : block - size;
    if (free_.at(order).erase(buddy) == 0) {
      free_.at(order).insert(block);
      return;
    }
    block = std::min(block, buddy);
  }
  unmap_pages(block, in_whole_pages(std::max(bytes, size_t{1})));
}

// Maps a page more than is needed, and keeps the aligned part.
std::byte* HugePages::map_pages(size_t bytes) {
  void* mapped =
      mmap(nullptr, bytes + kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kPageBytes;
  std::byte* pages = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(pages + bytes, kPageBytes - before);
  madvise(pages, bytes, MADV_HUGEPAGE);  // if it is refused, ordinary pages serve
  ASAN_POISON_MEMORY_REGION(pages, bytes);
  mapped_bytes_ += bytes;
  return pages;
}

void HugePages::unmap_pages(std::byte* pages, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(pages, bytes);
  munmap(pages, bytes);
  mapped_bytes_ -= bytes;
}

}  // namespace dagpool
