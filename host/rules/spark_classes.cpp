// Spark's rounds and offers when slots have classes. Each class has its own number of slots.
#include "host/cluster/pairs.hpp"
#include "host/rules/spark_episode.hpp"

namespace dagpool {

// Returns false if the round has no pair left. Without classes, there is nothing to list.
bool SparkEpisode::list_pairs() {
  if (!cluster_.has_pairs) return true;
  std::vector<ClassState>& classes = cluster_.offers[env_.index].classes;
  for (ClassId id = 0; id < std::ssize(classes); ++id) {
    classes[id].committable = env_.source == kNone ? 0 : cluster_.classes[id].size;
  }
  for (const StageRow stage : state_.picks) {
    int32_t& left = classes[task_set(stage).of_class].committable;
    left = std::max(left - task_set(stage).count, 0);
  }
  for (ClassState& own : classes)
    own.committable = std::min(own.committable, cluster_.committable(env_));
  return dagpool::list_pairs(cluster_, env_,
                             [](StageRow /*stage*/, ClassId /*id*/) { return false; });
}

// A stage takes the class of its pick first, and then the others that it fits, in their order.
void SparkEpisode::fill_slots_by_class(StageRow stage) {
  if (task_set(stage).count > 0) fill_class(stage, task_set(stage).of_class);
  for (ClassId id = 0; id < std::ssize(state_.classes); ++id) {
    const SparkState::ClassSlots own = state_.classes[id];
    if (own.busy < own.slots && cluster_.fits(stage, id)) fill_class(stage, id);
  }
}

// A gang runs on one class. As in launch_gangs, it may go beyond slots that have fallen for good.
void SparkEpisode::fill_class(StageRow stage, ClassId of_class) {
  SparkState::ClassSlots& own = state_.classes[of_class];
  ExecutorId& first_idle = stages_[env_.common_pool()].first_idle;
  while (const int32_t gang = std::min(timing(stage).gang, stages_.remaining(stage))) {
    if (env_.num_busy + gang > quota()) return;
    const bool has_all = own.busy == 0 && slots_are_final();
    if (own.busy + gang > (has_all ? cluster_.classes[of_class].size : own.slots)) return;
    // Moves so many of the class's idle slots to the front of the list.
    ExecutorId before = kNone;
    for (int32_t found = 0, slot = first_idle; found < gang;) {
      Executor& executor = env_.executors[slot];
      const ExecutorId next = executor.next_idle;
      const bool is_wanted = std::cmp_equal(executor.of_class, of_class);
      found += is_wanted ? 1 : 0;
      if (!is_wanted) {
        before = slot;
      } else if (before != kNone) {
        env_.executors[before].next_idle = executor.next_idle;
        cluster_.rest(env_, slot);
      }
      slot = next;
    }
    own.busy += gang;
    launch_gang(stage, gang);
  }
}

}  // namespace dagpool
