// What can be done with any struct that has a table of settings (see dagpool/settings.hpp).
//
// A new setting is a field and a row there, or for the trainer in host/learning/settings.hpp. If
// Python reads it, its section in _settings/ names it with FROM_ENGINE; one that Python alone reads
// is declared there with `setting` or `adjustable`. Stored runs and pickles take its default, which
// must be what they did before, unless `stored_settings` gives another value. Afterwards, run
// `python tools/manual_tables.py docs/*.md`.
#pragma once

#include <type_traits>

#include "dagpool/settings.hpp"
#include "host/support/errors.hpp"

namespace dagpool {

using detail::for_each_setting;
using detail::Setting;

template <class Value>
void check_setting(const Value& value, const Setting& setting) {
  if constexpr (std::is_enum_v<Value>) {
    require_range(static_cast<int>(value), 0, std::ssize(setting.choices) - 1, setting.name);
  } else if constexpr (std::is_floating_point_v<Value>) {
    require_range(value, setting.low, setting.high, setting.name);
  } else if constexpr (std::is_integral_v<Value>) {
    if constexpr (!std::is_same_v<Value, bool>) {
      require_range(value, static_cast<Value>(setting.low), static_cast<Value>(setting.high),
                    setting.name);
    }
  } else {
    for (const auto& entry : value) check_setting(entry, setting);
  }
}

inline void check_setting(const std::vector<ExecutorClass>& classes, const Setting& setting) {
  require_range(std::ssize(classes), 0, limits::kClasses, "the number of ", setting.name);
  for (const ExecutorClass& own : classes) {
    require_range(own.count, 1, limits::kExecutors, "the count of the class ", own.name);
    require_range(own.memory.value_or(1), 1e-9, 1e18, "the memory of the class ", own.name);
    require_range(own.speed, 1e-6, 1e6, "the speed of the class ", own.name);
    require_range(own.watts.value_or(0), 0, 1e9, "the watts of the class ", own.name);
    require_range(own.price.value_or(0), 0, 1e9, "the price of the class ", own.name);
  }
}

template <class Value>
void check_setting(const std::optional<Value>& value, const Setting& setting) {
  if (value) check_setting(*value, setting);
}

// Throws std::invalid_argument, naming the first setting that is out of its range.
template <class Settings>
void check_ranges(Settings settings) {
  for_each_setting(
      settings, [](const auto& value, const Setting& setting) { check_setting(value, setting); });
}

}  // namespace dagpool
