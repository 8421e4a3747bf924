// Decima's rounds when executors have classes: what is committable, and each commitment, is of one.
#include "host/cluster/pairs.hpp"
#include "host/rules/decima.hpp"

namespace dagpool {

// Follows an event. A job's own executors may not fit its next stage, so the common pool is offered
// too; otherwise that stage would wait until another job arrived.
bool DecimaRules::open_round_by_class(Env& env) {
  const bool offers_common = env.waiting != Waiting::kYes || env.source == env.common_pool();
  if (cluster_.committable(env) > 0 && env.source != env.common_pool()) {
    if (env.num_open > 0 && offer_source(env)) return true;
    release_idle(env, env.source);
  }
  env.source = env.common_pool();
  if (offers_common && cluster_.committable(env) > 0 && env.num_open > 0 && offer_source(env))
    return true;
  env.source = kNone;
  for (ClassState& own : cluster_.offers[env.index].classes) own.committable = 0;
  return false;
}

// Counts what the source has of each class, and returns whether that makes any pair.
bool DecimaRules::offer_source(Env& env) {
  std::vector<ClassState>& classes = cluster_.offers[env.index].classes;
  for (ClassId id = 0; id < std::ssize(classes); ++id) {
    const std::span own(env.executors + cluster_.classes[id].first, cluster_.classes[id].size);
    classes[id].committable =
        static_cast<int32_t>(std::ranges::count(own, env.source, &Executor::pool));
  }
  for (auto at = stages_[env.source].first_commitment; at != kNone; at = commitments_[at].next) {
    classes[commitments_[at].of_class].committable -= commitments_[at].count;
  }
  return list_unpicked_pairs(env);
}

bool DecimaRules::list_unpicked_pairs(Env& env) {
  return list_pairs(cluster_, env, [&](StageRow stage, ClassId id) {
    if (stages_[stage].inbound == 0) return false;
    for (auto at = stages_[env.source].first_commitment; at != kNone; at = commitments_[at].next) {
      if (commitments_[at].destination == stage && commitments_[at].of_class == id) return true;
    }
    return false;
  });
}

// Returns whether the round goes on. If not, all that is left has been committed to release.
bool DecimaRules::take_pair(Env& env, Decision decision, StageRow stage) {
  Offer& offer = cluster_.offers[env.index];
  const auto give = [&](ClassId id, StageRow to, int32_t count) {
    if (count > 0) commit(env, env.source, to, count, id);
    offer.classes[id].committable -= count;
  };
  const ClassId named = class_of(decision, offer);
  if (decision.kind == Decision::kAssign) {
    give(named, stage, std::min<int32_t>(decision.count, demand(stage)));
  } else if (decision.kind == Decision::kWaiting) {
    for (int32_t id = cluster_.classes.size() - 1, left = decision.count; left > 0; --id) {
      const int32_t count = std::min(left, offer.classes[id].committable);
      give(id, Commitment::kWaiting, count);
      left -= count;
    }
  } else {
    give(named, Commitment::kRelease, offer.classes[named].committable);
  }
  if (list_unpicked_pairs(env)) return true;
  for (ClassId id = 0; id < std::ssize(offer.classes); ++id) {
    give(id, Commitment::kRelease, offer.classes[id].committable);
  }
  return false;
}

// Moves the pool's earliest commitment of that class to the front, if it has one. Each class's
// commitments keep their order.
bool DecimaRules::bring_forward(Stage& pool, ClassId of_class) {
  CommitmentRow before = kNone;
  CommitmentRow found = pool.first_commitment;
  while (found != kNone && commitments_[found].of_class != of_class) {
    before = std::exchange(found, commitments_[found].next);
  }
  if (found == kNone || before == kNone) return found != kNone;
  if (found == pool.last_commitment) pool.last_commitment = before;
  commitments_[before].next = commitments_[found].next;
  commitments_[found].next = std::exchange(pool.first_commitment, found);
  return true;
}

[[gnu::noinline]] StageRow DecimaRules::first_that_fits(JobRow job, ClassId of_class) const {
  for (StageRow stage = jobs_[job].first_shown; stage <= jobs_[job].last_reached; ++stage) {
    if (stages_.packed[stage].schedulable() && cluster_.fits(stage, of_class)) return stage;
  }
  return kNone;
}

}  // namespace dagpool
