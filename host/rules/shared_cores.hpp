// Tasks that share the cores of their machines. docs/sizing.md states the model.
//
// A task computes for a share of its time, and waits for the rest. Where the threads that want a
// core outnumber the cores, all computing takes longer by one factor: the machine's *stretch*. A
// task's end then moves with every launch beside it, so these tasks are in no event queue.
#pragma once

#include <set>
#include <vector>

#include "host/cluster/event_loop.hpp"
#include "host/support/saved_state.hpp"

namespace dagpool {

// Of one episode.
class SharedCores {
 public:
  SharedCores(const EnvConfig& config, double driver_cpu);

  // `duration` and `cpu` are as if it had a core of its own.
  void launch(ExecutorId slot, Duration duration, double cpu, Time now);
  // Removes and returns the first end of a task, if that comes before `horizon`.
  Event next(Time horizon);

  // The busy slots. load() needs them launched in this order.
  [[nodiscard]] std::vector<Event> running(Time now) const;
  void save(StateWriter& out) const;
  void load(StateReader& in);

 private:
  struct Task {
    ExecutorId slot;
    double left;  // ms, on a core of its own
    double cpu;

    [[nodiscard]] double slowdown(double stretch) const { return 1 + cpu * (stretch - 1); }
  };

  struct Machine {
    std::vector<Task> tasks;  // in the order of their launches
    Time since = 0;           // `left` holds for this time
    double stretch = 1;
    Time end = kNever;  // of the task `first`
    size_t first = 0;
    bool has_changed = false;
  };

  Machine& change(int32_t index, Time now);
  void plan(int32_t index);
  [[nodiscard]] double stretch_of(const std::vector<Task>& tasks) const;

  const EnvConfig* config_;
  double driver_cpu_;
  std::vector<Machine> machines_;
  std::vector<int32_t> changed_;  // their ends are yet to be planned
  std::set<std::pair<Time, int32_t>> ends_;
};

}  // namespace dagpool
