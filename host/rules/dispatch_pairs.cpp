// What a round of dispatching offers: the tasks that can start now, and those worth waiting for.
#include <cmath>

#include "host/cluster/pairs.hpp"
#include "host/rules/dispatch.hpp"

namespace dagpool {

// Returns whether a task can start now.
bool DispatchRules::open_round(Env& env) {
  Offer& offer = cluster_.offers[env.index];
  survey_executors(env);
  list_pairs_by(cluster_, env,
                [&](StageRow stage, int32_t stage_idx) { add_pairs(env, stage, stage_idx); });

  // A class is reserved only in the place of a task that it could start, and not for long.
  const auto share = static_cast<float>(cluster_.config.reserve_share);
  std::erase_if(offer.pairs, [&](const OfferedPair& pair) {
    const Prospect& own = prospects_[pair.of_class];
    const bool reserves = !stages_.packed[pair.stage].runnable();
    return reserves && !(own.can_start && pair.wait < share * own.first_end);
  });
  env.source = offer.pairs.empty() ? kNone : env.common_pool();
  return !offer.pairs.empty();
}

void DispatchRules::survey_executors(Env& env) {
  Stage& common = stages_[env.common_pool()];
  common.committed = common.size;
  for (ClassId id = 0; id < cluster_.classes.size(); ++id) {
    ClassState& state = cluster_.offers[env.index].classes[id];
    Prospect& prospect = prospects_[id] = {INFINITY, INFINITY, false};
    state.committable = 0;
    state.wait = INFINITY;
    const ExecutorId first = cluster_.classes[id].first;
    for (ExecutorId executor = first; executor < first + cluster_.classes[id].size; ++executor) {
      const Plan& own = plan(env, executor);
      const bool is_booked = own.booked != kNone;
      const Time free_at = std::max(is_booked ? own.booked_until : own.busy_until, env.now);
      const auto wait = static_cast<float>(free_at - env.now);
      state.wait = std::min(state.wait, wait);
      if (is_booked || own.is_declined) continue;
      state.committable += is_free(env, executor) ? 1 : 0;
      prospect.bookable_in = std::min(prospect.bookable_in, wait);
    }
    common.committed -= state.committable;
  }
}

void DispatchRules::add_pairs(const Env& env, StageRow stage, int32_t stage_idx) {
  Offer& offer = cluster_.offers[env.index];
  const bool is_runnable = stages_.packed[stage].runnable();
  float best_end = INFINITY;
  cluster_.for_each_fit(stage, [&](ClassId id, double factor) {
    const int32_t cap = std::min(offer.classes[id].committable, demand(stage));
    if (cap == 0) return;
    const auto wait = static_cast<float>(is_runnable ? 0 : ready_time(stage) - env.now);
    if (!is_runnable && wait == 0) return;  // it is runnable in the next round of this time
    const float end = wait + static_cast<float>(cluster_.estimate(stage) * factor);
    best_end = std::min(best_end, end);
    prospects_[id].first_end = std::min(prospects_[id].first_end, end);
    prospects_[id].can_start |= is_runnable;
    offer.pairs.push_back({stage, stage_idx, id, cap, static_cast<float>(factor), wait});
  });
  if (!is_runnable || best_end == INFINITY) return;

  // In the place of a free executor, the task may queue for a busy one that would end it sooner.
  const auto share = static_cast<float>(cluster_.config.reserve_share);
  cluster_.for_each_fit(stage, [&](ClassId id, double factor) {
    const float wait = prospects_[id].bookable_in;
    const float end = wait + static_cast<float>(cluster_.estimate(stage) * factor);
    if (wait == 0 || end >= best_end || wait >= share * best_end) return;
    offer.pairs.push_back({stage, stage_idx, id, 1, static_cast<float>(factor), wait});
  });
}

// Its parents have all launched their last tasks.
Time DispatchRules::ready_time(StageRow stage) const {
  const StageShape shape = cluster_.dags.stages[stages_[stage].shape];
  Time ready = 0;
  for (int32_t link = shape.parents; link < shape.end; ++link) {
    ready = std::max(ready, last_end_[stage + cluster_.dags.links[link]]);
  }
  return ready;
}

// Of those that neither wait nor have a booking: the first that is free, or else the one that will
// be soonest.
ExecutorId DispatchRules::next_to_book(const Env& env, ClassId of_class) const {
  const Classes::Entry& entry = cluster_.classes[of_class];
  ExecutorId best = kNone;
  for (ExecutorId executor = entry.first; executor < entry.first + entry.size; ++executor) {
    const Plan& own = plan(env, executor);
    if (own.booked != kNone || own.is_declined) continue;
    if (is_free(env, executor)) return executor;
    if (best == kNone || own.busy_until < plan(env, best).busy_until) best = executor;
  }
  return best;
}

}  // namespace dagpool
