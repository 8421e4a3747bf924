#include "trainers/reference_features.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>

namespace dagpool {
namespace {

double log1p2(double value) {
  int exponent = 0;
  const double mantissa = std::frexp(1 + value, &exponent);
  return exponent - 2 + 2 * mantissa;
}

double ratio(double a, double b) {
  return log1p2(std::clamp(a / b, 0x1p-20, 0x1p20) - 1) / 4;
}

double signed_log(double value) {
  return std::copysign(log1p2(64 * std::abs(value)) / 4, value);
}

struct JobMeasures {
  double cap, supply, total_work, importance, age, slack;
  bool is_source, is_unknown;
  double work = 0, path = 0, stages = 0, candidates = 0, running = 0;
};

struct StageMeasures {
  int32_t slot;  // among the observation's stages
  PackedStage packed;
  StageFacts facts;
  double remaining, height, task, work, span;
  double path = 0;
};

// All that the features of one row are made of.
struct Measures {
  [[nodiscard]] double of_work(double ms) const { return log1p2(100 * ms / scales.work) / 4 - 2; }
  [[nodiscard]] double of_time(double ms) const {
    return log1p2(std::abs(ms) * scales.tasks / scales.work / 2) / 4;
  }
  [[nodiscard]] double of_task(double ms) const {
    return log1p2(5 * scales.tasks * ms / scales.work) / 2 - 1.5;
  }
  [[nodiscard]] double of_unit(double ms) const {
    return std::copysign(log1p2(2 * std::abs(ms) / pair.unit) / 2, ms);
  }
  [[nodiscard]] double bound() const {
    return std::max(pair.most_work, pair.most_path) + pair.unit;
  }
  [[nodiscard]] double of_bound(double ms) const { return 2 * ms / bound() - 1; }

  [[nodiscard]] const SignalFacts& signal() const { return seen.signal(); }
  [[nodiscard]] double weighed(double value) const {
    return signal().weight * value / signal().scale;
  }
  // The value now, and the forecast of so many hours.
  [[nodiscard]] std::vector<double> outlook(int hours) const {
    std::vector<double> values{signal().value};
    values.insert(values.end(), &signal().forecast[0], &signal().forecast[0] + hours);
    return values;
  }
  [[nodiscard]] double rise(int hours) const {
    double sum = 0;
    for (const double value : outlook(hours)) sum += value - signal().value;
    return signed_log(weighed(sum / hours));
  }
  [[nodiscard]] double drop(int hours) const {
    return signal().value - std::ranges::min(outlook(hours));
  }
  [[nodiscard]] double spread() const {
    const auto [low, high] = std::ranges::minmax(outlook(kForecastHours));
    return std::max(high - low, 1e-3 * signal().scale);
  }
  [[nodiscard]] double gain() const {
    double best = -kForecastHours * signal().hour;
    for (int hours = 0; hours < kForecastHours; ++hours) {
      const double saved = job.work * weighed(signal().value - signal().forecast[hours]);
      best = std::max(best, saved - hours * static_cast<double>(signal().hour));
    }
    return (best - signal().hour_left) / signal().hour;
  }

