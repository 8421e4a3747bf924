// Saves an environment in the terms of the manual, not of the tables, which are free to change:
// users keep these in pickles. All that can be derived is left out, and rebuilt by the code that
// maintains it in a step.
#include "host/simulator/simulator.hpp"

namespace dagpool {
namespace {

void save_history(const History& history, StateWriter& out) {
  out.write(history.jobs.size());
  for (const JobRecord& job : history.jobs) out.write(job.arrival, job.completion, job.dag);
  out.write(history.marks.size());
  for (const Mark& at : history.marks) out.write(at.time, at.executor, at.activity, at.job);
}

// In proportion to the templates' shares, or evenly if given arrivals have brought one without.
TemplateId draw_among(const std::vector<TemplateId>& dags, const Workload& workload,
                      uint64_t bits) {
  double left = 0;
  for (const TemplateId dag : dags) left += workload.shares()[dag];
  if (left == 0) return dags[uniform_index(low_half(bits), static_cast<int32_t>(dags.size()))];
  left *= uniform_float(low_half(bits));
  for (const TemplateId dag : dags) {
    left -= workload.shares()[dag];
    if (left < 0) return dag;
  }
  return dags.back();
}

}  // namespace

void require_forkable(const EnvConfig& config) {
  const auto refuse_if = [](bool is_so, const char* why) {
    if (is_so) reject("this environment cannot be forked or searched, because ", why);
  };
  refuse_if(replays(config), "a replay has no other future than its log's");
  refuse_if(config.forecast_error > 0, "its copies would know the signal, despite forecast_error");
  refuse_if(config.machine_cores.has_value(), "its tasks share machine_cores");
  refuse_if(knowledge_of(config) == Knowledge::kDriver && classes_on_offer(config) > 0,
            "its copies would know the hidden stages' classes: set knowledge=history");
  refuse_if(config.cost_function != nullptr, "a cost_function needs whole episodes");
}

ForkPoint Simulator::fork_point(int index) const {
  ForkPoint point{{}, now(index), status(index) != Status::kRunning, {}};
  point.state.section("arrivals", [&] { cluster_->arrivals[index].save(point.state); });
  save_present(index, point.state);
  if (!point.has_ended) point.look_alikes = rules_->look_alikes(state(index));
  return point;
}

void Simulator::fork(int index, const ForkPoint& point, uint64_t future) {
  StateReader in(point.state.words());
  in.section("arrivals", [&] { cluster_->arrivals[index].load(in, config()); });
  if (!point.has_ended) cluster_->arrivals[index].redraw(future, point.now, config());
  std::vector<TemplateId> guesses;
  RandomStream random(stream(future, Use::kHiddenStages));
  for (const std::vector<TemplateId>& dags : point.look_alikes) {
    guesses.push_back(draw_among(dags, *config().workload, random.bits()));
  }
  load_present(cluster_->envs[index], in, guesses);
  if (!point.has_ended) rules_->redraw_tasks(cluster_->envs[index]);
}

void Simulator::save_present(int index, StateWriter& out) const {
  const Env& env = state(index);
  if (cluster_->signal) out.section("signal", [&] { save_signal(env, out); });
  out.section(row_of(config().rules).section, [&] { rules_->save(env, out); });
  if (has_own_cost(config())) out.section("cost", [&] { out.write(env.cost); });
  out.section("running tasks", [&] {
    for (const Event event : cluster_->events.pending(index)) {
      if (env.executors[event.executor].in_transit()) continue;
      const Launch own = env.executors[event.executor].task;
      out.write(event.executor, own.duration, own.attached(), own.warmth());
    }
    out.write(kNone);
  });
}

void Simulator::load_present(Env& env, StateReader& in, std::span<const TemplateId> guesses) {
  cluster_->clear(env);
  SignalMeter::Reading reading;
  if (cluster_->signal) in.section("signal", [&] { reading = load_signal(env, in); });
  in.section(row_of(config().rules).section, [&] { rules_->load(env, in, guesses); });
  if (cluster_->signal) cluster_->signal->reading(env) = reading;  // the rules have disturbed it
  if (in.has("cost")) in.section("cost", [&] { in.read(env.cost); });
  if (!in.has("running tasks")) {  // they then count as just launched
    return cluster_->events.for_each_unordered(env.index, [&](Event event) {
      const auto left = static_cast<Duration>(event.time - env.now);
      env.executors[event.executor].task = Launch::of(left, 1, Warmth::kSameStage);
    });
  }
  in.section("running tasks", [&] {
    for (ExecutorId id = 0; (id = in.between(kNone, env.num_executors - 1)) != kNone;) {
      const Duration duration = in.between(0, INT32_MAX);
      const int32_t attached = in.between(0, env.num_executors);
      const auto warmth = static_cast<Warmth>(in.between(0, static_cast<int>(Warmth::kCold)));
      env.executors[id].task = Launch::of(duration, attached, warmth);
    }
  });
}

void Simulator::save(int index, StateWriter& out) const {
  out.section("arrivals", [&] { cluster_->arrivals[index].save(out); });
  save_present(index, out);
  if (cluster_->recording != Recording::kNothing) {
    out.section("history", [&] { save_history(cluster_->histories[index], out); });
  }
  if (cluster_->recording == Recording::kExecutors) {
    out.section("marked stages", [&] {
      for (const Mark& at : cluster_->histories[index].marks) out.write(at.stage);
    });
  }
  if (cluster_->recording != Recording::kNothing && cluster_->has_driver) {
    out.section("waits", [&] {
      for (const JobRecord& job : cluster_->histories[index].jobs)
        out.write(job.driver_time, job.waiting_time);
    });
  }
}

void Simulator::load(int index, StateReader& in) {
  Env& env = cluster_->envs[index];
  in.section("arrivals", [&] { cluster_->arrivals[index].load(in, config()); });
  load_present(env, in, {});
  if (in.has("history") || !in.is_tagged()) {
    in.section("history", [&] { load_history(env, in); });
  }
  if (in.has("marked stages")) {
    in.section("marked stages", [&] {
      for (Mark& at : cluster_->histories[index].marks) in.read(at.stage);
    });
  }
  if (!in.has("waits")) return;
  in.section("waits", [&] {
    for (JobRecord& job : cluster_->histories[index].jobs)
      in.read(job.driver_time, job.waiting_time);
  });
}

void Simulator::save_signal(const Env& env, StateWriter& out) const {
  const SignalMeter::Reading& own = cluster_->signal->reading(env);
  out.write(config().signal->fingerprint(), env.waiting, env.num_withheld);
  out.write(own.until, own.draw, own.balance, own.peak, own.deposit, own.owed, own.unpaid,
            own.is_closed);
}

SignalMeter::Reading Simulator::load_signal(Env& env, StateReader& in) {
  if (in.next<uint64_t>() != config().signal->fingerprint()) {
    reject("the signal has changed since this was saved");
  }
  env.waiting = static_cast<Waiting>(in.between(0, static_cast<int>(Waiting::kOver)));
  env.num_withheld = static_cast<uint16_t>(in.between(0, env.num_executors));
  SignalMeter::Reading own;
  in.read(own.until, own.draw, own.balance, own.peak, own.deposit, own.owed, own.unpaid,
          own.is_closed);
  return own;
}

void Simulator::load_history(const Env& env, StateReader& in) {
  History& history = cluster_->histories[env.index];
  history.jobs.resize(in.count());
  int32_t id = 0;
  for (JobRecord& job : history.jobs) {
    const auto arrival = in.next<Time>();
    const auto completion = in.next<Time>();
    job = cluster_->record_of(env, id++, in.between(0, config().workload->num_templates() - 1),
                              arrival);
    job.completion = completion;
  }
  history.marks.resize(in.count());
  for (Mark& at : history.marks) in.read(at.time, at.executor, at.activity, at.job);
}

}  // namespace dagpool
