#include "host/workload/env_file.hpp"

#include <algorithm>

#include "host/support/settings.hpp"
#include "host/support/text.hpp"

namespace dagpool {
namespace {

using namespace std::string_view_literals;

constexpr std::array kEnvKeys{
    "classes"sv,   "num_executors"sv, "moving_delay"sv,     "warmup_delay"sv,   "rules"sv,
    "objective"sv, "arrivals"sv,      "num_initial_jobs"sv, "job_arrival_cap"sv};
constexpr std::array kClassKeys{"name"sv, "count"sv, "memory"sv, "speed"sv, "watts"sv, "price"sv};

ExecutorClass read_class(JsonValue given) {
  const auto [name, count, memory, speed, watts, price] =
      fields_of(given, "a class", kClassKeys, 2);
  ExecutorClass own{as_name(*name, "its name"), as_integer(*count, "count", 1, limits::kExecutors)};
  if (memory) own.memory = as_number(*memory, "memory", 1e-9, 1e18);
  if (speed) own.speed = as_number(*speed, "speed", 1e-6, 1e6);
  if (watts) own.watts = as_number(*watts, "watts", 0, 1e9);
  if (price) own.price = as_number(*price, "price", 0, 1e9);
  return own;
}

int64_t read_value(JsonValue given, const Setting& setting) {
  const std::string what = concat("env.", setting.name);
  const auto high = static_cast<int32_t>(setting.high);
  if (setting.is_time) return as_milliseconds(given, what, high);
  if (setting.choices.empty())
    return as_integer(given, what, static_cast<int32_t>(setting.low), high);
  return as_choice(given, what, {setting.choices.begin(), setting.choices.end()});
}

}  // namespace

FileSettings read_env(Field given) {
  FileSettings env;
  if (!given) return env;
  const Field classes = fields_of(*given, "env", kEnvKeys, 0).front();
  EnvConfig table;
  for (const JsonValue member : *given) {
    for_each_setting(table, [&](const auto& /*value*/, const Setting& setting) {
      if (setting.name != lower_case(member.key()) || setting.name == "classes") return;
      if (!member.is(JsonKind::kNull))
        env.values.emplace_back(setting.name, read_value(member, setting));
    });
  }
  if (!classes || as_list(*classes, "env.classes", 0, limits::kClasses).size() == 0) return env;

  int64_t total = 0;
  for (const JsonValue entry : *classes) {
    env.classes.push_back(
        within([&] { return read_class(entry); }, "env.classes[", env.classes.size(), "]: "));
    total += env.classes.back().count;
  }
  require_range(total, 1, limits::kExecutors, "the sum of the counts in env.classes");
  const auto size =
      std::ranges::find(env.values, "num_executors", [](auto& own) { return own.first; });
  if (size == env.values.end()) {
    env.values.emplace_back("num_executors", total);
  } else if (size->second != total) {
    reject("env.num_executors is ", size->second, ", but the counts in env.classes add up to ",
           total);
  }
  return env;
}

}  // namespace dagpool
