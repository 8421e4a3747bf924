#include "host/workload/workload_file.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "dagpool/settings.hpp"
#include "host/support/errors.hpp"
#include "host/support/text.hpp"
#include "host/workload/application_file.hpp"
#include "host/workload/synthetic.hpp"

namespace dagpool {
namespace {

using namespace std::string_view_literals;

// The required keys come first.
// Only `dagpool replay` reads the recording.
constexpr std::array kTopKeys{"templates"sv, "format"sv, "arrivals"sv,  "env"sv,
                              "pools"sv,     "slots"sv,  "recording"sv, "kind"sv};
constexpr std::array kJobKeys{"stages"sv,      "name"sv,    "weight"sv, "importance"sv,
                              "deadline_ms"sv, "tail_ms"sv, "pool"sv};
constexpr std::array kArrivalKeys{"importance"sv, "deadline_ms"sv, "follows"sv, "gap_ms"sv};
constexpr std::array kStageKeys{"tasks"sv,          "duration_ms"sv, "name"sv,      "parents"sv,
                                "waits_for"sv,      "delay_ms"sv,    "spark_job"sv, "recorded_ms"sv,
                                "slots_per_task"sv, "barrier"sv,     "broadcast"sv, "awaits"sv,
                                "memory"sv,         "classes"sv,     "usage"sv,     "spark_id"sv};
constexpr std::array kWaveKeys{"fresh"sv, "first"sv, "rest"sv};

constexpr std::string_view kImportHint =
    "; if it is a log or a trace, convert it with `dagpool workload import`";

// A name is read apart from the other fields, so that an error in those can give it.
std::string name_of(JsonValue given, size_t position, std::string_view kind) {
  const Field name = find_field(given, "name");
  if (!name || name->is(JsonKind::kNull)) return std::to_string(position);
  return within([&] { return as_name(*name, "its name"); }, kind, " ", position, ": ");
}

// Lists with a duration for each task speak for themselves. Others are weighted by their use.
double mean_task(int32_t num_tasks, int32_t level, const Measurement& measured) {
  const auto sum = [](const std::vector<Duration>& list) {
    return static_cast<double>(std::accumulate(list.begin(), list.end(), int64_t{0}));
  };
  const double openers = sum(measured.fresh) + sum(measured.first);
  const double rest = sum(measured.rest);
  const auto num_openers = static_cast<double>(measured.fresh.size() + measured.first.size());
  const auto num_rest = static_cast<double>(measured.rest.size());
  if (num_rest == 0 || num_openers + num_rest == num_tasks) {
    return (openers + rest) / (num_openers + num_rest);
  }
  const double share = std::min(static_cast<double>(level) / num_tasks, 1.0);
  return share * openers / num_openers + (1 - share) * rest / num_rest;
}

// Returns the mean by a plain sum, and by a compensated one.
std::pair<double, double> means_of(const std::vector<double>& values) {
  double sum = 0;
  double lost = 0;  // to rounding, by Neumaier's method
  for (const double value : values) {
    const double next = sum + value;
    lost += (std::max(sum, value) - next) + std::min(sum, value);
    sum = next;
  }
  const auto count = static_cast<double>(values.size());
  return {sum / count, (sum + lost) / count};
}

void check_for_cycle(const std::vector<StageSpec>& stages, const Names& names) {
  constexpr size_t kMostShown = 20;
  const auto follows_its_parents = [&](const StageSpec& stage) {
    return std::ranges::all_of(stage.parents,
                               [&](int32_t parent) { return parent < &stage - stages.data(); });
  };
  if (std::ranges::all_of(stages, follows_its_parents)) return;

  const std::vector<int32_t> cycle = find_cycle(parents_of(stages));
  if (cycle.empty()) return;
  std::string path = names[cycle.front()];
  for (size_t step = 1; step < std::min(cycle.size(), kMostShown); ++step) {
    path += concat(" -> ", names[cycle[step]]);
  }
  reject("stage ", names[cycle.front()], ": depends on itself, by the cycle ", path);
}

Terms read_terms(Field importance, Field deadline) {
  Terms terms;
  if (importance) terms.importance = as_number(*importance, "importance", 0, kMostImportance);
  if (deadline) terms.deadline = as_milliseconds(*deadline, "deadline_ms", limits::kTime);
  return terms;
}

// Turns the entries of `templates` into specs, one at a time.
class JobReader {
 public:
  explicit JobReader(bool is_traces) : is_traces_(is_traces) {}

