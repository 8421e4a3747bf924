// Reads the parts of a workload file that describe a Spark application.
#pragma once

#include "host/workload/application.hpp"
#include "host/workload/fields.hpp"
#include "host/workload/needs.hpp"

namespace dagpool {

namespace limits {
inline constexpr size_t kPools = 10'000;
}

// `used` holds each template's pool by name, or "". Returns the pools in Spark's order of ties, and
// each template's among them. Without any name, there are none.
std::pair<std::vector<Pool>, std::vector<int32_t>> read_pools(Field given,
                                                              const std::vector<std::string>& used);

// `start` is the time of the first arrival, from which the result counts.
std::vector<SlotChange> read_slots(Field given, Time start, Needs& needs);

Usage read_usage(JsonValue given);

}  // namespace dagpool
