#include "host/workload/json.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "host/support/errors.hpp"
#include "host/workload/text.hpp"

namespace dagpool {
namespace {

constexpr size_t kMostDepth = 1000;
constexpr auto kNotFound = std::string_view::npos;

// The library refuses these words. It gets a number of the same length in their place, and the
// handler knows that by its spelling.
struct NonFinite {
  std::string_view word;
  std::string_view stand_in;
  double number;
};
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::array kNonFinite{NonFinite{"NaN", "0E7", std::numeric_limits<double>::quiet_NaN()},
                                NonFinite{"-Infinity", "-0E000007", -kInfinity},
                                NonFinite{"Infinity", "0E000007", kInfinity}};

// A copy with the stand-ins, or nothing if the text needs none.
std::string with_stand_ins(std::string_view text) {
  std::string copy;
  if (text.find("NaN") == kNotFound && text.find("Infinity") == kNotFound) return copy;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (text[at] == '\\') ++at;
    } else if (at == 0 || std::string_view("[:, \t\r\n").find(text[at - 1]) != kNotFound) {
      for (const NonFinite& each : kNonFinite) {
        if (!text.substr(at).starts_with(each.word)) continue;
        const std::string_view next = text.substr(at + each.word.size(), 1);
        if (next.find_first_of("0123456789") != kNotFound) continue;
        if (copy.empty()) copy = text;
        copy.replace(at, each.word.size(), each.stand_in);
      }
    }
  }
  return copy;
}

[[noreturn]] void reject_syntax(std::string_view text, size_t offset, std::string_view cause) {
  const std::string_view before = text.substr(0, offset);
  const size_t line = std::ranges::count(before, '\n') + 1;
  const size_t column = count_characters(before.substr(before.rfind('\n') + 1)) + 1;
  const bool has_begun = before.find_first_of("{[\"") != kNotFound;
  throw JsonSyntaxError(concat("line ", line, ", column ", column, ": ", cause), !has_begun);
}

// The library's message, without its error number, its position, and the text that it last read,
// which may be long or not UTF-8.
std::string cause_in(std::string_view message) {
  if (message.starts_with("[json.exception.out_of_range")) return "the number is too large";
  message.remove_prefix(message.find(" - ") + 3);
  std::string cause(message.substr(0, message.find("; last read")));
  // Where the library expects a closing bracket, a forgotten comma is the likelier mistake.
  if (cause.ends_with("expected ']'") || cause.ends_with("expected '}'")) cause += " or ','";
  return cause;
}

// Receives the library's events, and writes them on the tape.
class Handler {
 public:
  Handler(std::string_view text, bool has_stand_ins, std::string_view streamed,
          const std::function<void(JsonValue)>& take)
      : text_(text), has_stand_ins_(has_stand_ins), streamed_(streamed), take_(take) {}

  JsonTape release() { return std::move(tape_); }

  bool null() { return add({.kind = JsonKind::kNull}); }
  bool boolean(bool value) { return add({.kind = JsonKind::kBoolean, .number = value ? 1.0 : 0}); }
  bool number_integer(int64_t value) { return add_integer(value); }
  bool number_unsigned(uint64_t value) { return add_integer(value); }
  bool number_float(double value, const std::string& spelling) {
    if (spelling.find_first_not_of("-0123456789") == kNotFound) {
      return add({.kind = JsonKind::kInteger, .text = keep(spelling), .number = value});
    }
    for (const NonFinite& each : kNonFinite) {
      if (has_stand_ins_ && spelling == each.stand_in) value = each.number;
    }
    return add({.kind = JsonKind::kReal, .number = value});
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
    reject_syntax(text_, bytes_read - 1, cause_in(error.what()));
  }

 private:
  JsonTape::Text keep(const std::string& text) {
    const auto offset = static_cast<uint32_t>(tape_.letters.size());
    tape_.letters += text;
    return {offset, static_cast<uint32_t>(text.size())};
  }

  template <class Integer>
  bool add_integer(Integer value) {
    JsonTape::Node node{.kind = JsonKind::kInteger, .number = static_cast<double>(value)};
    if (std::abs(node.number) >= 0x1p53) node.text = keep(std::to_string(value));
    return add(node);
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
      reject("the key ", in_quotes(*twice, 202), " is given twice in one object");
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
  bool has_stand_ins_;
  std::string_view streamed_;
  const std::function<void(JsonValue)>& take_;

  JsonTape tape_;
  std::vector<size_t> open_;  // the lists and objects that have begun, from the outermost
  JsonTape::Text key_;        // of the value that comes next
  bool is_streaming_ = false;
  size_t letters_before_items_ = 0;
  std::vector<std::string_view> keys_;  // kept only for its capacity
};

// The shortest digits that give the number again, with a point or an exponent.
std::string describe_real(double number) {
  const double size = std::abs(number);
  const bool is_plain = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 32> digits{};
  std::to_chars(digits.data(), &digits.back(), number,
                is_plain ? std::chars_format::fixed : std::chars_format::scientific);
  return concat(digits.data(), is_plain && number == std::floor(number) ? ".0" : "");
}

}  // namespace

// Values are spelled as in the messages about settings, which Python writes.
std::string JsonValue::describe(int levels) const {
  if (is(JsonKind::kNull)) return "None";
  if (is(JsonKind::kBoolean)) return number() != 0 ? "True" : "False";
  if (is(JsonKind::kString)) return in_quotes(text());
  if (is(JsonKind::kReal)) return describe_real(number());
  if (is(JsonKind::kInteger)) {
    if (text().empty()) return concat(static_cast<int64_t>(number()));
    if (text().size() <= 40) return std::string(text());
    return concat(text().substr(0, 18), "...", text().substr(text().size() - 19));
  }

  const bool is_object = is(JsonKind::kObject);
  const size_t most_shown = levels == 0 ? 0 : is_object ? 4 : 6;
  std::string items;
  size_t count = 0;
  for (const JsonValue item : *this) {
    if (count > 0) items += ", ";
    if (count++ == most_shown) {
      items += "...";
      break;
    }
    if (is_object) items += in_quotes(item.key()) + ": ";
    items += item.describe(levels - 1);
  }
  return is_object ? concat('{', items, '}') : concat('[', items, ']');
}

JsonTape parse_json(std::string_view text, std::string_view streamed,
                    const std::function<void(JsonValue)>& take) {
  const std::string copy = with_stand_ins(text);
  if (!copy.empty()) text = copy;
  Handler handler(text, !copy.empty(), streamed, take);
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &handler);
  // The library takes a zero byte for the end, and would ignore whatever follows it.
  if (const size_t zero = text.find('\0'); zero != kNotFound) {
    reject_syntax(text, zero, "unexpected zero byte; expected end of input");
  }
  return handler.release();
}

}  // namespace dagpool
