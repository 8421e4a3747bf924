#include "host/rules/spark_episode.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "host/cluster/pairs.hpp"

namespace dagpool {

SparkRules::SparkRules(Cluster& cluster) : cluster_(cluster) {
  const EnvConfig& config = cluster.config;
  tables_.envs.resize(cluster.envs.size());
  while (tables_.parking.size() < cluster.envs.size()) tables_.parking.emplace_back(&tables_.nodes);
  tables_.follows_slots = follows_recorded_slots(config);
  tables_.has_gangs = config.workload->largest_gang() > 1;
  if (!takes_hindrances_out(config)) return;
  tables_.driver_cpu = driver_cpu(config);
  tables_.unhindered = unhindered_stages(config, tables_.driver_cpu);
}

void SparkRules::start(Env& env) {
  SparkEpisode(cluster_, tables_, env).start();
}

Status SparkRules::take(Env& env, Decision decision, StageRow stage) {
  return SparkEpisode(cluster_, tables_, env).take(decision, stage);
}

SparkEpisode::SparkEpisode(Cluster& cluster, SparkTables& tables, Env& env)
    : cluster_(cluster),
      workload_(*cluster.config.workload),
      env_(env),
      jobs_(cluster.jobs),
      stages_(cluster.stages),
      tables_(tables),
      state_(tables_.envs[env.index]) {}

void SparkEpisode::clear() {
  for (auto* list : {&state_.attended, &state_.picks}) list->clear();
  tables_.parking[env_.index].by_order.clear();
  tables_.parking[env_.index].by_age.clear();
  state_.timers.clear();
  state_.pool_running.assign(workload_.application().pools.size(), 0);
  tables_.first_inside.resize(state_.pool_running.size());
  state_ = {.timers = std::move(state_.timers),  // for their capacity
            .attended = std::move(state_.attended),
            .picks = std::move(state_.picks),
            .pool_running = std::move(state_.pool_running),
            .classes = std::move(state_.classes),
            .slots = slot_changes() == nullptr ? env_.num_executors : 0};
  state_.classes.clear();
  for (ClassId id = 0; cluster_.has_pairs && id < cluster_.classes.size(); ++id) {
    state_.classes.push_back({state_.slots == 0 ? 0 : cluster_.classes[id].size});
  }
  if (has_fleet(cluster_.config)) start_executors();
}

void SparkEpisode::start() {
  clear();
  run_until_round();
  cluster_.events.flush(env_.index, env_.now);
  cluster_.costs.accrue(env_);
  state_.unpaid = cluster_.costs.cost_of_step();
}

Status SparkEpisode::take(Decision decision, StageRow row) {
  cluster_.costs.begin_step(env_.now, std::exchange(state_.unpaid, 0));
  if (decision.kind == Decision::kAssign) {
    Stage& stage = stages_[row];
    TaskSetState& picked = task_set(row);
    if (picked.is_parked) unpark(row);
    picked.count = std::min<int32_t>(decision.count, stage.running + stages_.remaining(row));
    if (cluster_.has_pairs) {
      picked.of_class = static_cast<uint8_t>(class_of(decision, cluster_.offers[env_.index]));
    }
    picked.turn = static_cast<int32_t>(state_.picks.size());
    state_.picks.push_back(row);
    jobs_[stage.job].supply += picked.count;
    stages_[env_.common_pool()].committed += picked.count;
    cluster_.change_blockers(env_, row, +1);
    if (state_.picks.size() < kPicksInRound && cluster_.committable(env_) > 0 &&
        env_.num_open > 0 && list_pairs()) {
      return Status::kRunning;
    }
  } else if (decision.kind == Decision::kWaiting) {
    env_.num_withheld += decision.count;
    stages_[env_.common_pool()].committed += decision.count;
    if (cluster_.committable(env_) > 0 && list_pairs()) return Status::kRunning;
  } else if (decision.kind == Decision::kOrder) {
    state_.order = decision.order;
  }

  env_.status = Status::kNotStarted;  // in case too many jobs arrive below
  for (const StageRow stage : state_.picks) {
    cluster_.change_blockers(env_, stage, -1);
    jobs_[stages_[stage].job].supply = 0;
  }
  stages_[env_.common_pool()].committed = 0;
  env_.source = kNone;
  if (state_.order != state_.parked_for) start_over_in(state_.order);
  if (cluster_.signal && tables_.plugin == nullptr) state_.wake = cluster_.signal->wake_time(env_);
  Status status = Status::kRunning;
  if (offer()) {
    open_round();
  } else {
    status = run_until_round();
  }
  if (status != Status::kRunning) list_pairs();
  cluster_.events.flush(env_.index, env_.now);
  cluster_.costs.accrue(env_);
  return status;
}

// All slots are handed out again, so to a policy they look like a full common pool.
void SparkEpisode::open_round() {
  for (const StageRow stage : state_.picks) task_set(stage).count = 0;
  state_.picks.clear();
  state_.order = Order::kFair;
  state_.leader = kNone;
  env_.waiting = Waiting::kNo;
  env_.num_withheld = 0;
  env_.source = env_.common_pool();
  list_pairs();
}

Status SparkEpisode::run_until_round() {
  Time limit = cluster_.arrivals[env_.index].time_limit();
  if (env_.now > limit) limit = kNever;  // the episode's first round came after it
  for (;;) {
    // Of the events of one time, the tasks end first.
    const Time due = next_driver_event();
    const Time horizon = due < limit ? due + 1 : limit;
    const Event event =
        state_.cores ? state_.cores->next(horizon) : cluster_.next_event(env_, horizon);
    if (event.executor != kNone) {
      env_.now = event.time;
      if (end_task(event.executor) && offer()) break;
    } else if (due < limit || due == 0) {  // the first job arrives even at a limit of 0
      env_.now = due;
      if (handle_driver_events() || offer()) break;
    } else if (limit != kNever && !env_.active.empty()) {
      cluster_.reach_limit(env_, std::exchange(limit, kNever));
    } else {
      return Status::kTerminated;
    }
  }
  open_round();
  return Status::kRunning;
}

const std::vector<SlotChange>* SparkEpisode::slot_changes() const {
  return tables_.follows_slots ? &workload_.application().slots : nullptr;
}

Time SparkEpisode::next_driver_event() const {
  Time due = cluster_.arrivals[env_.index].next().time;
  if (due == kNever && env_.active.empty()) return kNever;
  if (state_.wake < due && state_.num_waiting() > 0) due = state_.wake;
  if (!state_.timers.empty()) due = std::min(due, state_.timers.front().time);
  if (state_.fleet) return std::min(due, state_.fleet->next_event());
  const auto* changes = slot_changes();
  if (changes != nullptr && state_.next_slot_change < std::ssize(*changes)) {
    due = std::min(due, (*changes)[state_.next_slot_change].time);
  }
  return due;
}

// Handles all that is due now, and returns whether a round is due: for a new stage, or for the
// signal.
bool SparkEpisode::handle_driver_events() {
  const auto* changes = slot_changes();
  while (changes != nullptr && state_.next_slot_change < std::ssize(*changes) &&
         (*changes)[state_.next_slot_change].time == env_.now) {
    change_slots((*changes)[state_.next_slot_change++]);
  }
  if (state_.fleet) advance_executors();
  bool has_submitted = false;
  for (;;) {
    if (cluster_.arrivals[env_.index].next().time == env_.now) {
      cluster_.admit_job(env_);
      const Job& job = jobs_[env_.active.back()];
      adopt(env_.active.back());
      if (tables_.plugin != nullptr) tables_.plugin->on_arrival(job.id, job.dag, env_.now);
      for (StageRow stage = job.first_stage; stage < job.pool; ++stage) {
        if (stages_[stage].unfinished_parents == 0) release(stage);
      }
    } else if (!state_.timers.empty() && state_.timers.front().time == env_.now) {
      std::ranges::pop_heap(state_.timers, std::greater());
      const StageRow stage = state_.timers.back().stage;
      state_.timers.pop_back();
      if (task_set(stage).phase == TaskSetState::kDone) {
        end_query(stage);
      } else {
        submit(stage);
        has_submitted = true;
      }
    } else {
      return has_submitted || (env_.now == state_.wake && state_.num_waiting() > 0);
    }
  }
}

// Takes over a job that the cluster has added. Only being submitted unblocks a stage.
void SparkEpisode::adopt(JobRow job) {
  tables_.queries.resize(jobs_.rows().capacity());
  tables_.task_sets.resize(stages_.rows().capacity());
  query(job) = {.since = env_.now};
  for (StageRow stage = jobs_[job].first_stage; stage < jobs_[job].pool; ++stage) {
    cluster_.change_blockers(env_, stage, 1 - stages_[stage].blockers);
    const DurationList recorded = cluster_.durations.recorded(stages_[stage].shape);
    if (const int32_t attempts = recorded.length * timing(stage).width) {
      stages_.packed[stage].bits += attempts - stages_.remaining(stage);
      stages_[stage].drawn_down_to = attempts;
    }
    stages_[stage].num_tasks = stages_.remaining(stage);
    task_set(stage) = {};
    query(job).later_work += unlaunched_work(stage);
  }
}

// Its parents have ended.
void SparkEpisode::release(StageRow stage) {
  if (timing(stage).awaits) {
    account(stages_[stage].job);
    if (hold(stage)) return;
  }
  set_timer(stage, timing(stage).delay);
}

// Holds the stage back if another query is yet to end a stage that it awaits.
bool SparkEpisode::hold(StageRow stage) {
  if (!replays(cluster_.config)) return false;
  for (const Awaited each : workload_.awaited(stages_[stage].shape)) {
    for (const JobRow job : env_.active) {
      const StageRow awaited = jobs_[job].first_stage + each.index;
      if (jobs_[job].dag != each.dag || task_set(awaited).phase == TaskSetState::kDone) continue;
      state_.holds.push_back({stage, awaited});
      ++query(stages_[stage].job).num_held;
      return true;
    }
  }
  return false;
}

// They go in the order of their queries, because a saved state does not keep that of the holds.
void SparkEpisode::release_holds_on(StageRow awaited) {
  std::vector<StageRow> freed;
  std::erase_if(state_.holds, [&](SparkState::Hold own) {
    if (own.awaited == awaited) freed.push_back(own.stage);
    return own.awaited == awaited;
  });
  std::ranges::sort(freed, {},
                    [&](StageRow at) { return std::pair(jobs_[stages_[at].job].id, at); });
  for (const StageRow stage : freed) {
    account(stages_[stage].job);
    --query(stages_[stage].job).num_held;
    release(stage);
  }
}

void SparkEpisode::set_timer(StageRow stage, Duration delay) {
  state_.timers.push_back({env_.now + delay, state_.num_timers++, stage});
  std::ranges::push_heap(state_.timers, std::greater());
}

// The first stage of a Spark job to be submitted takes ids for them all.
void SparkEpisode::take_id(StageRow stage) {
  const StageTiming& own = timing(stage);
  TaskSetState& opener = task_set(jobs_[stages_[stage].job].first_stage + own.first_of_job);
  if (opener.id == kNone) {
    opener.id = std::exchange(state_.next_stage_id, state_.next_stage_id + own.size_of_job);
  }
  task_set(stage).id = opener.id + own.rank_in_job;
}

void SparkEpisode::submit(StageRow stage) {
  const JobRow job = stages_[stage].job;
  take_id(stage);
  account(job);
  query(job).later_work -= unlaunched_work(stage);
  list_as_submitted(stage);
  if (state_.fleet) state_.fleet->submit(stages_.remaining(stage));
}

void SparkEpisode::list_as_submitted(StageRow stage) {
  QueryState& own = query(stages_[stage].job);
  task_set(stage).phase = TaskSetState::kSubmitted;
  task_set(stage).name = name_of(task_set(stage).id);
  ++state_.num_submitted;
  state_.num_submitting_jobs += own.num_submitted++ == 0 ? 1 : 0;
  if (stages_.remaining(stage) == 0) return;
  state_.num_waiting_jobs += own.num_waiting++ == 0 ? 1 : 0;
  state_.attended.push_back(stage);
  if (state_.num_parked > 0) wake_groups_of(stage);
  cluster_.change_blockers(env_, stage, -1);
}

// A query's waiting time depends on the slots only while it runs tasks.
void SparkEpisode::change_slots(SlotChange change) {
  for (const StageRow stage : state_.attended) {
    if (jobs_[stages_[stage].job].attached > 0) account(stages_[stage].job);
  }
  for (ExecutorId slot = 0; state_.num_parked > 0 && slot < env_.num_executors; ++slot) {
    const JobRow job = stages_[env_.executors[slot].pool].job;
    if (job != kNone && query(job).num_waiting > 0) account(job);
  }
  if (change.name == kNone) {
    state_.slots = change.slots;
  } else if (const ClassId id = cluster_.classes.named(change.name); id != kNone) {
    state_.slots += change.slots - std::exchange(state_.classes[id].slots, change.slots);
  }
}

// Returns whether an offer is due. The slots of a wide task come free one by one, and are offered
// together.
bool SparkEpisode::end_task(ExecutorId slot) {
  const StageRow stage = std::exchange(env_.executors[slot].pool, env_.common_pool());
  cluster_.note_activity(env_, slot, Mark::kIdle, stage);
  state_.fleet ? free_on_executor(slot, stage) : cluster_.rest(env_, slot);
  if (cluster_.has_pairs) --state_.classes[env_.executors[slot].of_class].busy;
  change_running(stage, -1);
  if (is_gang(stage) && stages_[stage].running % timing(stage).width != 0) return false;
  if (stages_[stage].running == 0 && stages_.remaining(stage) == 0) end_stage(stage);
  return true;
}

// A query's last stage stays in the observations during its tail, for every job needs a row.
void SparkEpisode::end_stage(StageRow stage) {
  const Job& job = jobs_[stages_[stage].job];
  task_set(stage).phase = TaskSetState::kDone;
  --state_.num_submitted;
  state_.num_submitting_jobs -= --query(stages_[stage].job).num_submitted == 0 ? 1 : 0;
  std::erase(state_.drained, stage);
  if (!state_.holds.empty()) release_holds_on(stage);
  if (job.unfinished == 1) {
    const Duration tail = workload_.tail(job.dag);
    return tail == 0 ? end_query(stage) : set_timer(stage, tail);
  }
  cluster_.finish_stage(env_, stage);
  const StageShape shape = cluster_.dags.stages[stages_[stage].shape];
  for (int32_t link = shape.children; link < shape.parents; ++link) {
    const StageRow child = stage + cluster_.dags.links[link];
    if (stages_[child].unfinished_parents == 0) release(child);
  }
}

void SparkEpisode::end_query(StageRow last) {
  const JobRow job = stages_[last].job;
  const int32_t id = jobs_[job].id;
  account(job);
  cluster_.finish_stage(env_, last);
  cluster_.arrivals[env_.index].on_completion(id, env_.now, cluster_.config);
  if (state_.fleet) state_.fleet->end_query(id);
  if (tables_.plugin != nullptr) tables_.plugin->on_completion(id, env_.now);
  std::vector<JobRecord>& records = cluster_.histories[env_.index].jobs;
  if (id >= std::ssize(records)) return;
  records[id].driver_time = query(job).driver_time;
  records[id].waiting_time = query(job).waiting_time;
}

// Adds up the query's times to the present. Due before anything that they depend on changes.
void SparkEpisode::account(JobRow job) {
  QueryState& own = query(job);
  const auto elapsed = static_cast<double>(env_.now - std::exchange(own.since, env_.now));
  if (elapsed == 0) return;
  const int32_t running = jobs_[job].attached;
  own.served += running * elapsed;
  if (own.num_submitted == 0) (own.num_held > 0 ? own.waiting_time : own.driver_time) += elapsed;
  if (own.num_waiting > 0) {
    own.waiting_time +=
        elapsed * (1 - static_cast<double>(running) / std::max({state_.slots, running, 1}));
  }
}

void SparkEpisode::change_running(StageRow stage, int32_t change) {
  Stage& own = stages_[stage];
  TaskSetState& times = task_set(stage);
  account(own.job);
  times.served +=
      own.running * static_cast<double>(env_.now - std::exchange(times.since, env_.now));
  own.running += change;
  jobs_[own.job].attached += change;
  if (!state_.pool_running.empty())
    state_.pool_running[workload_.pool(jobs_[own.job].dag)] += change;
}

}  // namespace dagpool
