// Checks the values of a JSON file that people write. `what` names a value in the errors.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <unordered_map>

#include "host/workload/json.hpp"

namespace dagpool {

using Field = std::optional<JsonValue>;  // empty if its key is absent or null

// The first member with that key in any letter case, if the value is an object.
Field find_field(JsonValue given, std::string_view key);

void read_fields(JsonValue given, std::string_view what, std::span<const std::string_view> keys,
                 size_t num_required, std::span<Field> fields);

// An object's members in the order of `keys`, of which the first `num_required` must be there.
// Letter case is ignored, and any other key is refused.
template <size_t kCount>
std::array<Field, kCount> fields_of(JsonValue given, std::string_view what,
                                    const std::array<std::string_view, kCount>& keys,
                                    size_t num_required) {
  std::array<Field, kCount> fields;
  read_fields(given, what, keys, num_required, fields);
  return fields;
}

JsonValue as_list(JsonValue given, std::string_view what, size_t shortest, size_t longest);

// A number may also be given in quotes.
double as_number(JsonValue given, std::string_view what, double low, double high);
int32_t as_integer(JsonValue given, std::string_view what, int32_t low, int32_t high);
int32_t key_as_integer(JsonValue member, std::string_view what, int32_t low, int32_t high);
bool as_boolean(JsonValue given, std::string_view what);
// 1 to 200 printable characters.
std::string as_name(JsonValue given, std::string_view what);
// The position of a word among the choices, in any letter case.
int32_t as_choice(JsonValue given, std::string_view what, const std::vector<std::string>& choices);
// A time from 0 to `high`, rounded to the nearest whole ms.
int64_t as_milliseconds(JsonValue given, std::string_view what, int64_t high);

// The names of a list's entries, by which other values refer to them.
class Names {
 public:
  // `kind` says what a reference is called in errors.
  explicit Names(std::string_view kind) : kind_(kind) {}

  // False if the name is taken.
  bool add(const std::string& name);
  // The position of the entry that is given by its name or by its position from 0.
  [[nodiscard]] int32_t find(JsonValue given) const;

  [[nodiscard]] size_t size() const { return in_order_.size(); }
  const std::string& operator[](size_t position) const { return in_order_[position]; }

 private:
  std::string_view kind_;
  std::vector<std::string> in_order_;
  std::unordered_map<std::string, int32_t> positions_;
};

}  // namespace dagpool