  const Observation& seen;
  FeatureScales scales;
  double executors, backlog, least;
  const JobMeasures& job;
  const StageMeasures& stage;
  const PairMeasures& pair;
};

using Formula = double (*)(const Measures&);
#define DAGPOOL_FORMULA(name, ...)                                 \
  {                                                                \
#name, [](const Measures& m) -> double { return __VA_ARGS__; } \
  }

// clang-format off
const std::map<std::string_view, Formula> kFormulas{
    DAGPOOL_FORMULA(executors,      log1p2(m.executors) / 2 - 2.5),
    DAGPOOL_FORMULA(committable,    log1p2(m.seen.committable) / 2 - 1.5),
    DAGPOOL_FORMULA(jobs,           log1p2(m.seen.num_jobs) / 2 - 1),
    DAGPOOL_FORMULA(candidates,     log1p2(m.seen.num_schedulable) / 2 - 1),
    DAGPOOL_FORMULA(backlog,        m.of_work(m.backlog / m.executors) + 1),
    DAGPOOL_FORMULA(backlog_ratio,  ratio(m.backlog, m.least) - 1),
    DAGPOOL_FORMULA(cap_share,      m.job.cap / m.executors),
    DAGPOOL_FORMULA(source,         m.job.is_source ? 1 : -1),
    DAGPOOL_FORMULA(kind,           m.job.is_source ? 1 : m.job.is_unknown ? -1 : 0),
    DAGPOOL_FORMULA(supply_share,   m.job.supply / m.executors),
    DAGPOOL_FORMULA(supply,         log1p2(m.job.supply) / 3 - 1),
    DAGPOOL_FORMULA(running_share,  2 * m.job.running / m.executors),
    DAGPOOL_FORMULA(job_work,       m.of_work(m.job.work)),
    DAGPOOL_FORMULA(excess_work,    m.of_work(m.job.work) - m.of_work(m.least)),
    DAGPOOL_FORMULA(work_ratio,     ratio(m.job.work, m.least)),
    DAGPOOL_FORMULA(total_work,     m.of_work(m.job.total_work)),
    DAGPOOL_FORMULA(total_ratio,    ratio(m.job.total_work, m.job.work)),
    DAGPOOL_FORMULA(job_path,       m.of_work(m.job.path)),
    DAGPOOL_FORMULA(breadth,        ratio(m.job.work / m.executors, m.job.path) + 0.5),
    DAGPOOL_FORMULA(job_stages,     log1p2(m.job.stages) / 2 - 1),
    DAGPOOL_FORMULA(job_candidates, log1p2(m.job.candidates) - 1.5),
    DAGPOOL_FORMULA(importance,     log1p2(16 * m.job.importance) / 2 - 2),
    DAGPOOL_FORMULA(slack,          m.job.slack < 0 ? -m.of_time(m.job.slack) : std::min(m.of_time(m.job.slack), 3.0)),
    DAGPOOL_FORMULA(age,            m.of_time(m.job.age) - 1),
    DAGPOOL_FORMULA(age_ratio,      log1p2(std::min(m.job.age * m.executors / m.least, 0x1p20)) / 4 - 1),
    DAGPOOL_FORMULA(scaled_tasks,   m.stage.remaining / m.scales.tasks),
    DAGPOOL_FORMULA(scaled_work,    m.stage.remaining * m.stage.packed.latest / m.scales.work),
    DAGPOOL_FORMULA(tasks,          log1p2(200 * m.stage.remaining / m.scales.tasks) / 4 - 1),
    DAGPOOL_FORMULA(waves,          ratio(std::max(m.stage.remaining, 0.5), m.executors)),
    DAGPOOL_FORMULA(stage_work,     m.of_work(m.stage.work) + 1),
    DAGPOOL_FORMULA(work_share,     ratio(m.stage.work, m.job.work) + 0.5),
    DAGPOOL_FORMULA(latest,         m.of_task(m.stage.packed.latest)),
    DAGPOOL_FORMULA(task,           m.of_task(m.stage.task)),
    DAGPOOL_FORMULA(task_ratio,     ratio(m.stage.task, m.least / m.executors)),
    DAGPOOL_FORMULA(path,           m.of_work(m.stage.path)),
    DAGPOOL_FORMULA(path_share,     2 * m.stage.path / m.job.path - 1),
    DAGPOOL_FORMULA(height,         log1p2(m.stage.height) / 2 - 0.5),
    DAGPOOL_FORMULA(runnable,       m.stage.packed.runnable() ? 1 : 0),
    DAGPOOL_FORMULA(schedulable,    m.stage.packed.schedulable() ? 1 : 0),
    DAGPOOL_FORMULA(progress,       m.stage.facts.ended > 0 ? 1 + m.stage.facts.ended / (m.stage.facts.ended + m.stage.remaining + 1) : m.stage.facts.running > 0 ? 0 : -1),
    DAGPOOL_FORMULA(activity,       m.stage.packed.schedulable() ? 0.5 + log1p2(m.stage.facts.running) / 3 : -0.5),
    DAGPOOL_FORMULA(class_cap,      log1p2(m.pair.cap) / 2 - 1.5),
    DAGPOOL_FORMULA(class_memory,   2 * m.pair.class_memory - 1),
    DAGPOOL_FORMULA(spare_memory,   4 * (m.pair.class_memory - m.pair.memory) - 1),
    DAGPOOL_FORMULA(fit_share,      2 * m.pair.executors / m.executors - 1),
    DAGPOOL_FORMULA(slowness,       2 * ratio(m.pair.task + 1, m.pair.fastest + 1)),
    DAGPOOL_FORMULA(job_fit,        2 * m.pair.job_fit / (m.job.work + 1) - 1),
    DAGPOOL_FORMULA(job_span,       4 * ratio(m.pair.job_span * m.executors + 1, m.job.work + 1) - 1),
    DAGPOOL_FORMULA(class_pressure, 2 * (m.pair.class_work + 1) / (m.pair.most_work + 1) - 1),
    DAGPOOL_FORMULA(own_task,       m.of_unit(m.pair.task) - 1),
    DAGPOOL_FORMULA(wait,           2 * m.of_unit(m.pair.wait)),
    DAGPOOL_FORMULA(waits,          m.pair.wait > 0 ? 1 : 0),
    DAGPOOL_FORMULA(wait_share,     2 * m.pair.wait / (m.pair.rival_end + m.pair.wait + 1e-3)),
    DAGPOOL_FORMULA(lost_time,      2 * m.of_unit(m.pair.task - m.pair.fastest)),
    DAGPOOL_FORMULA(later_end,      2 * m.of_unit(m.pair.wait + m.pair.task - m.pair.soonest)),
    DAGPOOL_FORMULA(choices,        log1p2(m.pair.executors - 1) / 2),
    DAGPOOL_FORMULA(path_to_bound,  m.of_bound(m.stage.path)),
    DAGPOOL_FORMULA(path_slack,     m.of_unit(m.pair.most_path - m.stage.path) - 1),
    DAGPOOL_FORMULA(class_to_bound, m.of_bound(m.pair.class_work)),
    DAGPOOL_FORMULA(class_slack,    m.of_unit(m.pair.most_work - m.pair.class_work) - 1),
    DAGPOOL_FORMULA(class_queue,    m.of_unit(m.pair.class_queue) - 1),
    DAGPOOL_FORMULA(rivals,         log1p2(m.pair.rivals) - 1.5),
    DAGPOOL_FORMULA(rival_path,     m.of_unit(m.pair.rival_path - m.stage.path)),
    DAGPOOL_FORMULA(rival_end,      m.of_unit(m.pair.wait + m.pair.task - m.pair.rival_end)),
    DAGPOOL_FORMULA(next_task,      m.of_unit(m.pair.next.task) - 1),
    DAGPOOL_FORMULA(next_backlog,   m.of_unit(m.pair.next.backlog - m.pair.wait - m.pair.task)),
    DAGPOOL_FORMULA(next_slack,     m.of_unit(m.pair.most_work - m.pair.next.class_work) - 1),
    DAGPOOL_FORMULA(later_task,     m.of_unit(m.pair.later.task) - 1),
    DAGPOOL_FORMULA(later_backlog,  m.of_unit(m.pair.later.backlog - m.pair.task - m.pair.next.task)),
    DAGPOOL_FORMULA(later_slack,    m.of_unit(m.pair.most_work - m.pair.later.class_work) - 1),
    DAGPOOL_FORMULA(class_inbound,  m.of_unit(m.pair.class_inbound) - 1),
    DAGPOOL_FORMULA(inbound_path,   m.of_unit(m.pair.inbound_path - m.stage.path)),
    DAGPOOL_FORMULA(next_inbound,   m.of_unit(m.pair.next.backlog + m.pair.next.inbound - m.pair.wait - m.pair.task)),
    DAGPOOL_FORMULA(later_inbound,  m.of_unit(m.pair.later.backlog + m.pair.later.inbound - m.pair.task - m.pair.next.task)),
    DAGPOOL_FORMULA(route_queues,   m.of_unit(m.pair.route.queues)),
    DAGPOOL_FORMULA(route_load,     m.of_unit(m.pair.route.load) - 1),
    DAGPOOL_FORMULA(scarce_work,    m.of_unit(m.pair.route.scarce_work) - 1),
    DAGPOOL_FORMULA(scarce_soon,    m.of_unit(m.pair.route.scarce_soon)),
    DAGPOOL_FORMULA(starved_soon,   m.of_unit(m.pair.route.starved_soon)),
    DAGPOOL_FORMULA(scarce_tail,    m.of_unit(m.pair.route.scarce_tail) - 1),
    DAGPOOL_FORMULA(horizon,        m.of_unit(m.bound()) - 2),
    DAGPOOL_FORMULA(tightness,      4 * ratio(m.pair.most_work + m.pair.unit, m.pair.most_path + m.pair.unit)),
    DAGPOOL_FORMULA(crowding,       2 * ratio(m.seen.num_jobs, m.executors)),
    DAGPOOL_FORMULA(signal_weight,  log1p2(32 * m.signal().weight) / 2 - 1.5),
    DAGPOOL_FORMULA(signal_level,   signed_log(m.signal().value / m.signal().scale - 1)),
    DAGPOOL_FORMULA(signal_price,   2 * signed_log(m.weighed(m.signal().value)) - 2),
    DAGPOOL_FORMULA(signal_rank,    2 * m.drop(48) / m.spread() - 1),
    DAGPOOL_FORMULA(rise_1,         4 * m.rise(1)),
    DAGPOOL_FORMULA(rise_3,         3 * m.rise(3)),
    DAGPOOL_FORMULA(rise_8,         2 * m.rise(8)),
    DAGPOOL_FORMULA(rise_24,        2 * m.rise(24)),
    DAGPOOL_FORMULA(dip_2,          3 * signed_log(m.weighed(m.drop(2)))),
    DAGPOOL_FORMULA(dip_5,          2 * signed_log(m.weighed(m.drop(5)))),
    DAGPOOL_FORMULA(dip_10,         2 * signed_log(m.weighed(m.drop(10)))),
    DAGPOOL_FORMULA(dip_24,         2 * signed_log(m.weighed(m.drop(24)))),
    DAGPOOL_FORMULA(hour,           m.of_time(m.signal().hour) - 1.5),
    DAGPOOL_FORMULA(hour_left,      2.0 * m.signal().hour_left / m.signal().hour - 1),
    DAGPOOL_FORMULA(wait_left,      log1p2(std::min<double>(m.signal().wait_left / m.signal().hour, 48)) / 3 - 1.5),
    DAGPOOL_FORMULA(engaged,        4 * m.signal().engaged / m.executors - 1.5),
    DAGPOOL_FORMULA(deferral_gain,  signed_log(m.gain() / 16)),
    DAGPOOL_FORMULA(stake,          signed_log(m.weighed(m.signal().value) * m.job.work / m.signal().hour / 64) - 0.5),
    DAGPOOL_FORMULA(has_deadline,   m.job.slack < 1e18 ? 1 : 0),
    DAGPOOL_FORMULA(hours_to_spare, m.job.slack < 1e18 ? signed_log(m.job.slack / m.signal().hour / 16) : 0),
    DAGPOOL_FORMULA(class_draw,     m.seen.has_classes() ? 4 * ratio(m.pair.draw + 0.125, 1.125) : 0),
    {"is_wait", [](const Measures& /*m*/) { return 0.0; }},
};
// clang-format on
#undef DAGPOOL_FORMULA

std::vector<Formula> formulas_of(const std::vector<FeatureRow>& features) {
  std::vector<Formula> formulas;
  formulas.reserve(features.size());
  for (const FeatureRow& feature : features) formulas.push_back(kFormulas.at(feature.name));
  return formulas;
}

JobMeasures measure_job(const Observation& seen, const ClusterView& cluster, int32_t position) {
  const PackedJob job = seen.jobs()[position];
  const TemplateId dag = job.dag(cluster.dags).dag;
  const JobFacts facts = seen.has_facts() ? seen.facts()[position] : JobFacts();
  const Time now = seen.has_facts() ? seen.cluster_facts().now : 0;
  const bool is_source = position == seen.source_job;
  const int32_t room = std::clamp(seen.num_executors - job.supply, 0, seen.committable);
  const double* total_work = cluster.work.total_work;
  return {.cap = static_cast<double>(is_source ? seen.committable : room),
          .supply = static_cast<double>(job.supply),
          .total_work = total_work == nullptr ? 0 : total_work[dag] * facts.estimate_factor,
          .importance = facts.importance,
          .age = static_cast<double>(now - facts.arrival),
          .slack = static_cast<double>(facts.deadline - now),
          .is_source = is_source,
          .is_unknown = dag >= cluster.work.first_unknown};
}

// `estimate` is the workload's. The relative architecture goes by what a driver knows instead.
StageMeasures measure_stage(const Observation& seen, int32_t slot, double estimate, bool relative) {
  const PackedStage packed = seen.stages()[slot];
  const double remaining = packed.remaining();
  const double task = relative ? std::max<double>(packed.latest, 0.01) : estimate;
  const double work = task * (relative ? std::max(remaining, 0.5) : remaining);
  const double waves = remaining > 0 ? 1 + (remaining - 1) / seen.num_executors : 0.5;
  const StageFacts facts = seen.has_facts() ? seen.stage_facts()[slot] : StageFacts();
  return {slot, packed, facts, remaining, 0, task, work, relative ? task * waves : work};
}

// Sets each stage's height, and the most `span` on a path from it to a leaf.
void measure_paths(const ReferenceGraph& graph, std::vector<StageMeasures>& stages) {
  std::vector<std::vector<int64_t>> parents(stages.size());
  std::vector<int64_t> children_left(stages.size());
  for (const auto& [parent, child] : graph.edges) {
    parents[child].push_back(parent);
    ++children_left[parent];
  }
  std::vector<int64_t> ready;
  for (int64_t row = 0; row < std::ssize(stages); ++row) {
    if (children_left[row] == 0) ready.push_back(row);
  }
  for (size_t next = 0; next < ready.size(); ++next) {
    StageMeasures& own = stages[ready[next]];
    own.path += own.span;
    for (const int64_t parent : parents[ready[next]]) {
      stages[parent].path = std::max(stages[parent].path, own.path);
      stages[parent].height = std::max(stages[parent].height, own.height + 1);
      if (--children_left[parent] == 0) ready.push_back(parent);
    }
  }
}

void add_rows(const Observation& seen, const ClusterView& cluster, Variant variant,
              ReferenceGraph& graph, std::vector<StageMeasures>& stages) {
  std::vector<int64_t> row_of(seen.num_stages);
  for (int32_t job = 0, first = 0; job < seen.num_jobs; ++job) {
    const DagShape dag = seen.jobs()[job].dag(cluster.dags);
    for (int32_t slot = first; slot < first + dag.num_stages; ++slot) {
      const PackedStage packed = seen.stages()[slot];
      if (packed.finished()) continue;
      double estimate = packed.latest;
      const bool is_blind = is_flat(variant) && dag.dag >= cluster.work.first_unknown;
      if (variant != Variant::kDecima && !is_blind) {
        estimate = cluster.work.initial_estimates[dag.first_stage + slot - first];
      }
      row_of[slot] = std::ssize(stages);
      stages.push_back(measure_stage(seen, slot, estimate * seen.estimate_factor(job),
                                     variant == Variant::kRelative));
      graph.job.push_back(job);
    }
    for_each_edge(seen.stages() + first, dag, cluster.dags, [&](int32_t parent, int32_t child) {
      graph.edges.emplace_back(row_of[first + parent], row_of[first + child]);
    });
    first += dag.num_stages;
  }
}

// One for each of the stage's candidates.
std::vector<int64_t> caps_of(const Observation& seen, const StageMeasures& stage,
                             const JobMeasures& job) {
  if (!seen.has_classes())
    return std::vector(stage.packed.schedulable() ? 1 : 0, static_cast<int64_t>(job.cap));
  std::vector<int64_t> caps;
  for (const Pair& pair : pairs_of(seen, stage.slot, &Pair::slot)) caps.push_back(pair.cap());
  return caps;
}

}  // namespace

ReferenceGraph::ReferenceGraph(const Observation& seen, const ClusterView& cluster,
                               const Architecture& architecture) {
  require_inputs(architecture.variant(), architecture.waits(), cluster);
  std::vector<StageMeasures> stages;
  add_rows(seen, cluster, architecture.variant(), *this, stages);
  measure_paths(*this, stages);

  std::vector<JobMeasures> jobs;
  jobs.reserve(seen.num_jobs);
  for (int32_t position = 0; position < seen.num_jobs; ++position) {
    jobs.push_back(measure_job(seen, cluster, position));
  }
  for (size_t row = 0; row < stages.size(); ++row) {
    JobMeasures& own = jobs[job[row]];
    own.work += stages[row].work;
    own.path = std::max({own.path, stages[row].path, 1e-3});
    own.stages += 1;
    for (const int64_t own_cap : caps_of(seen, stages[row], own)) {
      own.candidates += 1;
      candidate_row.push_back(static_cast<int64_t>(row));
      candidate_cap.push_back(own_cap);
    }
    own.running += stages[row].facts.running;
    height.push_back(static_cast<int64_t>(stages[row].height));
  }
  double backlog = 0;
  double least = INFINITY;
  for (const JobMeasures& own : jobs) {
    backlog += own.work;
    if (own.candidates > 0) least = std::min(least, own.work);
  }

  const std::vector<Formula> formulas = formulas_of(feature_rows(architecture.variant()));
  const std::vector<Formula> of_signal =
      formulas_of(architecture.waits() ? Features::OfSignal::rows() : std::vector<FeatureRow>());
  const ptrdiff_t num_own = architecture.own_features().count;
  const auto append = [&](std::vector<float>& to, size_t row, const PairMeasures& pair) {
    const Measures measures{seen,
                            architecture.scales(),
                            static_cast<double>(seen.num_executors),
                            backlog,
                            least,
                            jobs[job[row]],
                            stages[row],
                            pair};
    for (const Formula formula : formulas) to.push_back(static_cast<float>(formula(measures)));
    const float* own = seen.columns() + stages[row].slot * num_own;
    to.insert(to.end(), own, own + num_own);
    for (const Formula formula : of_signal) to.push_back(static_cast<float>(formula(measures)));
  };
  for (size_t row = 0; row < stages.size() && !architecture.flat(); ++row) append(x, row, {});
  for (size_t at = 0; at < candidate_row.size(); ++at) {
    append(candidate_x, candidate_row[at],
           seen.has_classes() ? seen.pairs()[at].measures : PairMeasures());
  }
  if (!architecture.waits()) return;
  append(candidate_x, candidate_row.front(),
         seen.has_classes() ? seen.pairs()->measures : PairMeasures());
  candidate_row.push_back(candidate_row.front());
  candidate_cap.push_back(seen.signal().waits_in_part != 0 ? seen.committable : 1);
  candidate_x.back() = 1;
}

}  // namespace dagpool
