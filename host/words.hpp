// Saved state as a list of 64-bit words, each an integer or the bits of a double.
#pragma once

#include <bit>
#include <span>
#include <type_traits>
#include <vector>

#include "host/errors.hpp"

namespace dagpool {

class WordWriter {
 public:
  template <class... Values>
  void write(Values... values) {
    (words_.push_back(to_word(values)), ...);
  }
  [[nodiscard]] const std::vector<int64_t>& words() const { return words_; }

 private:
  template <class Value>
  static int64_t to_word(Value value) {
    if constexpr (std::is_floating_point_v<Value>) {
      return std::bit_cast<int64_t>(static_cast<double>(value));
    } else {
      return static_cast<int64_t>(value);
    }
  }

  std::vector<int64_t> words_;
};

class WordReader {
 public:
  explicit WordReader(std::span<const int64_t> words) : words_(words) {}

  template <class... Values>
  void read(Values&... values) {
    ((values = next<Values>()), ...);
  }

  template <class Value>
  Value next() {
    if (words_.empty()) reject("the saved state is cut short");
    const int64_t word = words_.front();
    words_ = words_.subspan(1);
    if constexpr (std::is_floating_point_v<Value>) {
      return static_cast<Value>(std::bit_cast<double>(word));
    } else {
      return static_cast<Value>(word);
    }
  }

  int32_t between(int64_t low, int64_t high) {
    const auto value = next<int64_t>();
    require_range(value, low, high, "a value in the saved state");
    return static_cast<int32_t>(value);
  }

  // The length of a list that follows.
  int32_t count() { return between(0, std::ssize(words_)); }

 private:
  std::span<const int64_t> words_;
};

}  // namespace dagpool