  [[nodiscard]] const Names& names() const { return names_; }
  [[nodiscard]] const std::vector<std::string>& pools() const { return pools_; }

  TemplateSpec read(JsonValue given) {
    TemplateSpec job{.name = name_of(given, names_.size(), "job"), .stages = {}};
    if (!names_.add(job.name)) reject("two jobs are called ", job.name);
    const std::string what = "job " + job.name;
    const auto fields = fields_of(given, what, kJobKeys, 1);
    const auto& [stages, name, weight, importance, deadline, tail, pool] = fields;
    if (tail)
      job.tail =
          static_cast<Duration>(as_milliseconds(*tail, what + ": tail_ms", limits::kDuration));
    if (pool && !pool->is(JsonKind::kString)) reject(what, ": its pool must be a name in quotes");
    pools_.emplace_back(pool ? pool->text() : "");
    job.terms = within([&] { return read_terms(fields[3], fields[4]); }, what, ": ");
    const JsonValue listed = as_list(*stages, what + ": stages", 1, limits::kStagesInJob);
    if (weight) job.weight = as_number(*weight, what + ": weight", 0, 1e18);
    job.stages = within([&] { return read_stages(listed); }, what, ", ");
    return job;
  }

 private:
  std::vector<StageSpec> read_stages(JsonValue listed) {
    Names names("parent");
    for (const JsonValue given : listed) {
      const std::string name = name_of(given, names.size(), "stage");
      if (!names.add(name)) reject("stage ", name, ": another stage has that name");
    }

    std::vector<StageSpec> stages;
    stages.reserve(listed.size());
    for (const JsonValue given : listed) {
      const std::string what = "stage " + names[stages.size()];
      const auto fields = fields_of(given, what, kStageKeys, 1);
      stages.push_back(within([&] { return read_stage(fields, names); }, what, ": "));
    }
    check_for_cycle(stages, names);
    return stages;
  }

