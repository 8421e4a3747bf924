#include "host/rules/shared_cores.hpp"

#include <algorithm>
#include <cmath>

namespace dagpool {

SharedCores::SharedCores(const EnvConfig& config, double driver_cpu)
    : config_(&config), driver_cpu_(driver_cpu), machines_(config.machines) {}

// Executors are dealt out to the machines in turn.
void SharedCores::launch(ExecutorId slot, Duration duration, double cpu, Time now) {
  change(slot / config_->executor_slots % config_->machines, now)
      .tasks.push_back({slot, static_cast<double>(duration), cpu});
}

Event SharedCores::next(Time horizon) {
  for (const int32_t index : changed_) plan(index);
  changed_.clear();
  if (ends_.empty() || ends_.begin()->first >= horizon) return {kNever, kNone};
  const auto [time, index] = *ends_.begin();
  Machine& machine = change(index, time);
  const auto task = machine.tasks.begin() + static_cast<ptrdiff_t>(machine.first);
  const ExecutorId slot = task->slot;
  machine.tasks.erase(task);
  return {time, slot};
}

// Brings its tasks up to the present, before one comes or goes.
SharedCores::Machine& SharedCores::change(int32_t index, Time now) {
  Machine& machine = machines_[index];
  if (const auto elapsed = static_cast<double>(now - std::exchange(machine.since, now));
      elapsed > 0) {
    for (Task& task : machine.tasks) {
      task.left = std::max(task.left - elapsed / task.slowdown(machine.stretch), 0.0);
    }
  }
  if (!std::exchange(machine.has_changed, true)) changed_.push_back(index);
  return machine;
}

void SharedCores::plan(int32_t index) {
  Machine& machine = machines_[index];
  machine.has_changed = false;
  ends_.erase({machine.end, index});
  if (machine.tasks.empty()) return;
  machine.stretch = stretch_of(machine.tasks);
  const auto ms_left = [&](const Task& task) { return task.left * task.slowdown(machine.stretch); };
  const auto first = std::ranges::min_element(machine.tasks, {}, ms_left);
  machine.first = first - machine.tasks.begin();
  machine.end = machine.since + std::llround(ms_left(*first));
  ends_.emplace(machine.end, index);
}

// The least stretch at which no more cores are used than there are. Newton's method rises to it
// from the value that it would have if each task only computed or only waited.
double SharedCores::stretch_of(const std::vector<Task>& tasks) const {
  const double cores = config_->machine_cores.value_or(INFINITY);
  double wanted = driver_cpu_;
  for (const Task& task : tasks) wanted += task.cpu;
  if (wanted <= cores) return 1;
  for (double stretch = wanted / cores;;) {
    double used = driver_cpu_ / (1 + driver_cpu_ * (stretch - 1));
    double fall = used * used;
    for (const Task& task : tasks) {
      const double own = task.cpu / task.slowdown(stretch);
      used += own;
      fall += own * own;
    }
    if (used < cores * (1 + 1e-4)) return stretch;
    stretch += (used - cores) / fall;
  }
}

std::vector<Event> SharedCores::running(Time now) const {
  std::vector<Event> busy;
  for (const Machine& machine : machines_) {
    for (const Task& task : machine.tasks) busy.push_back({now, task.slot});
  }
  return busy;
}

void SharedCores::save(StateWriter& out) const {
  for (const Machine& machine : machines_) {
    out.write(machine.since);
    for (const Task& task : machine.tasks) out.write(task.left, task.cpu);
  }
}

void SharedCores::load(StateReader& in) {
  for (Machine& machine : machines_) {
    in.read(machine.since);
    for (Task& task : machine.tasks) {
      in.read(task.left, task.cpu);
      require_range(task.left, 0, 2.0 * limits::kDuration, "a task's time in the saved state");
      require_range(task.cpu, 0, 1, "a task's share of a core in the saved state");
    }
  }
}

}  // namespace dagpool
