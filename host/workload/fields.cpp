#include "host/workload/fields.hpp"

#include <algorithm>
#include <cmath>

#include "host/support/errors.hpp"
#include "host/support/text.hpp"

namespace dagpool {
namespace {

// NaN, which lies in no range, if it is not a number.
double number_of(JsonValue given) {
  if (given.is(JsonKind::kNumber)) return given.number();
  return given.is(JsonKind::kString) ? number_in(given.text()).value_or(NAN) : NAN;
}

bool is_whole(double number, double low, double high) {
  return number >= low && number <= high && number == std::floor(number);
}

[[noreturn]] void reject_integer(std::string_view what, int32_t low, int32_t high,
                                 const std::string& given) {
  reject(what, " must be a whole number from ", low, " to ", high, ", not ", given);
}

}  // namespace

Field find_field(JsonValue given, std::string_view key) {
  if (!given.is(JsonKind::kObject)) return std::nullopt;
  for (const JsonValue member : given) {
    if (equals_in_any_case(member.key(), key)) return member;
  }
  return std::nullopt;
}

void read_fields(JsonValue given, std::string_view what, std::span<const std::string_view> keys,
                 size_t num_required, std::span<Field> fields) {
  if (!given.is(JsonKind::kObject)) {
    reject(what, " must be an object in braces, not ", given.describe());
  }
  for (const JsonValue member : given) {
    const auto key = std::ranges::find_if(
        keys, [&](std::string_view known) { return equals_in_any_case(member.key(), known); });
    if (key == keys.end()) {
      reject(what, " cannot have the key ", in_quotes(lower_case(member.key())), ": ",
             suggestion(member.key(), {keys.begin(), keys.end()}));
    }
    Field& field = fields[key - keys.begin()];
    if (field) reject(what, " has a key twice, in different letter case");
    field = member;
  }
  for (size_t index = 0; index < keys.size(); ++index) {
    Field& field = fields[index];
    if (field && field->is(JsonKind::kNull)) field.reset();
    if (!field && index < num_required) reject(what, " needs the key ", keys[index]);
  }
}

JsonValue as_list(JsonValue given, std::string_view what, size_t shortest, size_t longest) {
  if (!given.is(JsonKind::kList)) {
    reject(what, " must be a list in square brackets, not ", given.describe());
  }
  if (given.size() < shortest || given.size() > longest) {
    reject(what, " must have ", shortest, " to ", longest, " entries, not ", given.size());
  }
  return given;
}

double as_number(JsonValue given, std::string_view what, double low, double high) {
  const double number = number_of(given);
  if (number >= low && number <= high) return number;
  reject(what, " must be a number from ", low, " to ", high, ", not ", given.describe());
}

int32_t as_integer(JsonValue given, std::string_view what, int32_t low, int32_t high) {
  const double number = number_of(given);
  if (!is_whole(number, low, high)) reject_integer(what, low, high, given.describe());
  return static_cast<int32_t>(number);
}

int32_t key_as_integer(JsonValue member, std::string_view what, int32_t low, int32_t high) {
  const double number = number_in(member.key()).value_or(NAN);
  if (!is_whole(number, low, high)) reject_integer(what, low, high, in_quotes(member.key()));
  return static_cast<int32_t>(number);
}

int64_t as_milliseconds(JsonValue given, std::string_view what, int64_t high) {
  const double time = as_number(given, what, 0, static_cast<double>(high));
  return static_cast<int64_t>(std::floor(time + 0.5));
}

bool Names::add(const std::string& name) {
  if (!positions_.try_emplace(name, static_cast<int32_t>(size())).second) return false;
  in_order_.push_back(name);
  return true;
}

int32_t Names::find(JsonValue given) const {
  std::string hint;
  if (given.is(JsonKind::kString)) {
    const auto found = positions_.find(std::string(given.text()));
    if (found != positions_.end()) return found->second;
    hint = suggestion(given.text(), in_order_);
  } else if (given.is(JsonKind::kNumber)) {
    const auto last = static_cast<int32_t>(size()) - 1;
    if (is_whole(given.number(), 0, last)) return static_cast<int32_t>(given.number());
    hint = concat("they are numbered from 0 to ", last);
  } else {
    hint = "give its name or its number";
  }
  reject("unknown ", kind_, " ", given.describe(), ": ", hint);
}

bool as_boolean(JsonValue given, std::string_view what) {
  if (!given.is(JsonKind::kBoolean)) return as_choice(given, what, {"false", "true"}) == 1;
  return given.number() != 0;
}

std::string as_name(JsonValue given, std::string_view what) {
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };  // in UTF-8
  const ptrdiff_t length =
      given.is(JsonKind::kString) ? std::ranges::count_if(given.text(), starts_character) : 0;
  if (length < 1 || length > 200 || !is_printable(given.text())) {
    reject(what, " must be 1 to 200 printable characters in quotes, not ", given.describe());
  }
  return std::string(given.text());
}

int32_t as_choice(JsonValue given, std::string_view what, const std::vector<std::string>& choices) {
  const std::string word = given.is(JsonKind::kString) ? lower_case(given.text()) : "";
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    reject(what, " cannot be ", given.describe(), ": ", suggestion(word, choices));
  }
  return static_cast<int32_t>(found - choices.begin());
}

}  // namespace dagpool
