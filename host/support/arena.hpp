// Memory for an iteration's observations: handed out in order, never moved, and taken back all at
// once. Pages are kept for the next iteration.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

namespace dagpool {

class HostPage {
 public:
  // Left uninitialised, so that the system provides memory only as it is written.
  explicit HostPage(size_t size) : bytes_(new std::byte[size]), size_(size) {}
  [[nodiscard]] std::byte* data() const { return bytes_.get(); }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  std::unique_ptr<std::byte[]> bytes_;  // NOLINT(*-avoid-c-arrays)
  size_t size_;
};

// Page is HostPage, or an array of bytes on a device. For one thread at a time.
template <class Page>
class Arena {
 public:
  explicit Arena(size_t page_bytes) : page_bytes_(page_bytes) {}

  std::byte* allocate(size_t bytes) {
    if (num_open_ == 0 || used_ + bytes > pages_[num_open_ - 1].size()) open_page(bytes);
    std::byte* memory = pages_[num_open_ - 1].data() + used_;
    used_ += bytes;
    return memory;
  }

  void clear() { num_open_ = 0; }

 private:
  void open_page(size_t bytes) {
    // Several requests of this size fit, which bounds what is wasted at a page's end.
    const size_t size = std::max(page_bytes_, 8 * bytes);
    if (num_open_ == pages_.size()) {
      pages_.emplace_back(size);
    } else if (pages_[num_open_].size() < bytes) {
      pages_[num_open_] = Page(size);
    }
    ++num_open_;
    used_ = 0;
  }

  size_t page_bytes_;
  std::vector<Page> pages_;
  size_t num_open_ = 0;
  size_t used_ = 0;  // of the last open page
};

}  // namespace dagpool
