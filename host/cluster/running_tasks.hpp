// Draws anew what is left of an environment's running tasks, for a fork.
//
// A task's duration comes from the list that it first came from, given that it has lasted until
// now. Draws and ties go by the executors' numbers, because the order of the true ends would leak
// them.
#pragma once

#include <algorithm>
#include <tuple>

#include "host/cluster/cluster.hpp"

namespace dagpool {

struct RunningTask {
  Time start;
  ExecutorId executor;
};

// on_executor(executor, stage, drawn duration) is what the rules make of a draw.
template <class OnExecutor>
Duration redraw_duration(const Cluster& cluster, const Env& env, RunningTask task,
                         const OnExecutor& on_executor) {
  constexpr int kMostDraws = 4096;  // a task that has outlasted so many is taken to end now
  const uint64_t key = stream(cluster.arrivals[env.index].future(), Use::kRunningTasks);
  RandomStream random(draw(key, task.executor));
  const StageRow stage = env.executors[task.executor].pool;
  const Launch own = env.executors[task.executor].task;
  const auto elapsed = static_cast<Duration>(env.now - task.start);
  for (int turn = 0; turn < kMostDraws; ++turn) {
    const Duration drawn = cluster.durations.sample(cluster.stages[stage].shape, own.attached(),
                                                    own.warmth(), random.bits());
    const Duration whole = on_executor(task.executor, stage, drawn);
    if (whole >= elapsed) return whole;
  }
  return elapsed;
}

template <class OnExecutor>
void redraw_running_tasks(Cluster& cluster, Env& env, const OnExecutor& on_executor) {
  const auto stage_of = [&](RunningTask task) -> const Stage& {
    return cluster.stages[env.executors[task.executor].pool];
  };
  const std::vector<Event> events = cluster.events.pending(env.index);
  std::vector<RunningTask> tasks(env.num_executors, {0, kNone});
  for (const auto [time, id] : events) {
    if (!env.executors[id].in_transit()) tasks[id] = {time - env.executors[id].task.duration, id};
  }
  std::erase_if(tasks, [](RunningTask task) { return task.executor == kNone; });
  // With nothing in doubt, events keep their order, and so the copy is exact.
  const auto is_certain = [&](RunningTask task) {
    const Launch own = env.executors[task.executor].task;
    return cluster.durations.is_certain(stage_of(task).shape, own.attached(), own.warmth());
  };
  if (std::ranges::all_of(tasks, is_certain)) return;

  // A wide task's slots are alike, so any `width` of a stage's that began together can be one task.
  const bool has_wide = cluster.has_driver && cluster.config.workload->largest_gang() > 1;
  if (has_wide) {
    std::ranges::sort(tasks, {}, [&](RunningTask task) {
      const Stage& stage = stage_of(task);
      return std::tuple(cluster.jobs[stage.job].id, stage.shape, task.start, task.executor);
    });
  }
  cluster.events.reset(env.index);
  for (const auto [time, id] : events) {
    if (!env.executors[id].in_transit()) continue;
    cluster.events.schedule(id, static_cast<Duration>(time - env.now));
  }
  Duration duration = 0;
  for (int32_t slots_left = 0; const RunningTask task : tasks) {
    if (slots_left-- == 0) {
      duration = redraw_duration(cluster, env, task, on_executor);
      slots_left =
          has_wide ? cluster.config.workload->timings()[stage_of(task).shape].width - 1 : 0;
    }
    env.executors[task.executor].task.duration = duration;
    cluster.events.schedule(task.executor, static_cast<Duration>(task.start + duration - env.now));
  }
  cluster.events.flush(env.index, env.now);
}

}  // namespace dagpool
