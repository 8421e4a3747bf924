// Saves an environment under Spark's rules, as host/simulator/snapshot.cpp describes. Stages are
// numbered through the active jobs.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "host/rules/spark_episode.hpp"

namespace dagpool {

void SparkRules::save(const Env& env, StateWriter& out) const {
  const SparkState& state = tables_.envs[env.index];
  std::unordered_map<StageRow, int64_t> number;
  out.write(env.now, env.active.size());
  for (const JobRow row : env.active) {
    const Job& job = cluster_.jobs[row];
    const QueryState& query = tables_.queries[row];
    out.write(job.id, job.dag, cluster_.jobs.facts[row].arrival, job.supply, query.later_work,
              query.since, query.served, query.driver_time, query.waiting_time);
    for (StageRow stage = job.first_stage; stage < job.pool; ++stage) {
      const TaskSetState& own = tables_.task_sets[stage];
      const PackedStage packed = cluster_.stages.packed[stage];
      out.write(packed.remaining(), packed.finished(), own.phase, packed.latest, own.count,
                own.turn, own.id, own.since, own.served);
      number.emplace(stage, number.size());
    }
  }

  const std::vector<Event> events =
      state.cores ? state.cores->running(env.now) : cluster_.events.pending(env.index);
  out.write(events.size(), state.timers.size(), state.picks.size());
  for (const Event event : events) {
    out.write(event.executor, event.time - env.now, number.at(env.executors[event.executor].pool));
  }
  for (const SparkState::Timer& timer : state.timers) {
    out.write(timer.time, timer.serial, number.at(timer.stage));
  }
  for (const StageRow stage : state.picks) out.write(number.at(stage));
  const Stage& common = cluster_.stages[env.common_pool()];
  if (state.fleet) {  // which keeps no list
    for (ExecutorId slot = 0; slot < env.num_executors; ++slot) {
      if (env.executors[slot].pool == env.common_pool()) out.write(slot);
    }
  } else {
    for (auto idle = common.first_idle; idle != kNone; idle = env.executors[idle].next_idle) {
      out.write(idle);
    }
  }
  out.write(state.slots, state.next_slot_change, state.num_timers, state.next_stage_id,
            state.unpaid, env.source != kNone, common.committed, env.status, env.num_completed,
            env.job_time, env.busy_time());
  if (state.fleet) {
    out.section("executors", [&] {
      state.fleet->save(out);
      if (state.cores) state.cores->save(out);
      if (cluster_.config.dynamic_allocation) out.write(cluster_.costs.bill(env).balance);
    });
  }
  for (const SparkState::ClassSlots own : state.classes) out.write(own.slots);
  for (const StageRow stage : state.picks) {
    if (cluster_.has_pairs) out.write(tables_.task_sets[stage].of_class);
  }
}

void SparkRules::load(Env& env, StateReader& in, std::span<const TemplateId> guesses) {
  SparkEpisode(cluster_, tables_, env).load(in, guesses);
}

// It is saved in a round or at its episode's end, so the order is yet to be chosen.
void SparkEpisode::load(StateReader& in, std::span<const TemplateId> guesses) {
  clear();
  in.read(env_.now);
  cluster_.costs.begin_step(env_.now);
  std::vector<StageRow> rows;
  for (int32_t job = 0, count = in.count(); job < count; ++job) {
    load_query(in, guesses.empty() ? kNone : guesses[job], rows);
  }

  const auto stage = [&] { return rows[in.between(0, std::ssize(rows) - 1)]; };
  std::vector<bool> placed(env_.num_executors);
  const auto slot = [&] {
    const ExecutorId id = in.between(0, env_.num_executors - 1);
    if (placed[id]) reject("the saved environment has executor ", id, " twice");
    placed[id] = true;
    return id;
  };
  const std::array sizes{in.count(), in.count(), in.count()};
  for (; env_.num_busy < sizes[0]; ++env_.num_busy) {
    const ExecutorId id = slot();
    const Duration left = in.between(0, cluster_.classes.longest_delay());
    state_.cores ? state_.cores->launch(id, left, 0, env_.now) : cluster_.events.schedule(id, left);
    Stage& own = stages_[env_.executors[id].pool = stage()];
    ++own.running;
    if (cluster_.has_pairs) ++state_.classes[env_.executors[id].of_class].busy;
    ++jobs_[own.job].attached;
    if (!state_.pool_running.empty()) ++state_.pool_running[workload_.pool(jobs_[own.job].dag)];
  }
  cluster_.events.flush(env_.index, env_.now);
  for (int32_t left = sizes[1]; left > 0; --left) {
    state_.timers.push_back({in.next<Time>(), in.next<int64_t>(), stage()});
  }
  if (guesses.empty()) restore_holds(rows);
  for (int32_t left = sizes[2]; left > 0; --left) {
    cluster_.change_blockers(env_, state_.picks.emplace_back(stage()), +1);
  }
  std::vector<ExecutorId> idle(env_.num_executors - env_.num_busy);
  std::generate(idle.rbegin(), idle.rend(), slot);
  for (const ExecutorId id : idle) {
    env_.executors[id].pool = env_.common_pool();
    cluster_.rest(env_, id);
  }

  state_.slots = in.between(0, env_.num_executors);
  state_.next_slot_change = in.between(0, std::ssize(workload_.application().slots));
  in.read(state_.num_timers, state_.next_stage_id, state_.unpaid);
  env_.source = in.next<bool>() ? env_.common_pool() : kNone;
  stages_[env_.common_pool()].size = env_.num_executors;
  stages_[env_.common_pool()].committed = in.between(0, env_.num_executors);
  in.read(env_.status, env_.num_completed, env_.job_time);
  env_.busy_balance = in.next<double>() - env_.busy_time();
  if (state_.fleet) in.section("executors", [&] { load_executors(in); });
  if (!guesses.empty()) resume_guessed();
  if (!cluster_.has_pairs) return;
  for (ClassId id = 0; id < cluster_.classes.size(); ++id) {
    state_.classes[id].slots = in.between(0, cluster_.classes[id].size);
  }
  for (const StageRow row : state_.picks) {
    task_set(row).of_class = static_cast<uint8_t>(in.between(0, cluster_.classes.size() - 1));
  }
  list_pairs();
}

void SparkEpisode::restore_holds(std::span<const StageRow> rows) {
  for (const StageRow row : rows) {
    const bool is_ready =
        task_set(row).phase == TaskSetState::kEarly && stages_[row].unfinished_parents == 0;
    if (is_ready && timing(row).awaits &&
        std::ranges::count(state_.timers, row, &SparkState::Timer::stage) == 0) {
      hold(row);
    }
  }
}

void SparkEpisode::load_executors(StateReader& in) {
  int64_t num_pending = 0;
  for (const StageRow stage : state_.attended) num_pending += stages_.remaining(stage);
  state_.fleet->load(in, num_pending);
  state_.slots = state_.fleet->usable_slots();
  if (state_.cores) state_.cores->load(in);
  if (cluster_.config.dynamic_allocation) {
    cluster_.costs.bill(env_) = {state_.fleet->paid_slots(), in.next<double>()};
  }
}

// Appends the saved stages' rows. A query that has a `guess` takes over only those that a driver
// has seen, and resume_guessed() does the rest.
void SparkEpisode::load_query(StateReader& in, TemplateId guess, std::vector<StageRow>& rows) {
  const int32_t id = in.between(0, limits::kJobsInEpisode);
  const TemplateId dag = in.between(0, workload_.num_templates() - 1);
  cluster_.add_job(env_, id, guess == kNone ? dag : guess, in.next<Time>());
  const JobRow job = env_.active.back();
  adopt(job);
  QueryState& times = query(job);
  in.read(jobs_[job].supply, times.later_work, times.since, times.served, times.driver_time,
          times.waiting_time);
  for (int32_t index = 0; index < workload_.dags().dags()[dag].num_stages; ++index) {
    const auto remaining = in.next<int32_t>();
    const bool is_finished = in.next<bool>();
    TaskSetState own{.phase = static_cast<TaskSetState::Phase>(in.between(0, TaskSetState::kDone))};
    const auto latest = in.next<float>();
    in.read(own.count, own.turn, own.id, own.since, own.served);
    const bool is_kept = guess == kNone || own.phase != TaskSetState::kEarly;
    const StageRow stage = rows.emplace_back(is_kept ? jobs_[job].first_stage + index : kNone);
    if (!is_kept) continue;
    PackedStage& packed = stages_.packed[stage];
    require_range(remaining, 0, packed.remaining(), "a value in the saved state");
    packed = {packed.bits - (packed.remaining() - remaining), latest};
    task_set(stage) = own;
    if (own.phase == TaskSetState::kSubmitted) list_as_submitted(stage);
    // A query's last stage stays unfinished during its tail.
    const bool has_ended = own.phase == TaskSetState::kDone && jobs_[job].unfinished > 1;
    if (guess == kNone ? is_finished : has_ended) cluster_.finish_stage(env_, stage);
  }
}

}  // namespace dagpool
