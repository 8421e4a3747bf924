#include "host/simulator/simulator.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "host/errors.hpp"

namespace dagpool {
namespace {

EnvConfig validated(EnvConfig config, int num_envs) {
  config.validate();
  require_range(num_envs, 1, limits::kEnvironments, "the number of environments");
  return config;
}

}  // namespace

Simulator::Simulator(EnvConfig config, int num_envs, Recording recording)
    : config_(validated(std::move(config), num_envs)),
      dags_(config_.workload->dags().view()),
      durations_(config_),
      arrivals_(num_envs),
      events_(num_envs, config_.num_executors),
      envs_(num_envs),
      executors_(static_cast<size_t>(num_envs) * config_.num_executors),
      stages_(num_envs),
      recording_(recording),
      histories_(num_envs) {
  for (int env = 0; env < num_envs; ++env) {
    stages_.clear_pool(common_pool(env), kNone);
    envs_.source[env] = kNone;
  }
  idle_.reserve(config_.num_executors);
  picked_.reserve(config_.num_executors);
}

void Simulator::reset(int env, EpisodeSpec episode) {
  arrivals_[env] = Arrivals(config_, std::move(episode));

  clear(env);
  for (ExecutorRow executor = first_executor(env + 1); executor-- > first_executor(env);) {
    enter_pool(executor, common_pool(env));
    mark_idle(executor);
    executors_.cold[executor] = 1;
  }

  while (arrivals_[env].next().time == 0) on_job_arrival(env);
  envs_.status[env] = Status::kRunning;
}

// Leaves no job, no event, and no executor in any pool.
void Simulator::clear(int env) {
  const auto discard_commitments = [&](PoolRow pool) {
    for (CommitmentRow next = stages_.first_commitment[pool]; next != kNone;) {
      commitments_.release(std::exchange(next, commitments_.next[next]));
    }
  };
  for (auto* list : {&envs_.active[env], &envs_.finished[env]}) {
    for (const JobRow job : *list) {
      for (PoolRow pool = jobs_.first_stage[job]; pool <= jobs_.pool[job]; ++pool) {
        discard_commitments(pool);
      }
      recycle_job(job);
    }
    list->clear();
  }
  discard_commitments(common_pool(env));
  stages_.clear_pool(common_pool(env), kNone);
  events_.reset(env);
  histories_[env].jobs.clear();
  histories_[env].marks.clear();
  charge_ = {};
  envs_.status[env] = Status::kNotStarted;
  envs_.source[env] = kNone;
  envs_.now[env] = 0;
  envs_.num_stages[env] = envs_.num_rows[env] = envs_.num_edges[env] = 0;
  envs_.num_completed[env] = envs_.num_busy[env] = 0;
  envs_.job_time[env] = envs_.busy_balance[env] = 0;
}

Transition Simulator::step(int env, Action action) {
  const StageRow stage = chosen_stage(env, action);
  const Time start = now(env);
  charge_ = {.until = start};

  if (stage != kNone) {
    commit(envs_.source[env], stage, std::min(action.num_exec, demand(stage)));
    change_blockers(stage, +1);
  }
  Status status = Status::kRunning;
  if (stage == kNone || committable(env) == 0 || !any_schedulable(env)) {
    envs_.status[env] = Status::kNotStarted;  // in case too many jobs arrive below
    end_round(env);
    status = run_until_round(env);
    accrue(env);
    // A stall must not pay: it costs what one executor would need for the work that is left.
    if (status == Status::kStalled) charge(env, work_left(env));
  }
  if (status == Status::kRunning && now(env) >= arrivals_[env].time_limit()) {
    status = Status::kTruncated;
  }
  envs_.status[env] = status;
  return {0 - charge_.cost, now(env) - start, status};
}

// The stage that a valid action picks, or kNone if it declines.
StageRow Simulator::chosen_stage(int env, Action action) const {
  if (status(env) != Status::kRunning) reject("no episode is under way: call reset first");
  if (action.stage_idx == kDecline) return kNone;

  const StageRow stage = action.stage_idx < 0 ? kNone : schedulable_stage(env, action.stage_idx);
  if (stage == kNone) {
    int32_t count = 0;
    for (const JobRow job : envs_.active[env]) count += num_schedulable(job, source_job(env));
    require_range(action.stage_idx, kDecline, count - 1, "stage_idx");
  }
  require_range(action.num_exec, 1, committable(env), "num_exec");
  return stage;
}

void Simulator::end_round(int env) {
  const PoolRow source = envs_.source[env];
  // A source never has commitments from an earlier round, so these are the round's picks.
  picked_.clear();
  for (auto at = stages_.first_commitment[source]; at != kNone; at = commitments_.next[at]) {
    picked_.push_back(commitments_.destination[at]);
  }
  // Releasing from the common pool does nothing, and it may hold thousands.
  if (committable(env) > 0 && source != common_pool(env)) {
    commit(source, CommitmentTable::kRelease, committable(env));
  }

  idle_.clear();
  for (auto at = stages_.first_idle[source]; at != kNone; at = executors_.next_idle[at]) {
    idle_.push_back(at);
  }
  const auto takers =
      idle_.begin() + std::min<int64_t>(std::ssize(idle_), stages_.committed[source]);
  std::nth_element(idle_.begin(), takers, idle_.end());
  std::sort(idle_.begin(), takers);
  for (auto executor = idle_.begin(); executor != takers; ++executor) {
    take_commitment(env, *executor);
  }

  envs_.source[env] = kNone;
  for (const StageRow stage : picked_) change_blockers(stage, -1);
}

Observation* Simulator::observe(int env, std::byte* memory) const {
  auto* observation = new (memory) Observation{.num_jobs = num_active(env),
                                               .num_stages = envs_.num_stages[env],
                                               .num_schedulable = 0,
                                               .committable = committable(env),
                                               .source_job = num_active(env),
                                               .action = {kDecline, 0},
                                               .log_prob = 0};
  const JobRow exempt = source_job(env);
  PackedStage* out = observation->stages();
  for (int32_t position = 0; position < num_active(env); ++position) {
    const JobRow job = envs_.active[env][position];
    observation->jobs()[position] = {jobs_.dag[job], jobs_.supply[job]};
    if (job == exempt) observation->source_job = position;
    const int32_t schedulable = num_schedulable(job, exempt);
    observation->num_schedulable += schedulable;

    // Written without branches, so that it vectorises.
    const uint32_t if_open = schedulable > 0 ? PackedStage::kSchedulable : 0;
    const StageRow end = jobs_.pool[job];
    for (StageRow stage = jobs_.first_stage[job]; stage < end; ++stage) {
      const int32_t remaining = stages_.remaining[stage];
      const bool finished = (remaining | stages_.running[stage]) == 0;
      const bool ready = stages_.unfinished_parents[stage] == 0;
      const uint32_t state = ready ? PackedStage::kRunnable : 0;
      *out++ = {static_cast<uint32_t>(remaining) | (finished ? PackedStage::kFinished : state) |
                    (stages_.blockers[stage] == 0 ? if_open : 0),
                stages_.latest[stage]};
    }
  }
  return observation;
}

}  // namespace dagpool
