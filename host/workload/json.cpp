#include "host/workload/json.hpp"

#include <algorithm>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <utility>

#include "host/support/errors.hpp"
#include "host/support/text.hpp"

namespace dagpool {
namespace {

constexpr size_t kMostDepth = 1000;
constexpr auto kNotFound = std::string_view::npos;

[[noreturn]] void reject_syntax(std::string_view text, size_t offset, std::string_view cause) {
  const std::string_view before = text.substr(0, offset);
  const size_t line = std::ranges::count(before, '\n') + 1;
  const size_t column = before.substr(before.rfind('\n') + 1).size() + 1;
  const bool has_begun = before.find_first_of("{[\"") != kNotFound;
  throw JsonSyntaxError(concat("line ", line, ", column ", column, ": ", cause), !has_begun);
}

// The library's message, without its error number, its position, and the text that it last read,
// which may be long or not UTF-8.
std::string cause_in(std::string_view message) {
  if (message.starts_with("[json.exception.out_of_range")) return "the number is too large";
  if (message.find("parse an empty input") != std::string_view::npos) return "it is empty";
  message.remove_prefix(message.find(" - ") + 3);
  std::string cause(message.substr(0, message.find("; last read")));
  // Where the library expects a closing bracket, a forgotten comma is the likelier mistake.
  if (cause.ends_with("expected ']'") || cause.ends_with("expected '}'")) cause += " or ','";
  return cause;
}

// Receives the library's events, and writes them on the tape.
class Handler {
 public:
  Handler(std::string_view text, std::string_view streamed,
          const std::function<void(JsonValue)>& take)
      : text_(text), streamed_(streamed), take_(take) {}

  JsonTape release() { return std::move(tape_); }

  bool null() { return add({.kind = JsonKind::kNull}); }
  bool boolean(bool value) { return add({.kind = JsonKind::kBoolean, .number = value ? 1.0 : 0}); }
  bool number_integer(int64_t value) { return number_float(static_cast<double>(value), {}); }
  bool number_unsigned(uint64_t value) { return number_float(static_cast<double>(value), {}); }
  bool number_float(double value, std::string_view /*spelling*/) {
    return add({.kind = JsonKind::kNumber, .number = value});
  }
  bool string(const std::string& text) {
    return add({.kind = JsonKind::kString, .text = keep(text)});
  }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }  // not in JSON
  bool key(const std::string& text) {
    key_ = keep(text);
    return true;
  }

  bool start_array(size_t /*size*/) { return open(JsonKind::kList); }
  bool start_object(size_t /*size*/) { return open(JsonKind::kObject); }
  bool end_array() { return close(); }
  bool end_object() { return close(); }

  bool parse_error(size_t bytes_read, const std::string& /*token*/, const std::exception& error) {
    const std::string place = path();
    reject_syntax(text_, bytes_read - 1,
                  (place.empty() ? "" : place + ": ") + cause_in(error.what()));
  }

 private:
  JsonTape::Text keep(const std::string& text) {
    const auto offset = static_cast<uint32_t>(tape_.letters.size());
    tape_.letters += text;
    return {offset, static_cast<uint32_t>(text.size())};
  }

  // Where the value that comes next belongs, as in templates[0].stages[2].tasks.
  [[nodiscard]] std::string path() const {
    std::string path;
    for (size_t depth = 0; depth < std::min<size_t>(open_.size(), 8); ++depth) {
      const JsonTape::Node& outer = tape_.nodes[open_[depth]];
      const bool is_last = depth + 1 == open_.size();
      const std::string_view key = tape_.view(is_last ? key_ : tape_.nodes[open_[depth + 1]].key);
      if (outer.kind == JsonKind::kList)
        path += concat('[', outer.num_items - (is_last ? 0 : 1), ']');
      if (!key.empty() && key.size() < 80 && is_printable(key))
        path += concat(depth > 0 ? "." : "", key);
    }
    return path;
  }

  void push(JsonTape::Node node) {
    node.key = std::exchange(key_, {});
    if (!open_.empty()) ++tape_.nodes[open_.back()].num_items;
    tape_.nodes.push_back(node);
  }

  bool add(const JsonTape::Node& node) {
    push(node);
    return hand_on(tape_.nodes.size() - 1);
  }

  bool open(JsonKind kind) {
    if (open_.size() == kMostDepth) reject("nested too deeply");
    if (open_.size() == 1) {
      is_streaming_ = kind == JsonKind::kList && equals_in_any_case(tape_.view(key_), streamed_);
      letters_before_items_ = tape_.letters.size();
    }
    push({.kind = kind});
    open_.push_back(tape_.nodes.size() - 1);
    return true;
  }

  bool close() {
    const size_t index = open_.back();
    open_.pop_back();
    tape_.nodes[index].num_nodes = static_cast<uint32_t>(tape_.nodes.size() - index);
    if (tape_.nodes[index].kind == JsonKind::kObject) check_keys(JsonValue(tape_, index));
    return hand_on(index);
  }

  void check_keys(JsonValue object) {
    keys_.clear();
    for (const JsonValue member : object) keys_.push_back(member.key());
    std::ranges::sort(keys_);
    if (const auto twice = std::ranges::adjacent_find(keys_); twice != keys_.end()) {
      reject("the key ", in_quotes(*twice), " is given twice in one object");
    }
  }

  // If the finished value is an item of the streamed list, it goes to the caller and off the tape.
  bool hand_on(size_t index) {
    if (is_streaming_ && open_.size() == 2) {
      take_(JsonValue(tape_, index));
      tape_.nodes.resize(index);
      tape_.letters.resize(letters_before_items_);
    }
    return true;
  }

  std::string_view text_;
  std::string_view streamed_;
  const std::function<void(JsonValue)>& take_;

  JsonTape tape_;
  std::vector<size_t> open_;  // the lists and objects that have begun, from the outermost
  JsonTape::Text key_;        // of the value that comes next
  bool is_streaming_ = false;
  size_t letters_before_items_ = 0;
  std::vector<std::string_view> keys_;  // kept only for its capacity
};

}  // namespace

std::string in_quotes(std::string_view text) {
  constexpr size_t kMostBytes = 80;
  const nlohmann::json shown =
      concat(text.substr(0, kMostBytes), text.size() > kMostBytes ? "..." : "");
  return shown.dump(-1, ' ', !is_printable(text), nlohmann::json::error_handler_t::ignore);
}

std::string JsonValue::describe() const {
  if (is(JsonKind::kNull)) return "null";
  if (is(JsonKind::kBoolean)) return number() != 0 ? "true" : "false";
  if (is(JsonKind::kString)) return in_quotes(text());
  if (is(JsonKind::kNumber)) return concat(std::setprecision(15), number());
  return is(JsonKind::kList) ? "a list" : "an object";
}

JsonTape parse_json(std::string_view text, std::string_view streamed,
                    const std::function<void(JsonValue)>& take) {
  Handler handler(text, streamed, take);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &handler);
  // The library takes a zero byte for the end, and would ignore whatever follows it.
  if (const size_t zero = text.find('\0'); zero != kNotFound) {
    reject_syntax(text, zero, "unexpected zero byte; expected end of input");
  }
  return handler.release();
}

}  // namespace dagpool
