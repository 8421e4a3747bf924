#include "host/cluster/classes.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "host/support/errors.hpp"
#include "host/support/random.hpp"
#include "host/support/text.hpp"

namespace dagpool {
namespace {

void check_classes(const EnvConfig& config) {
  std::set<std::string> names;
  int64_t total = 0;
  for (const ExecutorClass& own : config.classes) {
    if (!names.insert(lower_case(own.name)).second) reject("two classes are called ", own.name);
    if (own.memory.has_value() != config.classes.front().memory.has_value()) {
      reject("give all classes a memory or none: ", own.name, " and ", config.classes.front().name,
             " differ in that");
    }
    total += own.count;
  }
  if (!names.empty() && total != config.num_executors) {
    reject("num_executors is ", config.num_executors, ", but the classes' counts add up to ",
           total);
  }
  if (config.drawn_memory > 0 && (names.empty() || !config.classes.front().memory)) {
    reject("drawn_memory needs classes that have a memory");
  }
}

// Watts and prices cannot be added up, so all classes must go by the same.
double draw_of(const ExecutorClass& own, const EnvConfig& config) {
  const auto any_has = [&](auto field) {
    return std::ranges::any_of(config.classes, [&](auto& each) { return !!(each.*field); });
  };
  const bool by_watts = config.watts || any_has(&ExecutorClass::watts);
  const bool by_price = config.price || any_has(&ExecutorClass::price);
  if (by_watts && by_price) reject("give the executors watts or a price, not both");
  if (!by_watts && !by_price) return 1;
  const std::optional<double> given =
      by_price ? (own.price ? own.price : config.price) : (own.watts ? own.watts : config.watts);
  if (!given) reject("the class ", own.name, " needs ", by_price ? "a price" : "watts", " too");
  return by_price ? *given : *given / 1000;
}

std::string describe_stage(const Workload& workload, int32_t stage) {
  const DagShape tail = workload.dags().tails()[stage];
  return concat(workload.name(), ", job ", workload.template_names()[tail.dag], ", stage ",
                tail.skipped);
}

}  // namespace

Classes::Classes(const EnvConfig& config)
    : workload_(*config.workload),
      drawn_memory_(static_cast<float>(config.drawn_memory)),
      by_name_(workload_.needs().names().size(), kNone),
      longest_delay_(Time{workload_.longest_duration()} + config.warmup_delay) {
  check_classes(config);
  for (const ExecutorClass& given : config.classes) add(given, draw_of(given, config));
  if (entries_.empty()) {
    entries_.push_back({0, config.num_executors, most_memory_ = INFINITY, 1, draw_of({}, config)});
  }
  for (const Entry& own : entries_) mean_draw_ += own.size * own.draw / config.num_executors;
  if (mean_draw_ == 0) mean_draw_ = 1;

  const bool all_fit = config.classes.empty() && by_name_.empty();
  for (int32_t stage = 0; !all_fit && stage < std::ssize(workload_.dags().stages()); ++stage) {
    survey_stage(config, stage);
  }
  // No task takes longer than the limit: see DurationSampler::scaled.
  const double slowest = std::ceil(static_cast<double>(longest_delay_) * largest_factor_);
  longest_delay_ = std::max({longest_delay_, Time{config.moving_delay},
                             static_cast<Time>(std::min<double>(slowest, limits::kDuration))});
}

void Classes::add(const ExecutorClass& given, double draw) {
  if (const int32_t name = workload_.needs().find(given.name); name != kNone)
    by_name_[name] = size();
  const ExecutorId first = entries_.empty() ? 0 : entries_.back().first + entries_.back().size;
  const auto memory = static_cast<float>(given.memory.value_or(INFINITY));
  entries_.push_back({first, given.count, memory, 1 / given.speed, draw});
  most_memory_ = std::max(most_memory_, memory);
}

void Classes::survey_stage(const EnvConfig& config, int32_t stage) {
  const Needs& needs = workload_.needs();
  const RungLists* lists = workload_.lists() + stage * std::ssize(workload_.ladder());
  for_each_fit(stage, needs.memory(stage), [&](ClassId id, double factor) {
    scale_durations_ |= factor != 1;
    largest_factor_ = std::max(largest_factor_, factor);
    if (workload_.longest_duration() * factor <= limits::kDuration) return;
    for (const RungLists& rung : std::span(lists, workload_.ladder().size())) {
      for (const DurationList list : {rung.cold, rung.first, rung.rest}) {
        for (int32_t at = 0; at < list.length; ++at) {
          if (std::round(workload_.durations()[list.offset + at] * factor) <= limits::kDuration)
            continue;
          reject(describe_stage(workload_, stage), ": a task would take more than ",
                 limits::kDuration, " ms on the class ", config.classes[id].name);
        }
      }
    }
  });

  const float memory = needs.memory(stage) > 0 ? needs.memory(stage) : drawn_memory_;
  int32_t largest = 0;
  for_each_fit(stage, memory, [&](ClassId id, double /*factor*/) {
    largest = std::max(largest, entries_[id].size);
  });
  const int32_t gang = config.rules == Rules::kSpark ? workload_.timings()[stage].gang : 1;
  if (largest >= gang) return;
  std::string need;
  for (const Needs::Fit fit : needs.fits(stage)) {
    need += (need.empty() ? "the class " : " or ") + needs.names()[fit.name];
  }
  const auto also = [&](const auto&... parts) {
    need += concat(need.empty() ? "" : ", and ", parts...);
  };
  if (needs.memory(stage) > 0) also("a memory of ", memory);
  if (memory > needs.memory(stage)) also("a memory of up to ", memory, " (env.drawn_memory)");
  if (gang > 1) also(gang, " slots at once");
  std::string names;
  for (const ExecutorClass& own :
       std::span(config.classes).first(std::min<size_t>(config.classes.size(), 8)))
    names += concat(names.empty() ? " (" : ", ", own.name);
  if (!names.empty()) names += config.classes.size() > 8 ? ", ...)" : ")";
  reject(describe_stage(workload_, stage), ": nothing in env.classes", names,
         " can run it, for it needs ", need);
}

float Classes::memory_of(int32_t stage, uint64_t seed, int32_t job, int32_t index) const {
  const float named = workload_.needs().memory(stage);
  if (named > 0 || drawn_memory_ == 0) return named;
  return drawn_memory_ *
         uniform_float(low_half(draw(draw(stream(seed, Use::kMemory), job), index)));
}

double Classes::factor(int32_t stage, float memory, ClassId id) const {
  double found = 0;
  for_each_fit(stage, memory,
               [&](ClassId own, double factor) { found = own == id ? factor : found; });
  return found;
}

double Classes::ideal_duration(TemplateId dag, uint64_t seed, int32_t job) const {
  const DagTable& dags = workload_.dags();
  const DagShape shape = dags.dags()[dag];
  thread_local std::vector<double> paths;
  paths.resize(std::max<size_t>(paths.size(), shape.num_stages));
  double work = 0;
  double least = 1;
  for (const int32_t index :
       std::span(dags.leaves_first()).subspan(shape.first_stage, shape.num_stages)) {
    const int32_t stage = shape.first_stage + index;
    const float memory = memory_of(stage, seed, job, index);
    double fastest = INFINITY;
    for_each_fit(stage, memory,
                 [&](ClassId /*id*/, double own) { fastest = std::min(fastest, own); });
    double below = 0;
    for (int32_t link = dags.stages()[stage].children; link < dags.stages()[stage].parents;
         ++link) {
      below = std::max(below, paths[index + dags.links()[link]]);
    }
    const double task = workload_.initial_estimate(stage);
    const double all = workload_.num_tasks(stage) * task;
    paths[index] = below + task * fastest;
    work += all * fastest;
    least = std::max({least, paths[index], all / capacity(stage, memory)});
  }
  return std::max(least, work / (entries_.back().first + entries_.back().size));
}

}  // namespace dagpool
