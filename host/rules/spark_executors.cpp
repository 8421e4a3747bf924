// Spark's offers when slots belong to executors, which may come and go, and share cores.
#include <cmath>

#include "host/rules/spark_episode.hpp"

namespace dagpool {

void SparkEpisode::start_executors() {
  const EnvConfig& config = cluster_.config;
  state_.fleet = std::make_unique<Fleet>(config, env_, cluster_.arrivals[env_.index].future());
  if (config.machine_cores)
    state_.cores = std::make_unique<SharedCores>(config, tables_.driver_cpu);
  state_.slots = state_.fleet->usable_slots();
}

void SparkEpisode::advance_executors() {
  Fleet& fleet = *state_.fleet;
  fleet.advance();
  if (fleet.usable_slots() != state_.slots) change_slots({env_.now, fleet.usable_slots()});
  if (cluster_.config.dynamic_allocation) cluster_.pay_for(env_, fleet.paid_slots());
}

// What a task of that recorded or drawn duration takes in this slot, with a core of its own.
Duration SparkEpisode::on_executor(ExecutorId slot, StageRow stage, Duration duration) const {
  duration = cluster_.on_class(env_.executors[slot], stage, duration);
  if (tables_.unhindered.empty()) return duration;
  const bool is_cold = state_.fleet && state_.fleet->is_cold(slot);
  const double own = duration * tables_.unhindered[stages_[stage].shape].factor;
  return static_cast<Duration>(std::llround(own)) + (is_cold ? cluster_.config.warmup_delay : 0);
}

// Any stage with children is taken to write shuffle output, which its query needs until it ends.
void SparkEpisode::free_on_executor(ExecutorId slot, StageRow stage) {
  const StageShape shape = cluster_.dags.stages[stages_[stage].shape];
  const bool writes_shuffle = shape.children < shape.parents;
  state_.fleet->free_slot(slot, writes_shuffle ? jobs_[stages_[stage].job].id : kNone);
}

}  // namespace dagpool
