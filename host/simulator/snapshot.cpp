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

}  // namespace

void Simulator::save(int index, StateWriter& out) const {
  out.section("arrivals", [&] { cluster_->arrivals[index].save(out); });
  if (cluster_->signal) out.section("signal", [&] { save_signal(cluster_->envs[index], out); });
  out.section(row_of(config().rules).section, [&] { rules_->save(cluster_->envs[index], out); });
  if (has_own_cost(config())) {
    out.section("cost", [&] { out.write(cluster_->envs[index].cost); });
  }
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
  cluster_->clear(env);
  SignalMeter::Reading reading;
  if (cluster_->signal) in.section("signal", [&] { reading = load_signal(env, in); });
  in.section(row_of(config().rules).section, [&] { rules_->load(env, in); });
  if (cluster_->signal) cluster_->signal->reading(env) = reading;  // the rules have disturbed it
  if (in.has("cost")) in.section("cost", [&] { in.read(env.cost); });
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
