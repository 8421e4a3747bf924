#include "host/workload/application_file.hpp"

#include <algorithm>
#include <map>

#include "host/support/errors.hpp"
#include "host/support/text.hpp"

namespace dagpool {
namespace {

using namespace std::string_view_literals;

constexpr std::array kPoolKeys{"name"sv, "weight"sv, "min_share"sv, "mode"sv};
constexpr std::array kUsageKeys{"cpu"sv, "fetch"sv, "crowd"sv, "warmup"sv};
constexpr size_t kMostSlotChanges = 10'000'000;

Pool read_pool(JsonValue given) {
  const auto [name, weight, min_share, mode] = fields_of(given, "a pool", kPoolKeys, 1);
  if (!name->is(JsonKind::kString)) reject("its name must be in quotes, not ", name->describe());
  Pool pool{std::string(name->text())};
  if (weight) pool.weight = as_number(*weight, "weight", 1e-6, 1e9);
  if (min_share) pool.min_share = as_integer(*min_share, "min_share", 0, 1'000'000'000);
  if (mode) pool.is_fair = as_choice(*mode, "mode", {"fifo", "fair"}) == 1;
  return pool;
}

}  // namespace

std::pair<std::vector<Pool>, std::vector<int32_t>> read_pools(
    Field given, const std::vector<std::string>& used) {
  std::map<std::string, Pool> by_name;
  if (given) {
    for (const JsonValue entry : as_list(*given, "pools", 0, limits::kPools)) {
      const Pool pool = within([&] { return read_pool(entry); }, "pools[", by_name.size(), "]: ");
      if (!by_name.emplace(pool.name, pool).second) reject("two pools are called ", pool.name);
    }
  }
  if (std::ranges::all_of(used, &std::string::empty)) return {};

  // As in Spark, a pool that is not described has the defaults. A slip of letter case is refused.
  const auto name_of = [](const std::string& name) { return name.empty() ? "default" : name; };
  std::map<std::string, std::string> described;  // by their names in lower case
  for (const auto& [name, pool] : by_name) described.emplace(lower_case(name), name);
  for (const std::string& name : used) {
    if (!by_name.try_emplace(name_of(name), Pool{name_of(name)}).second) continue;
    if (const auto like = described.find(lower_case(name_of(name))); like != described.end()) {
      reject("a job is in the pool ", name_of(name), ", and pools describes ", like->second,
             ": spell them alike, or describe both");
    }
  }
  require_range(by_name.size(), size_t{1}, limits::kPools, "the number of pools");
  std::vector<Pool> pools;
  pools.reserve(by_name.size());
  for (const auto& [name, pool] : by_name) pools.push_back(pool);
  std::vector<int32_t> of_templates;
  of_templates.reserve(used.size());
  for (const std::string& name : used) {
    const auto found = std::ranges::lower_bound(pools, name_of(name), {}, &Pool::name);
    of_templates.push_back(static_cast<int32_t>(found - pools.begin()));
  }
  return {std::move(pools), std::move(of_templates)};
}

Usage read_usage(JsonValue given) {
  const auto [cpu, fetch, crowd, warmup] = fields_of(given, "usage", kUsageKeys, 0);
  const auto read = [](Field field, std::string_view name, double most) {
    return field ? as_number(*field, name, 0, most) : 0;
  };
  return {read(cpu, "usage.cpu", 1), read(fetch, "usage.fetch", 1), read(crowd, "usage.crowd", 1e9),
          read(warmup, "usage.warmup", 1)};
}

std::vector<SlotChange> read_slots(Field given, Time start, Needs& needs) {
  std::vector<SlotChange> changes;
  if (!given) return changes;
  for (const JsonValue pair : as_list(*given, "slots", 0, kMostSlotChanges)) {
    const auto read = [&] {
      JsonValue item = as_list(pair, "a [time, slots]", 2, 3).begin();
      const Time time = as_milliseconds(item, "its time", limits::kTime);
      SlotChange change{time, as_integer(++item, "its slots", 0, limits::kExecutors)};
      if (pair.size() == 3) change.name = needs.number_of(as_name(++item, "its class"));
      return change;
    };
    changes.push_back(within(read, "slots[", changes.size(), "]: "));
  }
  std::ranges::stable_sort(changes, {}, &SlotChange::time);
  std::map<int32_t, int32_t> last;  // by class
  for (const SlotChange change : changes) last[change.name] = change.slots;
  if (last.contains(kNone) && last.size() > 1) reject("all entries of slots name a class, or none");
  for (const auto& [name, slots] : last) {
    if (slots == 0) reject("the last entry of slots must leave some, or jobs could never end");
  }
  for (SlotChange& change : changes) change.time = std::max<Time>(change.time - start, 0);
  return changes;
}

}  // namespace dagpool
