// The simulator's innermost loop. Six events in seven end a task whose executor just launches the
// stage's next one. While that leaves the stage some demand, it changes nothing that a scheduler
// could act on, so this loop handles those events alone. instruction_sets.hpp explains the unnamed
// namespace.
#pragma once

#include "host/cluster/simd/queues.hpp"

namespace dagpool {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

// DurationSampler::sample with Warmth::kSameStage, for the block of tasks that `left` is in.
[[gnu::noinline]] inline void draw_ahead(const DurationSampler& sampler, int32_t attached,
                                         int32_t left, Stage& stage) {
  const RungChoice choice = sampler.choices[attached];
  const RungLists* lists = sampler.lists_of(stage.shape);
  const DurationList upper = lists[choice.upper].rest;
  const DurationList lower = lists[choice.rung(0)].rest;
  const int32_t lowest = left & -DrawnAhead::kCount;
  stage.drawn_for = attached;
  stage.drawn_down_to = lowest;

  // Two loops, so that the first vectorises and the second has all its cache misses at once.
  uint32_t places[DrawnAhead::kCount];  // NOLINT(*-avoid-c-arrays)
  const uint64_t counter = stage.last_draw_counter - kGoldenGamma * lowest;
  for (int32_t at = 0; at < DrawnAhead::kCount; ++at) {
    const uint64_t bits = task_draw(counter, at);
    const bool is_lower = high_half(bits) < choice.lower_below;
    places[at] = (is_lower ? lower.offset : upper.offset) +
                 uniform_index(low_half(bits), is_lower ? lower.length : upper.length);
  }
  if (const DurationList recorded = sampler.recorded(stage.shape); recorded.length > 0) {
    for (int32_t at = 0; at < DrawnAhead::kCount; ++at) {
      places[at] = recorded.offset + greater(recorded.length - 1 - lowest - at, 0);
    }
  }
  const auto read_from = [&](const auto* durations) {
#pragma GCC unroll 16
    for (int32_t at = 0; at < DrawnAhead::kCount; ++at) {
      stage.drawn.durations[at] = durations[places[at]];  // NOLINT(*-avoid-c-arrays)
    }
  };
  if (sampler.durations.narrow != nullptr) return read_from(sampler.durations.narrow);
  read_from(sampler.durations.wide);
}

// EventLoop::run.
template <class Queue>
Event run_events(const QueueView& view, const TaskView& task_view, Time now, Time horizon) {
  using Key = typename Queue::Key;
  Queue queue(view);
  const Key present = queue.key_of(now);
  for (int32_t index = 0; index < view.num_new; ++index) {
    const NewEvent event = view.new_events[index];
    queue.insert(present + (static_cast<Key>(event.delay) << Queue::kTimeShift), event.executor);
  }

  const TaskView tasks = task_view;  // in registers
  const Key end = queue.key_of(horizon);
  // Later than this, a delay might overflow a key.
  const Key loop_end = lesser(end, static_cast<Key>(Queue::kMaxOffset) << Queue::kTimeShift);
  Key first = queue.first();
  while (first < loop_end && queue.has_room()) {
    Executor& executor = tasks.executors[queue.executor_of(first)];
    if (executor.in_transit()) break;
    Stage& stage = tasks.stages[executor.pool];
    PackedStage& packed = tasks.packed[executor.pool];
    const int32_t left = packed.remaining() - 1;
    if (left <= stage.inbound) break;

    const int32_t attached = tasks.jobs[stage.job].attached;
    if (left < stage.drawn_down_to || attached != stage.drawn_for) [[unlikely]] {
      if (tasks.sampler->depends_on_executor) break;
      draw_ahead(*tasks.sampler, attached, left, stage);
    }
    const Duration duration = stage.drawn.at(left);
    // Written side by side, a Launch's words would be merged into a vector, which takes longer.
    const Launch launch = Launch::of(duration, attached, Warmth::kSameStage);
    executor.task.duration = launch.duration;
    packed.launch(duration);
    executor.task.choice = launch.choice;
    first = queue.postpone_first(first, duration);
  }

  if (first >= end) return {kNever, kNone};
  queue.remove_first();
  return {queue.time_of(first), queue.executor_of(first)};
}

template <int kLanes, int kExecutors>
constexpr EventLoop sorted_loop() {
  constexpr int kRows = greater(2, (kExecutors + kLanes - 1) / kLanes);
  return {run_events<SortedQueue<kLanes, kRows>>, kRows, kLanes};
}

}  // namespace
}  // namespace dagpool
