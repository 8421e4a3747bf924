#include "host/simulator/simulator.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "host/support/errors.hpp"

namespace dagpool {
namespace {

EnvConfig validated(EnvConfig config, int num_envs) {
  validate(config);
  require_range(num_envs, 1, limits::kEnvironments, "the number of environments");
  config.knowledge = knowledge_of(config);
  config.revise_estimates &= config.knowledge == Knowledge::kDriver;
  return config;
}

}  // namespace

Simulator::Simulator(EnvConfig config, int num_envs, Recording recording, const EventLoops& loops)
    : config_(validated(std::move(config), num_envs)),
      dags_(config_.workload->dags().view()),
      shows_facts_(config_.estimate_noise > 0),
      follows_slots_(replays(config_) && !config_.fixed_slots && !config_.min_executors &&
                     config_.workload->application().most_slots() == config_.num_executors),
      rung_choices_(rung_choices(config_)),
      durations_(config_, rung_choices_.data()),
      envs_(num_envs),
      arrivals_(num_envs),
      at_limit_(num_envs),
      executors_(static_cast<size_t>(num_envs) * config_.num_executors),
      events_(num_envs, config_.num_executors, longest_delay(config_), loops),
      stages_(num_envs),
      index_nodes_(std::make_unique<std::pmr::unsynchronized_pool_resource>()),
      recording_(recording),
      histories_(num_envs),
      idle_((config_.num_executors + 63) / 64) {
  indices_.reserve(num_envs);
  for (int index = 0; index < num_envs; ++index) {
    Env& env = envs_[index];
    env.index = index;
    env.executors = &executors_[static_cast<size_t>(index) * config_.num_executors];
    stages_.clear_pool(env.common_pool(), kNone);
    indices_.emplace_back(index_nodes_.get());
    if (config_.rules != Rules::kSpark) continue;
    drivers_.envs.emplace_back();
    drivers_.parking.emplace_back(index_nodes_.get());
  }
  picked_.reserve(config_.num_executors);
  drivers_.has_gangs = config_.workload->largest_gang() > 1;
}

void Simulator::reset(int index, EpisodeSpec episode) {
  arrivals_[index] = Arrivals(config_, std::move(episode));

  Env& env = envs_[index];
  clear(env);
  for (ExecutorId executor = 0; executor < env.num_executors; ++executor) {
    enter_pool(env.executors[executor], env.common_pool());
    rest(env, executor);
    env.executors[executor].cold = true;
  }

  if (config_.rules == Rules::kSpark) {
    Driver(*this, env).start();
  } else {
    while (arrivals_[index].next().time == 0) on_job_arrival(env);
  }
  env.status = Status::kRunning;
}

// Leaves no job, no event, and no executor in any pool. The new episode's arrivals must be there.
void Simulator::clear(Env& env) {
  const auto discard_commitments = [&](PoolRow pool) {
    for (CommitmentRow next = stages_[pool].first_commitment; next != kNone;) {
      commitments_.release(std::exchange(next, commitments_[next].next));
    }
  };
  for (auto* list : {&env.active, &env.finished}) {
    for (const JobRow job : *list) {
      for (PoolRow pool = jobs_[job].first_stage; pool <= jobs_[job].pool; ++pool) {
        discard_commitments(pool);
      }
      recycle_job(job);
    }
    list->clear();
  }
  discard_commitments(env.common_pool());
  stages_.clear_pool(env.common_pool(), kNone);
  events_.reset(env.index);
  indices_[env.index].clear();
  histories_[env.index].jobs.clear();
  histories_[env.index].marks.clear();
  charge_ = {};
  env = {.index = env.index,
         .executors = env.executors,
         .active = std::move(env.active),  // for their capacity
         .num_executors = executors_of_episode(config_, arrivals_[env.index].seed()),
         .finished = std::move(env.finished)};
}

Transition Simulator::step(int index, Action action) {
  return give(envs_[index], chosen_stage(envs_[index], action), action.num_exec);
}

Transition Simulator::step(int index, Pick pick) {
  const ptrdiff_t stage = pick.stage == nullptr ? pick.instead : pick.stage - stages_.packed.data();
  return give(envs_[index], static_cast<StageRow>(stage), pick.num_exec);
}

// A step that gives executors to the stage, or declines if that is negative.
Transition Simulator::give(Env& env, StageRow stage, int32_t num_exec) {
  const Time start = env.now;
  charge_ = {.until = start};

  Status status = config_.rules == Rules::kSpark ? Driver(*this, env).take(stage, num_exec)
                                                 : follow_decima(env, stage, num_exec);
  if (status == Status::kRunning && env.now >= arrivals_[env.index].time_limit()) {
    status = Status::kTruncated;
  }
  env.status = status;
  return {0 - charge_.cost, env.now - start, status};
}

inline Status Simulator::follow_decima(Env& env, StageRow stage, int32_t num_exec) {
  if (stage != kNone) {
    commit(env, env.source, stage, std::min(num_exec, demand(stage)));
    change_blockers(env, stage, +1);
  }
  Status status = Status::kRunning;
  if (stage == kNone || committable(env) == 0 || !any_schedulable(env)) {
    env.status = Status::kNotStarted;  // in case too many jobs arrive below
    end_round(env);
    status = run_until_round(env);
    events_.flush(env.index, env.now);
    accrue(env);
    // A stall must not pay: it costs what one executor would need for the work that is left.
    if (status == Status::kStalled) charge(env, env.now, work_left(env));
  }
  return status;
}

// The stage that a valid action picks, or its own negative stage_idx.
StageRow Simulator::chosen_stage(const Env& env, Action action) const {
  if (env.status != Status::kRunning) reject("no episode is under way: call reset first");
  if (action.stage_idx < 0 && action.stage_idx >= cluster_of(config_).lowest_action()) {
    return action.stage_idx;
  }

  const StageRow stage = action.stage_idx < 0 ? kNone : schedulable_stage(env, action.stage_idx);
  if (stage == kNone) {
    int32_t count = 0;
    for (const JobRow job : env.active) count += num_schedulable(env, job, source_job(env));
    require_range(action.stage_idx, cluster_of(config_).lowest_action(), count - 1, "stage_idx");
  }
  require_range(action.num_exec, 1, committable(env), "num_exec");
  return stage;
}

void Simulator::end_round(Env& env) {
  Stage& source = stages_[env.source];
  // A source never has commitments from an earlier round, so these are the round's picks.
  picked_.clear();
  for (auto at = source.first_commitment; at != kNone; at = commitments_[at].next) {
    picked_.push_back(commitments_[at].destination);
  }
  // Releasing from the common pool does nothing.
  if (committable(env) > 0 && env.source != env.common_pool()) {
    commit(env, env.source, Commitment::kRelease, committable(env));
  }

  // A set of bits sorts the idle executors by id.
  for (ExecutorId at = std::exchange(source.first_idle, kNone); at != kNone;
       at = env.executors[at].next_idle) {
    idle_[at >> 6] |= uint64_t{1} << (at & 63);
  }
  for (size_t word = 0; word < idle_.size(); ++word) {
    for (uint64_t bits = std::exchange(idle_[word], 0); bits != 0; bits &= bits - 1) {
      const auto executor = static_cast<ExecutorId>(64 * word + std::countr_zero(bits));
      if (source.committed > 0) {
        take_commitment(env, executor);
      } else {
        rest(env, executor);
      }
    }
  }

  env.source = kNone;
  for (const StageRow stage : picked_) change_blockers(env, stage, -1);
}

Observation* Simulator::observe(int index, std::byte* memory) const {
  const Env& env = envs_[index];
  const Shown size = shown(index);
  const int32_t num_jobs = size.jobs;
  auto* observation = new (memory) Observation{.num_jobs = num_jobs,
                                               .num_stages = size.stages,
                                               .num_schedulable = 0,
                                               .committable = committable(env),
                                               .source_job = num_jobs,
                                               .num_executors = env.num_executors,
                                               .num_columns = num_columns_,
                                               .columns_are_filled = false,
                                               .with_facts = shows_facts_,
                                               .action = {kDecline, 0},
                                               .log_prob = 0};
  if (shows_facts_) observation->moment() = {env.now};
  if (config_.knowledge == Knowledge::kDriver) {
    Driver::show_submitted(*this, env, *observation);
    return observation;
  }
  const JobRow exempt = source_job(env);
  PackedStage* out = observation->stages();
  for (int32_t position = 0; position < num_jobs; ++position) {
    const JobRow row = env.active[position];
    const Job& job = jobs_[row];
    observation->jobs()[position] = {job.first_shown_shape, job.supply};
    observation->source_job = row == exempt ? position : observation->source_job;
    const int32_t schedulable = num_schedulable(env, row, exempt);
    observation->num_schedulable += schedulable;

    const std::span stages(out, job.pool - job.first_shown);
    out = std::copy_n(&stages_.packed[job.first_shown], stages.size(), out);
    // A stage can close again, and the mark must not depend on that history: a saved state has
    // none.
    PackedStage* last = &stages[job.last_reached - job.first_shown];
    while (!last->reached()) --last;
    last->bits |= PackedStage::kEndsReach;
    if (schedulable == job.open) continue;
    for (PackedStage& stage : stages) stage.bits &= ~PackedStage::kSchedulable;
  }
  if (shows_facts_) write_facts(env, *observation);
  if (config_.knowledge == Knowledge::kHistory) Driver::measure_tasks(*this, env, *observation);
  return observation;
}

void Simulator::write_facts(const Env& env, Observation& observation) const {
  JobFacts* job_out = observation.facts();
  StageFacts* stage_out = observation.stage_facts();
  for (const JobRow job : env.active) {
    *job_out++ = jobs_.facts[job];
    for (StageRow stage = jobs_[job].first_shown; stage < jobs_[job].pool; ++stage) {
      *stage_out++ = facts_of(stage);
    }
  }
}

StageFacts Simulator::facts_of(StageRow stage) const {
  if (stages_.packed[stage].finished()) return {};
  const Stage& own = stages_[stage];
  const int64_t num_tasks = config_.rules == Rules::kSpark ? drivers_.task_sets[stage].num_tasks
                                                           : config_.workload->num_tasks(own.shape);
  return {own.running, static_cast<int32_t>(num_tasks - remaining(stage) - own.running)};
}

}  // namespace dagpool
