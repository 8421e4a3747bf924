// Saved state, as users keep it in pickles and checkpoints: a list of 64-bit words, each an integer
// or the bits of a double.
//
//   format 2   kTagged, then sections. A section is the hash of its name, the number of its words,
//              and those words, which may hold further sections.
//   format 1   The same words in the same order, without kTagged, names or lengths.
//
// New state goes into a new section, which its reader asks for with has(). Older states then load
// without it, and an older dagpool refuses a section that it does not know.
#pragma once

#include <bit>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "host/support/errors.hpp"
#include "host/support/random.hpp"

namespace dagpool {

constexpr int64_t section_tag(std::string_view name) {
  uint64_t hash = 0;
  for (const char letter : name) hash = draw(hash, static_cast<unsigned char>(letter));
  return static_cast<int64_t>(hash);
}

// A state of format 1 may begin with any number, so this one is a hash.
inline constexpr int64_t kTagged = section_tag("dagpool's saved state, format 2");

class StateWriter {
 public:
  template <class... Values>
  void write(Values... values) {
    (words_.push_back(to_word(values)), ...);
  }

  // All that write_content() writes becomes the section.
  template <class WriteContent>
  void section(std::string_view name, const WriteContent& write_content) {
    write(section_tag(name), 0);
    const size_t begin = words_.size();
    write_content();
    words_[begin - 1] = static_cast<int64_t>(words_.size() - begin);
  }

  // All that another has been given.
  void append(const StateWriter& other) {
    words_.insert(words_.end(), other.words_.begin() + 1, other.words_.end());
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

  std::vector<int64_t> words_{kTagged};
};

class StateReader {
 public:
  explicit StateReader(std::span<const int64_t> words)
      : is_tagged_(!words.empty() && words.front() == kTagged),
        words_(words.subspan(is_tagged_ ? 1 : 0)) {}

  [[nodiscard]] bool is_tagged() const { return is_tagged_; }

  // Whether that section comes next. Nothing is optional in format 1.
  [[nodiscard]] bool has(std::string_view name) const {
    return is_tagged_ && !words_.empty() && words_.front() == section_tag(name);
  }

  // read_content() sees only the section's words, and must take them all.
  template <class ReadContent>
  void section(std::string_view name, const ReadContent& read_content) {
    if (!is_tagged_) return read_content();
    if (!has(name)) reject("the saved state lacks its section '", name, "'", kAdvice);
    words_ = words_.subspan(1);
    const auto length = next<uint64_t>();
    if (length > words_.size()) reject("the saved state is cut short");
    const std::span<const int64_t> after = words_.subspan(length);
    words_ = words_.first(length);
    read_content();
    if (!words_.empty()) reject("the saved state has more in its section '", name, "'", kAdvice);
    words_ = after;
  }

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
    if (value < low || value > high) [[unlikely]]
      refuse(value, low, high);
    return static_cast<int32_t>(value);
  }

  // The length of a list that follows.
  int32_t count() { return between(0, std::ssize(words_)); }

 private:
  // Out of line, because a fork reads hundreds of values.
  [[gnu::cold, gnu::noinline]] static void refuse(int64_t value, int64_t low, int64_t high) {
    require_range(value, low, high, "a value in the saved state");
  }

  static constexpr const char* kAdvice = ": it is damaged, or needs a newer dagpool";

  bool is_tagged_;
  std::span<const int64_t> words_;
};

}  // namespace dagpool
