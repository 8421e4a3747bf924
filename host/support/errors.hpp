// Errors for bad input. Python sees std::invalid_argument as ValueError.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace dagpool {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  throw std::invalid_argument(dagpool::concat(parts...));
}

// Runs `read`, and puts the parts of `place` before the message of any error in the input.
template <class Read, class... Parts>
auto within(const Read& read, const Parts&... place) {
  try {
    return read();
  } catch (const std::invalid_argument& error) {
    reject(place..., error.what());
  }
}

// Rejects NaN too. The parts of `name` are joined only on failure.
template <class Value, class Low, class High, class... Parts>
void require_range(Value value, Low low, High high, const Parts&... name) {
  if (!(value >= low && value <= high)) {
    reject(name..., " must be from ", low, " to ", high, ", not ", value);
  }
}

}  // namespace dagpool
