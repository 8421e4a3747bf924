// Tables of settings (see dagpool/settings.hpp) as Python sees them.
#pragma once

#include "bindings/extensions/arrays.hpp"
#include "host/support/settings.hpp"

namespace dagpool {

template <class Value>
inline constexpr bool kIsOptional = false;
template <class Value>
inline constexpr bool kIsOptional<std::optional<Value>> = true;

// Python has each as a dict.
using ClassList = std::vector<ExecutorClass>;

inline py::list dicts_of(const ClassList& classes) {
  using namespace py::literals;
  py::list dicts;
  for (const ExecutorClass& own : classes) {
    const py::dict entry("name"_a = own.name, "count"_a = own.count, "memory"_a = own.memory,
                         "speed"_a = own.speed);
    if (own.watts) entry["watts"] = own.watts;
    if (own.price) entry["price"] = own.price;
    dicts.append(entry);
  }
  return dicts;
}

// The name by which dagpool._base.schema knows how to parse such a value.
template <class Value>
const char* kind_of(const Setting& setting) {
  if constexpr (kIsOptional<Value>) return kind_of<typename Value::value_type>(setting);
  if (std::is_same_v<Value, ClassList>) return "classes";
  if (std::is_enum_v<Value>) return "choice";
  if (std::is_same_v<Value, bool>) return "boolean";
  if (std::is_integral_v<Value>) return setting.is_time ? "milliseconds" : "integer";
  return std::is_floating_point_v<Value> ? "number" : "pair";
}

// A dict for each row of the table.
template <class Settings>
py::list rows_of() {
  using namespace py::literals;
  py::list rows;
  Settings defaults;
  for_each_setting(defaults, [&]<class Value>(const Value& value, const Setting& setting) {
    const py::dict row("name"_a = setting.name, "kind"_a = kind_of<Value>(setting),
                       "optional"_a = kIsOptional<Value>, "low"_a = setting.low,
                       "high"_a = setting.high, "choices"_a = setting.choices,
                       "help"_a = setting.help, "instead_of"_a = setting.instead_of,
                       "may_change_on_resume"_a = setting.may_change_on_resume);
    if constexpr (std::is_enum_v<Value>) {
      row["default"] = setting.choices.at(static_cast<size_t>(value));
    } else if constexpr (std::is_same_v<Value, ClassList>) {
      row["default"] = dicts_of(value);
    } else {
      row["default"] = value;
    }
    rows.append(row);
  });
  return rows;
}

// Takes each setting from the Python object's attribute of the same name.
template <class Settings>
Settings settings_from(const py::object& source) {
  Settings settings;
  for_each_setting(settings, [&]<class Value>(Value& value, const Setting& setting) {
    const py::object given = source.attr(py::str(setting.name));
    if constexpr (std::is_enum_v<Value>) {
      const auto& names = setting.choices;
      value =
          static_cast<Value>(std::ranges::find(names, given.cast<std::string>()) - names.begin());
    } else if constexpr (std::is_same_v<Value, ClassList>) {
      for (const py::handle own : given) {
        const auto if_given = [&](const char* key) {
          return own.attr("get")(key).cast<std::optional<double>>();
        };
        value.push_back({own["name"].cast<std::string>(), own["count"].cast<int32_t>(),
                         if_given("memory"), own["speed"].cast<double>(), if_given("watts"),
                         if_given("price")});
      }
    } else {
      value = given.cast<Value>();
    }
  });
  return settings;
}

}  // namespace dagpool
