// What a fork draws anew under Spark's rules: the running tasks, and without a history the stages
// that the driver has not submitted yet. For those, a query becomes any template that agrees with
// all that the driver has seen of it.
#include <algorithm>

#include "host/cluster/running_tasks.hpp"
#include "host/rules/spark_episode.hpp"

namespace dagpool {
namespace {

// What the driver has seen of an active query, beside a template that it might have.
class Suspect {
 public:
  Suspect(const Cluster& cluster, const SparkTables& tables, JobRow job, TemplateId dag)
      : cluster_(cluster),
        workload_(*cluster.config.workload),
        job_(job),
        own_(&tables.task_sets[cluster.jobs[job].first_stage],
             cluster.jobs[job].pool - cluster.jobs[job].first_stage),
        dag_(workload_.dags().dags()[dag]) {}

  [[nodiscard]] bool agrees(const Env& env) const {
    for (int32_t index = 0; index < std::ssize(own_); ++index) {
      if (is_seen(index) && !(index < dag_.num_stages && looks_the_same(index))) return false;
    }
    // The driver would have acted on anything that was due before now. A query's first stages it
    // submits in one go.
    for (int32_t index = 0; index < dag_.num_stages; ++index) {
      if (is_seen(index)) continue;
      const bool is_first = parents(dag_.first_stage + index).empty() && delay(index) == 0;
      if (is_first || submission(index) < env.now) return false;
    }
    if (end() < env.now || (end() != kNever && workload_.tail(dag_.dag) == 0)) return false;
    const JobFacts& facts = cluster_.jobs.facts[job_];
    const JobRecord record = cluster_.record_of(env, facts.id, dag_.dag, facts.arrival);
    if (record.importance != facts.importance || record.deadline != facts.deadline) return false;
    return workload_.application().pools.empty() ||
           workload_.pool(dag_.dag) == workload_.pool(cluster_.jobs[job_].dag);
  }

  [[nodiscard]] bool is_seen(int32_t index) const {
    return index < std::ssize(own_) && own_[index].phase != TaskSetState::kEarly;
  }
  // These two are kNever until the stages before have ended.
  [[nodiscard]] Time submission(int32_t index) const {
    Time ready = cluster_.jobs.facts[job_].arrival;
    for (const int32_t link : parents(dag_.first_stage + index)) {
      ready = std::max(ready, end_of(index + link));
    }
    return ready == kNever ? kNever : ready + delay(index);
  }
  [[nodiscard]] Time end() const {
    Time last = 0;
    for (int32_t index = 0; index < dag_.num_stages; ++index) last = std::max(last, end_of(index));
    return last == kNever ? kNever : last + workload_.tail(dag_.dag);
  }

 private:
  [[nodiscard]] Time end_of(int32_t index) const {
    return is_seen(index) && own_[index].phase == TaskSetState::kDone ? own_[index].since : kNever;
  }
  [[nodiscard]] Duration delay(int32_t index) const {
    return workload_.timings()[dag_.first_stage + index].delay;
  }
  [[nodiscard]] std::span<const int32_t> parents(int32_t stage) const {
    const StageShape shape = cluster_.dags.stages[stage];
    return {cluster_.dags.links + shape.parents, cluster_.dags.links + shape.end};
  }
  [[nodiscard]] bool looks_the_same(int32_t index) const {
    const auto looks = [&](int32_t stage) {
      const StageTiming& timing = workload_.timings()[stage];
      return std::tuple(workload_.num_tasks(stage), timing.width, timing.gang);
    };
    const int32_t stage = cluster_.stages[cluster_.jobs[job_].first_stage + index].shape;
    const int32_t other = dag_.first_stage + index;
    return looks(stage) == looks(other) && std::ranges::equal(parents(stage), parents(other));
  }

  const Cluster& cluster_;
  const Workload& workload_;
  JobRow job_;
  std::span<const TaskSetState> own_;
  DagShape dag_;
};

}  // namespace

LookAlikes SparkRules::look_alikes(const Env& env) const {
  if (cluster_.config.knowledge != Knowledge::kDriver) return {};
  LookAlikes alike;
  for (const JobRow job : env.active) {
    std::vector<TemplateId>& own = alike.emplace_back();
    for (TemplateId dag = 0; dag < cluster_.config.workload->num_templates(); ++dag) {
      if (Suspect(cluster_, tables_, job, dag).agrees(env)) own.push_back(dag);
    }
  }
  return alike;
}

void SparkRules::redraw_tasks(Env& env) {
  SparkEpisode(cluster_, tables_, env).redraw_tasks();
}

void SparkEpisode::redraw_tasks() {
  redraw_running_tasks(cluster_, env_, [&](ExecutorId slot, StageRow stage, Duration drawn) {
    return on_executor(slot, stage, drawn);
  });
}

void SparkEpisode::resume_guessed() {
  state_.timers.clear();  // those were the true templates'
  for (const JobRow job : env_.active) set_guessed_timers(job);
  renumber_stages();
}

// Sets those that its template would have by now.
void SparkEpisode::set_guessed_timers(JobRow job) {
  const Suspect own(cluster_, tables_, job, jobs_[job].dag);
  const auto set_timer_at = [&](StageRow stage, Time time) {
    if (time != kNever) set_timer(stage, static_cast<Duration>(time - env_.now));
  };
  query(job).later_work = 0;
  for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
    const int32_t index = stage - jobs_[job].first_stage;
    if (own.is_seen(index)) continue;
    query(job).later_work += unlaunched_work(stage);
    set_timer_at(stage, own.submission(index));
  }
  set_timer_at(jobs_[job].first_shown, own.end());
}

// A guessed Spark job may need more ids than the true one took, and then later ones move up.
void SparkEpisode::renumber_stages() {
  std::vector<std::pair<int64_t, StageRow>> seen;
  for (const JobRow job : env_.active) {
    for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
      TaskSetState& own = task_set(stage);
      if (own.phase != TaskSetState::kEarly) seen.emplace_back(std::exchange(own.id, kNone), stage);
    }
  }
  std::ranges::sort(seen);
  const int64_t next = std::exchange(state_.next_stage_id, 0);
  for (const auto& [id, stage] : seen) {
    state_.next_stage_id = std::max(state_.next_stage_id, id - timing(stage).rank_in_job);
    take_id(stage);
    task_set(stage).name = name_of(task_set(stage).id);
  }
  state_.next_stage_id = std::max(state_.next_stage_id, next);
}

}  // namespace dagpool
