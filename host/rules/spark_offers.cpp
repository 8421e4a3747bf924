// Which stage gets a free slot, under Spark's rules.
#include <algorithm>

#include "host/rules/spark_episode.hpp"

namespace dagpool {
namespace {

// Parking a stage costs as much as ranking it many times. So it waits until an order has lasted, or
// a policy that changes the order in every round would pay for nothing.
constexpr int kRankingsPerParking = 16;
// Up to this many stages, ranking all of them is quicker than parking some.
constexpr int kShortQueue = 32;

}  // namespace

// Returns whether a round is due, because a stage has run out of tasks and several others wait.
bool SparkEpisode::offer() {
  if (tables_.plugin != nullptr) [[unlikely]] {
    offer_through_plugin();
    return false;
  }
  if (state_.attended.empty()) return false;
  if (state_.leader != kNone && env_.num_busy + 1 == usable_slots() &&
      stages_.remaining(state_.leader) > 1) {
    launch(state_.leader);
    return false;
  }

  rank_waiting();
  std::vector<Rank>& ranks = tables_.ranks;
  const int32_t busy_before = env_.num_busy;
  bool has_drained = false;
  for (auto next = ranks.begin(); next != ranks.end() && has_free_slot(); ++next) {
    // Most offers are of one slot, so the order is worked out only as far as it is needed.
    std::iter_swap(next, std::min_element(next, ranks.end()));
    const StageRow stage = next->stage;
    fill_slots(stage);
    if (stages_.remaining(stage) > 0) continue;
    stop_waiting(stage);
    has_drained = true;
  }
  if (has_drained && state_.num_waiting() > 1) return true;
  mark_stages_that_keep_slots(env_.num_busy > busy_before);
  return false;
}

void SparkEpisode::fill_slots(StageRow stage) {
  if (cluster_.has_pairs) return fill_slots_by_class(stage);
  if (is_gang(stage)) return launch_gangs(stage);
  while (env_.num_busy < usable_slots() && stages_.remaining(stage) > 0) launch(stage);
}

// If the recorded slots have fallen below a gang for good, it runs once the cluster is empty.
void SparkEpisode::launch_gangs(StageRow stage) {
  while (const int32_t gang = std::min(timing(stage).gang, stages_.remaining(stage))) {
    if (env_.num_busy + gang > quota()) return;
    if (env_.num_busy + gang > state_.slots && !(slots_are_final() && env_.num_busy == 0)) return;
    launch_gang(stage, gang);
  }
}

void SparkEpisode::launch_gang(StageRow stage, int32_t gang) {
  Duration duration = kNone;
  for (int32_t slot = 0; slot < gang; ++slot) {
    duration = launch(stage, slot % timing(stage).width == 0 ? kNone : duration);
  }
}

bool SparkEpisode::slots_are_final() const {
  const auto* changes = slot_changes();
  return changes == nullptr ? !state_.fleet : state_.next_slot_change == std::ssize(*changes);
}

// Takes an idle slot, and returns for how long. The further slots of a wide task share its
// duration.
Duration SparkEpisode::launch(StageRow stage, Duration shared) {
  const Stage& own = stages_[stage];
  ExecutorId& first_idle = stages_[env_.common_pool()].first_idle;
  const ExecutorId slot = state_.fleet
                              ? state_.fleet->take_slot()
                              : std::exchange(first_idle, env_.executors[first_idle].next_idle);
  env_.executors[slot].pool = stage;
  cluster_.note_activity(env_, slot, Mark::kBusy, stage);

  const int32_t left = stages_.remaining(stage) - 1;
  const bool is_first_wave = stages_[stage].num_tasks == left + 1 + own.running;
  if (state_.num_parked > 0) wake_groups_of(stage);
  change_running(stage, +1);
  const DurationSampler& sampler = cluster_.durations;
  const DurationList recorded = sampler.recorded(own.shape);
  const int32_t attached = jobs_[own.job].attached;
  const Warmth warmth = is_first_wave ? Warmth::kOtherStage : Warmth::kSameStage;
  Duration duration = shared;
  if (shared == kNone && recorded.length > 0) {
    duration =
        sampler.durations[recorded.offset + recorded.length - 1 - left / timing(stage).width];
  } else if (shared == kNone) {
    duration = sampler.sample(own.shape, attached, warmth, task_draw(own.last_draw_counter, left));
  }
  if (shared == kNone && sampler.depends_on_executor) duration = on_executor(slot, stage, duration);
  stages_.packed[stage].launch(duration);
  env_.executors[slot].task = Launch::of(duration, attached, warmth);
  if (state_.cores) {
    state_.cores->launch(slot, duration, tables_.unhindered[own.shape].cpu, env_.now);
  } else {
    cluster_.events.schedule(slot, duration);
  }
  return duration;
}

void SparkEpisode::stop_waiting(StageRow stage) {
  std::erase(state_.attended, stage);
  std::erase(state_.picks, stage);
  task_set(stage).count = 0;
  state_.num_waiting_jobs -= --query(stages_[stage].job).num_waiting == 0 ? 1 : 0;
  cluster_.change_blockers(env_, stage, +1);
}

// It leaves out parked stages, but none that could get a slot now or come next. It is flattened
// because a call for each rank adds up to a tenth to an episode's instructions.
[[gnu::flatten]] void SparkEpisode::rank_waiting() {
  if (state_.num_waiting() > kShortQueue && tables_.plugin == nullptr && !cluster_.has_pairs &&
      ++state_.num_rankings % kRankingsPerParking == 0) {
    park_idle_stages();
  }
  if (state_.order == Order::kLeastServed || state_.order == Order::kLeastLeft) {
    for (const StageRow stage : state_.attended) refresh(stages_[stage].job);
  }
  if (state_.order == Order::kLeastLeft) {
    for (const StageRow stage : state_.attended) {
      query(stages_[stage].job).work_left += unlaunched_work(stage);
    }
  }
  tables_.ranks.clear();
  for (const StageRow stage : state_.attended) tables_.ranks.push_back(rank_of(stage, 0));
  if (cluster_.config.max_wait) {
    for (Rank& rank : tables_.ranks) {
      if (is_owed(stages_[rank.stage].job)) rank = owed_rank_of(rank.stage);
    }
  }
  if (state_.num_parked > 0) rank_parked();
  state_.num_ranked += std::ssize(tables_.ranks);
}

// Brings what the order looks at up to date, but for the work of the query's attended stages.
void SparkEpisode::refresh(JobRow job) {
  QueryState& own = query(job);
  if (state_.order == Order::kLeastLeft) {
    const bool knows_later = cluster_.config.knowledge != Knowledge::kDriver;
    own.work_left = own.parked_work + (knows_later ? own.later_work : 0);
  } else if (state_.order == Order::kLeastServed && jobs_[job].attached > 0) {
    account(job);
  }
}

bool SparkEpisode::is_owed(JobRow job) const {
  const StarvationGuard guard{cluster_.config.max_wait.value_or(kNever), state_.slots,
                              state_.num_waiting_jobs};
  return guard.owes(env_.now - jobs_.facts[job].arrival, jobs_[job].attached);
}

Rank SparkEpisode::owed_rank_of(StageRow stage) const {
  return StarvationGuard::rank_of(standing_of(stage, 0), stage);
}

// Once `freed` of the stage's tasks have ended.
inline Standing SparkEpisode::standing_of(StageRow stage, int32_t freed) const {
  const TaskSetState& own = task_set(stage);
  const JobRow job = stages_[stage].job;
  return {stages_[stage].running - freed,
          own.count,
          own.turn,
          own.id,
          own.name,
          jobs_[job].id,
          jobs_[job].attached - freed,
          query(job).served,
          query(job).work_left};
}

Rank SparkEpisode::rank_of(StageRow stage, int32_t freed) const {
  const Standing own = standing_of(stage, freed);
  if (!goes_by_named_pools(state_.order) || own.running < own.promised) {
    return rank_in(state_.order, own, stage);
  }
  const int32_t index = workload_.pool(jobs_[stages_[stage].job].dag);
  const Pool& pool = workload_.application().pools[index];
  const double share = state_.pool_running[index] - freed;
  return {share < pool.min_share ? share / pool.min_share - 1 : share / pool.weight, index,
          pool.is_fair ? int64_t{own.running} << 44 | own.name : own.id, stage};
}

// Nearly always, the slot of a task that ends goes back to the same stage, and then no number of
// running tasks changes. So this finds the stages for which that is sure until the next offer, and
// leaves them to the innermost loop. It follows an offer in which only the first of the ranks may
// have launched tasks, or that left no more than one stage waiting.
void SparkEpisode::mark_stages_that_keep_slots(bool has_launched) {
  const Order order = state_.order;
  const bool has_room =
      env_.num_busy <= usable_slots() && !tables_.has_gangs && !cluster_.has_pairs;
  const bool is_alone = state_.num_waiting() == 1;
  // These orders drift while slots go back to their stages.
  const EnvConfig& config = cluster_.config;
  const bool drifts =
      order == Order::kLeastServed ||
      (order == Order::kLeastLeft && (!state_.picks.empty() || config.revise_estimates));
  state_.leader = has_room && is_alone ? state_.attended.front() : kNone;
  if (state_.num_waiting() <= 1 || !has_room || (drifts && state_.picks.empty()) ||
      config.max_wait) {
    for (const StageRow stage : state_.attended) {
      stages_[stage].inbound = stage == state_.leader ? 0 : Stage::kNeedsOffer;
    }
    return;
  }

  std::vector<Rank>& ranks = tables_.ranks;
  if (order == Order::kFifo || order == Order::kFair) {
    ranks.front() = rank_of(ranks.front().stage, 0);
  } else if (has_launched) {
    rank_waiting();
  }
  std::iter_swap(ranks.begin(), std::ranges::min_element(ranks));
  const Rank& runner_up = *std::min_element(ranks.begin() + 1, ranks.end());
  if (state_.picks.empty() && (order == Order::kFifo || order == Order::kLeastLeft)) {
    state_.leader = ranks.front().stage;
  }

  // The end of a task moves its whole pool up, and the pool's first stage then gets the slot.
  const bool by_pools = order == Order::kFairPools;
  if (by_pools) {
    for (const Rank& rank : ranks) first_inside(stages_[rank.stage].job) = INT64_MAX;
    for (const Rank& rank : ranks) {
      int64_t& first = first_inside(stages_[rank.stage].job);
      if (rank.first != Rank::kAhead) first = std::min(first, rank.third);
    }
  }
  for (const StageRow stage : state_.attended) {
    if (stages_[stage].running == 0) continue;  // its first launch brings it here again
    const Rank own = rank_of(stage, 1);
    const bool leads = own < (stage == ranks.front().stage ? runner_up : ranks.front());
    const bool is_sure = own.first == Rank::kAhead ||
                         (!drifts && (!by_pools || own.third <= first_inside(stages_[stage].job)));
    stages_[stage].inbound = leads && is_sure ? 0 : Stage::kNeedsOffer;
  }
}

int64_t& SparkEpisode::first_inside(JobRow job) {
  return state_.pool_running.empty() ? query(job).first_inside
                                     : tables_.first_inside[workload_.pool(jobs_[job].dag)];
}

int64_t SparkEpisode::unlaunched_work(StageRow stage) const {
  return stages_.remaining(stage) * task_estimate(stage);
}

int64_t SparkEpisode::task_estimate(StageRow stage) const {
  const EnvConfig& config = cluster_.config;
  if (config.revise_estimates) {
    return whole_task(
        latest_of(stages_, tables_, stage, env_.now, workload_.unknown()->initial_estimate(0)));
  }
  if (config.knowledge == Knowledge::kDriver) return 1;
  const double estimate =
      workload_.work(config.hide_estimates).initial_estimates[stages_[stage].shape];
  return whole_task(estimate * jobs_.facts[stages_[stage].job].estimate_factor);
}

}  // namespace dagpool
