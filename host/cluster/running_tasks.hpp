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

// A wide task's slots are alike, so any `width` of a stage's that began together can be one task.
template <class DrawDuration>
bool redraw_durations(const Cluster& cluster, Env& env, std::span<RunningTask> tasks,
                      const DrawDuration& draw_duration) {
  const auto stage_of = [&](const RunningTask& task) { return env.executors[task.executor].pool; };
  const bool has_wide = cluster.has_driver && cluster.config.workload->largest_gang() > 1;
  if (has_wide) {
    std::ranges::sort(tasks, {}, [&](const RunningTask& task) {
      const Stage& stage = cluster.stages[stage_of(task)];
      return std::tuple(cluster.jobs[stage.job].id, stage.shape, task.start, task.executor);
    });
  }
  bool has_changed = false;
  Duration duration = 0;
  int32_t slots_left = 0;
  for (const RunningTask& task : tasks) {
    if (slots_left-- == 0) {
      duration = draw_duration(task.executor, static_cast<Duration>(env.now - task.start));
      const int32_t shape = cluster.stages[stage_of(task)].shape;
      slots_left = has_wide ? cluster.config.workload->timings()[shape].width - 1 : 0;
    }
    has_changed |= std::exchange(env.executors[task.executor].task.duration, duration) != duration;
  }
  return has_changed;
}

// on_executor(executor, stage, drawn duration) is what the rules make of a draw.
template <class OnExecutor>
void redraw_running_tasks(Cluster& cluster, Env& env, const OnExecutor& on_executor) {
  // A task that has outlasted so many draws is taken to end now.
  constexpr int kMostDraws = 4096;
  const uint64_t key = stream(cluster.arrivals[env.index].future(), Use::kRunningTasks);
  const auto draw_duration = [&](ExecutorId id, Duration elapsed) {
    const Executor& own = env.executors[id];
    RandomStream random(draw(key, id));
    for (int turn = 0; turn < kMostDraws; ++turn) {
      const Duration drawn = cluster.durations.sample(
          cluster.stages[own.pool].shape, own.task.attached, own.task.warmth, random.bits());
      if (const Duration whole = on_executor(id, own.pool, drawn); whole >= elapsed) return whole;
    }
    return elapsed;
  };

  const std::vector<Event> events = cluster.events.pending(env.index);
  std::vector<RunningTask> tasks(env.num_executors, {0, kNone});
  for (const Event event : events) {
    const Executor& own = env.executors[event.executor];
    if (!own.in_transit()) tasks[event.executor] = {event.time - own.task.duration, event.executor};
  }
  std::erase_if(tasks, [](const RunningTask& task) { return task.executor == kNone; });
  // Where durations are certain, events keep their order, and so the copy is exact.
  if (!redraw_durations(cluster, env, tasks, draw_duration)) return;

  cluster.events.reset(env.index);
  const auto schedule = [&](ExecutorId id, Time time) {
    cluster.events.schedule(id, static_cast<Duration>(time - env.now));
  };
  for (const Event event : events) {
    if (env.executors[event.executor].in_transit()) schedule(event.executor, event.time);
  }
  for (const RunningTask& task : tasks) {
    schedule(task.executor, task.start + env.executors[task.executor].task.duration);
  }
  cluster.events.flush(env.index, env.now);
}

}  // namespace dagpool