  StageSpec read_stage(const std::array<Field, kStageKeys.size()>& fields, const Names& names) {
    const auto& [tasks, duration_ms, name, parents, waits_for, delay, spark_job, recorded, width,
                 barrier, broadcast, awaits, memory, classes, usage, spark_id] = fields;
    StageSpec stage;
    if (parents) {
      for (const JsonValue parent : as_list(*parents, "parents", 0, limits::kStagesInJob)) {
        stage.parents.push_back(names.find(parent));
      }
    }
    if (waits_for) {
      for (const JsonValue other : as_list(*waits_for, "waits_for", 0, limits::kStagesInJob)) {
        if (std::ranges::count(stage.parents, names.find(other)) > 0) continue;
        stage.parents.push_back(names.find(other));
        ++stage.num_waits;
      }
    }
    if (delay)
      stage.delay = static_cast<Duration>(as_milliseconds(*delay, "delay_ms", limits::kDuration));
    if (spark_job) stage.spark_job = as_integer(*spark_job, "spark_job", 0, 1'000'000'000);
    stage.recorded = read_durations(recorded, "recorded_ms");
    stage.num_tasks = as_integer(*tasks, "tasks", 1, limits::kTasksInStage);
    if (memory) stage.need.memory = static_cast<float>(as_number(*memory, "memory", 0, 1e18));
    if (classes && classes->is(JsonKind::kObject)) {
      if (duration_ms) reject("its classes have durations, so it takes no duration_ms");
      read_durations_by_class(*classes, stage);
    } else if (duration_ms) {
      if (classes) read_class_names(*classes, stage);
      read_levels(*duration_ms, stage);
    } else {
      reject("it needs duration_ms, or classes with a duration for each");
    }
    stage.is_barrier = barrier && as_boolean(*barrier, "barrier");
    stage.is_broadcast = broadcast && as_boolean(*broadcast, "broadcast");
    if (usage) stage.usage = read_usage(*usage);
    if (spark_id) stage.spark_id = as_integer(*spark_id, "spark_id", 0, INT32_MAX);
    if (awaits) stage.awaited = read_awaited(*awaits);
    if (width) {
      stage.width = as_integer(*width, "slots_per_task", 1, limits::kExecutors);
      const int64_t most = std::max<int64_t>(stage.num_tasks, std::ssize(stage.recorded));
      require_range(most * stage.width, 1, limits::kTasksInStage, "its tasks times their slots");
      stage.num_tasks *= stage.width;
    }
    return stage;
  }

  [[nodiscard]] std::vector<Awaited> read_awaited(JsonValue given) const {
    std::vector<Awaited> awaited;
    for (const JsonValue pair : as_list(given, "awaits", 0, limits::kStagesInJob)) {
      JsonValue item = as_list(pair, "a [template, stage] of awaits", 2, 2).begin();
      const TemplateId dag = names_.find(item);
      awaited.push_back({dag, as_integer(++item, "an awaited stage", 0, limits::kStagesInJob)});
    }
    return awaited;
  }

  static void read_class_names(JsonValue given, StageSpec& stage) {
    for (const JsonValue name : as_list(given, "classes", 1, limits::kClasses)) {
      stage.need.classes.emplace_back(as_name(name, "a class"), 1);
    }
  }

  // The stage's own duration becomes their mean, and each class has a factor on that.
  static void read_durations_by_class(JsonValue given, StageSpec& stage) {
    require_range(given.size(), size_t{1}, size_t{limits::kClasses}, "the number of its classes");
    double sum = 0;
    for (const JsonValue own : given) {
      const auto duration = as_milliseconds(own, "a duration in classes", limits::kDuration);
      sum += stage.need.classes.emplace_back(own.key(), static_cast<double>(duration)).second;
    }
    const double mean = std::ceil(sum / static_cast<double>(given.size()));
    for (auto& [name, factor] : stage.need.classes) {
      factor = mean == 0 ? 1 : std::max(factor / mean, kInstantly);
    }
    stage.levels[1].first = {static_cast<Duration>(mean)};
  }

  // Fills in the stage's levels and its estimate.
  void read_levels(JsonValue given, StageSpec& stage) {
    estimates_.clear();
    const auto add = [&](int32_t level, Measurement measured) {
      estimates_.push_back(mean_task(stage.num_tasks, level, measured));
      stage.levels.emplace(level, std::move(measured));
    };
    const auto has = [&](std::string_view key) { return find_field(given, key).has_value(); };
    if (!given.is(JsonKind::kObject) || std::ranges::any_of(kWaveKeys, has)) {
      add(1, read_waves(given, "duration_ms"));
    } else {
      for (const JsonValue waves : given) {
        const int32_t level = key_as_integer(waves, "a level of duration_ms", 1,
                                             is_traces_ ? INT32_MAX : limits::kExecutors);
        add(level, read_waves(waves, level_name_.assign("duration_ms at level ") += waves.key()));
      }
      if (stage.levels.empty() || stage.levels.size() < given.size()) {
        reject("duration_ms must have at least one level, and none twice");
      }
    }
    if (is_traces_) return;  // their estimate is the mean of all durations
    std::tie(stage.estimate, stage.compensated_estimate) = means_of(estimates_);
  }

  Measurement read_waves(JsonValue given, std::string_view what) {
    const auto [fresh, first, rest] = given.is(JsonKind::kObject)
                                          ? fields_of(given, what, kWaveKeys, 0)
                                          : std::array<Field, 3>{std::nullopt, given, std::nullopt};
    Measurement measured{read_durations(fresh, what), read_durations(first, what),
                         read_durations(rest, what)};
    if (measured.fresh.empty() && measured.first.empty()) {
      reject(what, " needs a duration", measured.rest.empty() ? "" : " in fresh or first");
    }
    return measured;
  }

  std::vector<Duration> read_durations(Field given, std::string_view what) {
    if (!given) return {};
    const bool is_list = given->is(JsonKind::kList);
    num_durations_ += is_list ? given->size() : 1;
    if (num_durations_ > limits::kDurationsInFile) {
      reject("a workload may hold ", limits::kDurationsInFile, " durations at most");
    }
    const auto read_one = [&](JsonValue value) {
      return static_cast<Duration>(as_milliseconds(value, what, limits::kDuration));
    };
    if (!is_list) return {read_one(*given)};
    std::vector<Duration> durations;
    durations.reserve(given->size());
    for (const JsonValue value : *given) durations.push_back(read_one(value));
    return durations;
  }

  bool is_traces_;
  Names names_{"template"};
  std::vector<std::string> pools_;
  size_t num_durations_ = 0;
  // These two are kept from stage to stage only for their capacity.
  std::vector<double> estimates_;
  std::string level_name_;
};

// The arrivals in order of time.
std::vector<Arrival> read_arrivals(Field given, const Names& templates) {
  std::vector<Arrival> arrivals;
  if (!given) return arrivals;
  for (const JsonValue pair : as_list(*given, "arrivals", 0, limits::kJobsInEpisode)) {
    const auto read = [&] {
      JsonValue item = as_list(pair, "a [time, template]", 2, 3).begin();
      const Time time = as_milliseconds(item, "its time", limits::kTime);
      Arrival arrival{time, templates.find(++item)};
      if (pair.size() == 3) {
        const auto [importance, deadline, follows, gap] =
            fields_of(++item, "its third entry", kArrivalKeys, 0);
        if (follows) arrival.follows = as_integer(*follows, "follows", 0, limits::kJobsInEpisode);
        if (gap) arrival.gap = as_milliseconds(*gap, "gap_ms", limits::kTime);
        arrival.terms = read_terms(importance, deadline);
      }
      return arrival;
    };
    arrivals.push_back(within(read, "arrivals[", arrivals.size(), "]: "));
  }
  const auto follows = [](const Arrival& arrival) { return arrival.follows != kNone; };
  if (std::ranges::any_of(arrivals, follows) &&
      !std::ranges::is_sorted(arrivals, {}, &Arrival::time)) {
    reject("arrivals that follow others must all be listed in the order of time");
  }
  std::ranges::stable_sort(arrivals, {}, &Arrival::time);
  return arrivals;
}

// A slip in a name would otherwise only keep the stage off that class.
void check_class_names(const Needs& needs, const std::vector<ExecutorClass>& classes) {
  std::vector<std::string> listed;
  listed.reserve(classes.size());
  for (const ExecutorClass& own : classes) listed.push_back(lower_case(own.name));
  for (const std::string& name : needs.names()) {
    if (listed.empty() || std::ranges::count(listed, name) > 0) continue;
    reject("env.classes has no class ", name, ": ", suggestion(name, listed));
  }
}

int32_t format_of(JsonValue top) {
  const Field format = find_field(top, "format");
  const int32_t version =
      format ? as_integer(*format, "format", 1, 1'000'000'000) : kWorkloadFormat;
  if (version > kWorkloadFormat) reject("has format ", version, ", which needs a newer dagpool");
  return version;
}

// Format 1 could not name its rules. An import is known by its settings and its templates' names.
bool is_import_without_rules(const decltype(FileSettings::values)& env, const Names& names) {
  const auto is_zero = [&](const char* key) {
    return std::ranges::count(env, std::pair<std::string, int64_t>(key, 0)) > 0;
  };
  const auto names_rules = [](const auto& setting) { return setting.first == "rules"; };
  if (std::ranges::any_of(env, names_rules)) return false;
  for (size_t at = 0; at < names.size(); ++at) {
    const std::string& name = names[at];
    const bool is_query = name.starts_with("app") && name.find('/') != std::string::npos;
    if (!is_query && !name.starts_with("j_")) return false;
  }
  return is_zero("moving_delay") && is_zero("warmup_delay");
}

// The kind decides how jobs are read, and may stand after them. No string can hold this text,
// because its quotes would be escaped there.
bool is_marked_as_traces(std::string_view text) {
  constexpr std::string_view kKey = "\"kind\"";
  for (size_t at = 0; (at = text.find(kKey, at)) != std::string_view::npos;) {
    at = std::min(text.find_first_not_of(": \t\r\n", at + kKey.size()), text.size());
    if (text.substr(at).starts_with("\"traces\"")) return true;
  }
  return false;
}

void check_size(const WorkloadBuilder& builder) {
  const size_t levels = builder.num_levels();
  if (levels > limits::kLadderLevels ||
      levels * builder.num_stages() > limits::kStagesTimesLevels) {
    reject("has ", levels, " different levels and ", builder.num_stages(),
           " stages; the limits are ", limits::kLadderLevels, " levels, and ",
           limits::kStagesTimesLevels, " for the product");
  }
}

JsonTape parse(std::string_view text, const std::function<void(JsonValue)>& take_job) {
  if (text.size() > limits::kWorkloadBytes) {
    reject("a workload may take ", limits::kWorkloadBytes >> 20, " MiB at most");
  }
  try {
    return parse_json(text, "templates", take_job);
  } catch (const JsonSyntaxError& error) {
    const bool is_log = text.substr(0, 100).find("\"Event\"") != std::string_view::npos;
    reject("not a workload in JSON: ", error.what(),
           error.is_at_start || is_log ? kImportHint : "");
  }
}

}  // namespace

WorkloadFile read_workload(std::string_view text, const std::string& name) {
  const bool is_traces = is_marked_as_traces(text);
  WorkloadBuilder builder =
      is_traces ? WorkloadBuilder(name, LevelRule::kDecima,
                                  std::vector(kDecimaLadder.begin(), kDecimaLadder.end()))
                : WorkloadBuilder(name, LevelRule::kNextUp);
  bool is_synthetic = false;
  std::vector<Arrival> recorded;
  FileSettings settings;

  const auto read = [&] {
    // A mistake in a job waits until the end. The file may yet turn out to be cut off, or to have a
    // later format in which it is no mistake.
    JobReader jobs(is_traces);
    std::optional<std::string> mistake;
    const JsonTape tape = parse(text, [&](JsonValue job) {
      if (mistake || jobs.names().size() == limits::kTemplatesInFile) return;
      try {
        builder.add(jobs.read(job));
      } catch (const std::invalid_argument& error) {
        mistake = error.what();
      }
    });

    const JsonValue top(tape);
    const int32_t version = format_of(top);
    const auto [templates, format, arrivals, env, pools, slots, recording, kind] =
        fields_of(top, "the top level", kTopKeys, 1);
    if (kind.has_value() != is_traces) reject("kind can only be \"traces\", at the top level");
    if (is_traces && (arrivals || env || pools || slots)) reject("traces can have only templates");
    is_synthetic = is_traces && templates->text() == "synthetic";
    if (is_synthetic) return;
    as_list(*templates, "templates", 1, limits::kTemplatesInFile);
    if (mistake) reject(*mistake);
    check_size(builder);
    recorded = read_arrivals(arrivals, jobs.names());
    const Time start = recorded.empty() ? 0 : recorded.front().time;
    for (Arrival& arrival : recorded) arrival.time -= start;
    auto [described, of_templates] = read_pools(pools, jobs.pools());
    builder.set_application({std::move(described), read_slots(slots, start, builder.needs())},
                            std::move(of_templates));
    settings = read_env(env);
    check_class_names(builder.needs(), settings.classes);
    if (version == 1 && !is_traces && is_import_without_rules(settings.values, jobs.names())) {
      settings.values.emplace_back("rules", static_cast<int64_t>(Rules::kSpark));
    }
  };
  within(read, name, ": ");
  if (is_synthetic) return {synthetic_workload(), {}};
  return {std::move(builder).finish(std::move(recorded)), std::move(settings)};
}

}  // namespace dagpool
