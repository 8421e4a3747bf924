#include "host/workload/workload.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <utility>

#include "host/support/errors.hpp"
#include "host/support/random.hpp"

namespace dagpool {
namespace {

// Checks every duration on the way. `job` and `index` name the stage in errors.
double mean_duration(const StageSpec& stage, const std::string& job, size_t index) {
  int64_t sum = 0;
  size_t count = 0;
  for (const auto& [level, measured] : stage.levels) {
    if (measured.fresh.empty() && measured.first.empty()) {
      reject(job, ", stage ", index, ", level ", level, ": has neither fresh nor first durations");
    }
    for (const auto* list : {&measured.fresh, &measured.first, &measured.rest}) {
      for (const Duration duration : *list) {
        require_range(duration, 0, limits::kDuration, job, ", stage ", index, ", level ", level,
                      ": a duration");
        sum += duration;
      }
      count += list->size();
    }
  }
  if (count == 0) reject(job, ", stage ", index, ": has no durations");
  return static_cast<double>(sum) / static_cast<double>(count);
}

void check_ladder(const std::vector<int32_t>& ladder) {
  require_range(std::ssize(ladder), 1, limits::kLadderLevels, "the number of ladder levels");
  int32_t below = 0;
  for (const int32_t level : ladder) {
    require_range(level, below + 1, limits::kExecutors, "the ladder's level after ", below);
    below = level;
  }
}

template <class... Where>
void check_terms(const Terms& terms, const Where&... where) {
  require_range(terms.importance.value_or(1), 0, kMostImportance, where..., ": the importance");
  require_range(terms.deadline.value_or(0), 0, limits::kTime, where..., ": the deadline");
}

// A workload without terms keeps the hash that saved files hold.
uint64_t with_terms(uint64_t hash, const Terms& terms, size_t position) {
  if (!terms.any()) return hash;
  hash = draw(draw(hash, position), std::bit_cast<uint64_t>(terms.importance.value_or(-1)));
  return draw(hash, terms.deadline.value_or(kNever));
}

}  // namespace

Parents parents_of(const std::vector<StageSpec>& stages) {
  Parents parents;
  parents.reserve(stages.size());
  for (const StageSpec& stage : stages) parents.push_back(stage.parents);
  return parents;
}

Workload::Workload(std::string name, std::vector<int32_t> ladder,
                   const std::vector<TemplateSpec>& templates, std::vector<Arrival> recorded,
                   LevelRule level_rule) {
  WorkloadBuilder builder(std::move(name), level_rule, std::move(ladder));
  for (const TemplateSpec& job : templates) builder.add(job);
  *this = std::move(builder).finish(std::move(recorded));
}

void Workload::weigh(const std::vector<double>& weights) {
  shares_.clear();
  draw_bounds_.clear();
  mean_work_ = 0;
  double total = 0;
  for (size_t job = 0; job < weights.size(); ++job) {
    total += weights[job];
    mean_work_ += weights[job] * estimates_.jobs[job];
  }
  if (total == 0) reject(name_, ": all of its jobs have the weight 0");
  mean_work_ /= total;

  const bool equal = std::ranges::count(weights, weights.front()) == std::ssize(weights);
  double running = 0;
  for (const double weight : weights) {
    shares_.push_back(weight / total);
    running += weight;
    if (!equal) draw_bounds_.push_back(static_cast<uint64_t>(running / total * 0x1p32));
  }
}

Workload Workload::reweighed(const std::vector<double>& weights) const {
  require_range(std::ssize(weights), num_templates(), num_templates(), "the number of weights");
  Workload copy = *this;
  copy.weigh(weights);
  return copy;
}

TemplateId Workload::draw_template(uint32_t bits) const {
  if (draw_bounds_.empty()) return uniform_index(bits, num_templates());
  return static_cast<TemplateId>(std::ranges::upper_bound(draw_bounds_, bits) -
                                 draw_bounds_.begin());
}

void Workload::check_arrivals(const std::vector<Arrival>& arrivals) const {
  require_range(std::ssize(arrivals), 1, limits::kJobsInEpisode, "the number of arrivals");
  if (arrivals[0].time != 0) reject("arrivals[0] must be at time 0, not ", arrivals[0].time);
  Time previous = 0;
  for (size_t index = 0; index < arrivals.size(); ++index) {
    const Arrival& arrival = arrivals[index];
    check_terms(arrival.terms, "arrivals[", index, "]");
    require_range(arrival.time, previous, limits::kTime, "the time of arrivals[", index, "]");
    require_range(arrival.dag, 0, num_templates() - 1, "the template of arrivals[", index, "]");
    require_range(arrival.follows, kNone, static_cast<int64_t>(index) - 1, "what arrivals[", index,
                  "] follows");
    previous = arrival.time;
  }
}

uint64_t Workload::fingerprint_with(const std::map<size_t, double>& other_estimates) const {
  uint64_t hash = 0;
  for (size_t stage = 0; stage < num_tasks_.size(); ++stage) {
    const auto other = other_estimates.find(stage);
    const double estimate =
        other == other_estimates.end() ? estimates_.tasks[stage] : other->second;
    hash = draw(draw(hash, num_tasks_[stage]), std::bit_cast<uint64_t>(estimate));
    const StageShape shape = dags_.stages()[stage];
    for (int32_t link = shape.parents; link < shape.end; ++link)
      hash = draw(hash, dags_.links()[link]);
  }
  hash = needs_.added_to(hash);
  if (level_rule_ == LevelRule::kDecima) return hash;  // saved files hold it without the rest

  for (const int32_t rung : ladder_) hash = draw(hash, rung);
  for (const Duration duration : durations_) hash = draw(hash, duration);
  for (const Duration duration : narrow_durations_) hash = draw(hash, duration);
  for (const RungLists& lists : lists_) {
    for (const DurationList list : {lists.cold, lists.first, lists.rest}) {
      hash = draw(draw(hash, list.offset), list.length);
    }
  }
  for (const uint64_t bound : draw_bounds_) hash = draw(hash, bound);
  for (const Arrival& arrival : recorded_) {
    hash = with_terms(draw(draw(hash, arrival.time), arrival.dag), arrival.terms, 0);
  }
  for (size_t dag = 0; dag < terms_.size(); ++dag) hash = with_terms(hash, terms_[dag], dag);
  const auto add_if_any = [&](size_t place, int64_t value) {
    if (value != 0) hash = draw(draw(hash, place), value);
  };
  for (size_t at = 0; at < timings_.size(); ++at) {
    add_if_any(at, int64_t{timings_[at].first_of_job} << 32 | timings_[at].delay);
    add_if_any(at, int64_t{timings_[at].gang - 1} << 32 | (timings_[at].width - 1));
  }
  for (const auto& [stage, awaited] : awaited_) {
    for (const Awaited each : awaited) add_if_any(stage, int64_t{each.dag + 1} << 32 | each.index);
  }
  for (const Usage& usage : usages_) {
    for (const double part : {usage.cpu, usage.fetch, usage.crowd, usage.warmup}) {
      hash = draw(hash, std::bit_cast<uint64_t>(part));
    }
  }
  for (size_t at = 0; at < tails_.size(); ++at) add_if_any(at, tails_[at]);
  for (size_t at = 0; at < pools_.size(); ++at) add_if_any(at, pools_[at]);
  for (const Arrival& arrival : recorded_) add_if_any(arrival.gap, arrival.follows + 1);
  for (const SlotChange change : application_.slots) {
    add_if_any(change.time, int64_t{change.name + 1} << 32 | (change.slots + 1));
  }
  for (const Pool& pool : application_.pools) {
    add_if_any(std::bit_cast<uint64_t>(pool.weight), 2 * pool.min_share + (pool.is_fair ? 1 : 2));
  }
  return hash;
}

WorkloadBuilder::WorkloadBuilder(std::string name, LevelRule level_rule,
                                 std::optional<std::vector<int32_t>> ladder)
    : ladder_grows_(!ladder) {
  workload_.name_ = std::move(name);
  workload_.level_rule_ = level_rule;
  if (ladder) {
    check_ladder(*ladder);
    workload_.ladder_ = std::move(*ladder);
  }
}

void WorkloadBuilder::add(const TemplateSpec& job) {
  const std::string where = workload_.name_ + ", job " + job.name;
  require_range(job.weight, 0, 1e18, where, ": the weight");
  check_terms(job.terms, where);
  weights_.push_back(job.weight);
  workload_.terms_.push_back(job.terms);
  workload_.dags_.add(parents_of(job.stages), where);
  workload_.template_names_.push_back(job.name);
  workload_.estimates_.jobs.push_back(0);
  for (size_t index = 0; index < job.stages.size(); ++index) {
    add_stage(job.stages[index], where, index);
  }
  add_timings(job);
}

void WorkloadBuilder::add_stage(const StageSpec& stage, const std::string& job, size_t index) {
  require_range(stage.num_tasks, 1, limits::kTasksInStage, job, ", stage ", index,
                ": the number of tasks");
  const double estimate = stage.estimate.value_or(mean_duration(stage, job, index));
  if (stage.compensated_estimate.value_or(estimate) != estimate) {
    workload_.compensated_estimates_[num_stages()] = stage.compensated_estimate.value_or(0);
  }
  within([&] { workload_.needs_.add(stage.need); }, job, ", stage ", index, ": ");
  workload_.num_tasks_.push_back(stage.num_tasks);
  workload_.estimates_.tasks.push_back(estimate);
  workload_.estimates_.jobs.back() += stage.num_tasks * estimate;

  std::vector<int32_t>& ladder = workload_.ladder_;
  if (ladder_grows_ && stage.levels.size() > 1) {  // a single level serves at all rungs
    for (const auto& [level, measured] : stage.levels) {
      const auto rung = std::ranges::lower_bound(ladder, level);
      if (rung == ladder.end() || *rung != level) ladder.insert(rung, level);
    }
  }

  // The fingerprint covers this order of the durations.
  const size_t levels_before = levels_.size();
  const auto highest = std::prev(stage.levels.end());
  add_level(highest->first, highest->second);
  int32_t below = 0;
  for (auto level = stage.levels.begin(); level != highest; ++level) {
    const int32_t lowest_served =
        workload_.level_rule_ == LevelRule::kNextUp ? below + 1 : level->first;
    const auto rung = std::ranges::lower_bound(ladder, lowest_served);
    if (rung != ladder.end() && *rung <= level->first) add_level(level->first, level->second);
    below = level->first;
  }
  num_levels_.push_back(static_cast<int32_t>(levels_.size() - levels_before));
}

DurationList WorkloadBuilder::append(const std::vector<Duration>& list) {
  std::vector<Duration>& durations = workload_.durations_;
  const size_t offset = durations.size();
  require_range(offset + list.size(), size_t{0}, size_t{INT32_MAX}, "the number of durations");
  durations.insert(durations.end(), list.begin(), list.end());
  return {static_cast<uint32_t>(offset), static_cast<int32_t>(list.size())};
}

void WorkloadBuilder::add_timings(const TemplateSpec& job) {
  const auto first = static_cast<int32_t>(workload_.timings_.size());
  std::map<int32_t, int32_t> first_of_job;
  for (int32_t index = 0; index < std::ssize(job.stages); ++index) {
    const StageSpec& stage = job.stages[index];
    const int32_t opener = first_of_job.try_emplace(stage.spark_job, index).first->second;
    const int32_t gang = stage.is_barrier ? stage.num_tasks : stage.width;
    workload_.timings_.push_back({stage.delay, opener, 0, 0, append(stage.recorded), stage.width,
                                  gang, stage.is_broadcast, !stage.awaited.empty(),
                                  stage.spark_id});
    if (stage.usage != Usage()) {
      workload_.usages_.resize(first + index);
      workload_.usages_.push_back(stage.usage);
      workload_.has_warmups_ |= stage.usage.warmup > 0;
    }
    workload_.largest_gang_ = std::max(workload_.largest_gang_, gang);
    for (const Awaited each : stage.awaited) {
      const std::string where = concat("job ", job.name, ", stage ", index, ": awaits: ");
      const std::vector<DagShape>& dags = workload_.dags_.dags();
      if (each.dag + 1 >= std::ssize(dags)) reject(where, "that job must be listed earlier");
      require_range(each.index, 0, dags[each.dag].num_stages - 1, where, "the stage");
      workload_.awaited_[first + index].push_back(each);
    }
    workload_.timings_.back().rank_in_job = workload_.timings_[first + opener].size_of_job++;
    for (const int32_t parent : std::span(stage.parents).last(stage.num_waits)) {
      workload_.waits_.emplace_back(first + parent, first + index);
    }
  }
  for (StageTiming& timing : std::span(workload_.timings_).subspan(first)) {
    timing.size_of_job = workload_.timings_[first + timing.first_of_job].size_of_job;
  }
  workload_.tails_.push_back(job.tail);
}

void WorkloadBuilder::set_application(Application application, std::vector<int32_t> pools) {
  workload_.application_ = std::move(application);
  workload_.pools_ = std::move(pools);
}

void WorkloadBuilder::add_level(int32_t executors, const Measurement& measured) {
  const auto or_else = [](DurationList list, DurationList fallback) {
    return list.length > 0 ? list : fallback;
  };
  const DurationList fresh = append(measured.fresh);
  const DurationList first = or_else(append(measured.first), fresh);
  levels_.push_back({executors,
                     {.cold = or_else(fresh, first),
                      .first = first,
                      .rest = or_else(append(measured.rest), first),
                      .cold_needs_warmup = fresh.length == 0}});
}

void WorkloadBuilder::derive() {
  if (weights_.empty()) reject(workload_.name_, ": has no job templates");
  if (workload_.ladder_.empty()) workload_.ladder_ = {1};
  check_ladder(workload_.ladder_);
  fill_rungs();
  workload_.weigh(weights_);
  estimate_blindly();
  measure_paths();
  workload_.longest_duration_ = std::ranges::max(workload_.durations_);
  if (workload_.longest_duration_ <= UINT16_MAX) {
    const std::vector<Duration> wide = std::exchange(workload_.durations_, {});
    workload_.narrow_durations_.assign(wide.begin(), wide.end());
  }
  std::ranges::sort(workload_.waits_);
}

void WorkloadBuilder::add_unknown() {
  const int32_t most =
      std::ranges::max(workload_.dags_.dags(), {}, &DagShape::num_stages).num_stages;
  const StageSpec stage{.parents = {},
                        .num_tasks = 1,
                        .levels = {{1, {{}, {0}, {}}}},
                        .estimate = workload_.blind_estimates_.tasks.front()};
  WorkloadBuilder builder(workload_.name_, workload_.level_rule_);
  builder.add({"unknown", std::vector(most, stage)});
  builder.derive();
  builder.workload_.estimates_.jobs =
      builder.workload_.blind_estimates_.jobs = {workload_.mean_work_};
  workload_.unknown_ = std::make_shared<const Workload>(std::move(builder.workload_));
}

Workload WorkloadBuilder::finish(std::vector<Arrival> recorded) && {
  derive();
  add_unknown();
  if (!recorded.empty()) workload_.check_arrivals(recorded);
  const auto has_deadline = [](const Terms& terms) { return terms.deadline.has_value(); };
  workload_.has_deadlines_ = std::ranges::any_of(workload_.terms_, has_deadline) ||
                             std::ranges::any_of(recorded, has_deadline, &Arrival::terms);
  workload_.recorded_ = std::move(recorded);
  return std::move(workload_);
}

// A rung at which a stage was not measured shares the lists of another level.
void WorkloadBuilder::fill_rungs() {
  const bool takes_next_up = workload_.level_rule_ == LevelRule::kNextUp;
  workload_.lists_.reserve(num_stages() * num_levels());
  auto highest = levels_.begin();
  for (const int32_t count : num_levels_) {
    const auto end = highest + count;
    for (const int32_t rung : workload_.ladder_) {
      const auto above = std::ranges::lower_bound(highest + 1, end, rung, {}, &Level::executors);
      const bool serves = above != end && (above->executors == rung || takes_next_up);
      workload_.lists_.push_back((serves ? above : highest)->lists);
    }
    highest = end;
  }
}

void WorkloadBuilder::estimate_blindly() {
  Workload::Estimates& blind = workload_.blind_estimates_;
  double mean_tasks = 0;
  for (const DagShape dag : workload_.dags_.dags()) {
    const auto first = workload_.num_tasks_.begin() + dag.first_stage;
    blind.jobs.push_back(std::accumulate(first, first + dag.num_stages, 0.0));
    mean_tasks += workload_.shares_[dag.dag] * blind.jobs.back();
  }
  blind.tasks.assign(num_stages(), workload_.mean_work_ / mean_tasks);
  for (double& work : blind.jobs) work *= blind.tasks.front();
}

void WorkloadBuilder::measure_paths() {
  for (Workload::Estimates* own : {&workload_.estimates_, &workload_.blind_estimates_}) {
    const auto work_of = [&](int32_t at) { return workload_.num_tasks_[at] * own->tasks[at]; };
    own->below = workload_.dags_.heaviest_paths_below(work_of);
    own->after = workload_.dags_.sums_after(work_of);
  }
  const std::vector<double>& tasks = workload_.estimates_.tasks;
  const auto below = workload_.dags_.heaviest_paths_below([&](int32_t at) { return tasks[at]; });
  for (const DagShape dag : workload_.dags_.dags()) {
    double& longest = workload_.longest_paths_.emplace_back(0);
    for (int32_t stage = dag.first_stage; stage < dag.first_stage + dag.num_stages; ++stage) {
      longest = std::max(longest, tasks[stage] + below[stage]);
    }
  }
}

}  // namespace dagpool
