#include "host/workload/workload.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "host/errors.hpp"
#include "host/random.hpp"

namespace dagpool {
namespace {

// Checks every duration on the way.
double mean_duration(const StageSpec& stage, const std::string& where) {
  int64_t sum = 0;
  size_t count = 0;
  for (const auto& [level, measured] : stage.levels) {
    if (measured.fresh.empty() && measured.first.empty()) {
      reject(where, ", level ", level, ": has neither fresh nor first durations");
    }
    for (const auto* list : {&measured.fresh, &measured.first, &measured.rest}) {
      for (const Duration duration : *list) {
        require_range(duration, 0, limits::kDuration, where, ", level ", level, ": a duration");
        sum += duration;
      }
      count += list->size();
    }
  }
  if (count == 0) reject(where, ": has no durations");
  return static_cast<double>(sum) / static_cast<double>(count);
}

}  // namespace

Workload::Workload(std::string name, std::vector<int32_t> ladder,
                   const std::vector<TemplateSpec>& templates, std::vector<Arrival> recorded,
                   LevelRule level_rule)
    : name_(std::move(name)),
      ladder_(std::move(ladder)),
      recorded_(std::move(recorded)),
      level_rule_(level_rule) {
  require_range(std::ssize(ladder_), 1, limits::kLadderLevels, "the number of ladder levels");
  int32_t below = 0;
  for (const int32_t level : ladder_) {
    require_range(level, below + 1, limits::kExecutors, "the ladder's level after ", below);
    below = level;
  }
  if (templates.empty()) reject(name_, ": has no job templates");

  for (const TemplateSpec& job : templates) {
    std::vector<std::vector<int32_t>> parents;
    parents.reserve(job.stages.size());
    for (const StageSpec& stage : job.stages) parents.push_back(stage.parents);
    dags_.add(parents, concat(name_, ", job ", job.name));
    template_names_.push_back(job.name);
    total_work_.push_back(0);
    for (size_t index = 0; index < job.stages.size(); ++index) {
      add_stage(job.stages[index], concat(name_, ", job ", job.name, ", stage ", index));
    }
  }
  longest_duration_ = std::ranges::max(durations_);
  weigh(templates);
  if (!recorded_.empty()) check_arrivals(recorded_);
}

void Workload::weigh(const std::vector<TemplateSpec>& templates) {
  double total = 0;
  for (size_t index = 0; index < templates.size(); ++index) {
    const TemplateSpec& job = templates[index];
    require_range(job.weight, 0, 1e18, name_, ", job ", job.name, ": the weight");
    total += job.weight;
    mean_work_ += job.weight * total_work_[index];
  }
  if (total == 0) reject(name_, ": all of its jobs have the weight 0");
  mean_work_ /= total;

  const bool equal = std::ranges::all_of(
      templates, [&](const TemplateSpec& job) { return job.weight == templates.front().weight; });
  double running = 0;
  for (const TemplateSpec& job : templates) {
    shares_.push_back(job.weight / total);
    running += job.weight;
    if (!equal) draw_bounds_.push_back(static_cast<uint64_t>(running / total * 0x1p32));
  }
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
    const Arrival arrival = arrivals[index];
    require_range(arrival.time, previous, limits::kTime, "the time of arrivals[", index, "]");
    require_range(arrival.dag, 0, num_templates() - 1, "the template of arrivals[", index, "]");
    previous = arrival.time;
  }
}

uint64_t Workload::fingerprint() const {
  uint64_t hash = 0;
  for (size_t stage = 0; stage < num_tasks_.size(); ++stage) {
    hash = draw(draw(hash, num_tasks_[stage]), std::bit_cast<uint64_t>(initial_estimates_[stage]));
    const StageShape shape = dags_.stages()[stage];
    for (int32_t link = shape.parents; link < shape.end; ++link)
      hash = draw(hash, dags_.links()[link]);
  }
  if (level_rule_ == LevelRule::kDecima) return hash;  // saved files hold it without the rest

  for (const int32_t rung : ladder_) hash = draw(hash, rung);
  for (const Duration duration : durations_) hash = draw(hash, duration);
  for (const RungLists& lists : lists_) {
    for (const DurationList list : {lists.cold, lists.first, lists.rest}) {
      hash = draw(draw(hash, list.offset), list.length);
    }
  }
  for (const uint64_t bound : draw_bounds_) hash = draw(hash, bound);
  for (const Arrival arrival : recorded_) hash = draw(draw(hash, arrival.time), arrival.dag);
  return hash;
}

void Workload::add_stage(const StageSpec& stage, const std::string& where) {
  require_range(stage.num_tasks, 1, limits::kTasksInStage, where, ": the number of tasks");
  num_tasks_.push_back(stage.num_tasks);
  initial_estimates_.push_back(stage.estimate.value_or(mean_duration(stage, where)));
  total_work_.back() += stage.num_tasks * initial_estimates_.back();

  // A rung at which the stage was not measured shares the lists of another level.
  const int32_t highest = stage.levels.rbegin()->first;
  std::map<int32_t, RungLists> added{{highest, add_lists(stage.levels.at(highest))}};
  for (const int32_t rung : ladder_) {
    const auto above = stage.levels.lower_bound(rung);
    const bool serves =
        above != stage.levels.end() && (above->first == rung || level_rule_ == LevelRule::kNextUp);
    const int32_t level = serves ? above->first : highest;
    if (!added.contains(level)) added[level] = add_lists(above->second);
    lists_.push_back(added[level]);
  }
}

RungLists Workload::add_lists(const Measurement& measured) {
  const auto append = [&](const std::vector<Duration>& list) {
    const size_t offset = durations_.size();
    require_range(offset + list.size(), size_t{0}, size_t{INT32_MAX}, "the number of durations");
    durations_.insert(durations_.end(), list.begin(), list.end());
    return DurationList{static_cast<uint32_t>(offset), static_cast<int32_t>(list.size())};
  };
  const auto or_else = [](DurationList list, DurationList fallback) {
    return list.length > 0 ? list : fallback;
  };
  const DurationList fresh = append(measured.fresh);
  const DurationList first = or_else(append(measured.first), fresh);
  return {.cold = or_else(fresh, first),
          .first = first,
          .rest = or_else(append(measured.rest), first),
          .cold_needs_warmup = fresh.length == 0};
}

}  // namespace dagpool
