#include "host/simulator/simulator.hpp"

#include <new>
#include <utility>

#include "host/cluster/pairs.hpp"

namespace dagpool {
namespace {

EnvConfig validated(EnvConfig config, int num_envs) {
  validate(config);
  require_range(num_envs, 1, limits::kEnvironments, "the number of environments");
  config.knowledge = knowledge_of(config);
  config.revise_estimates &= config.knowledge == Knowledge::kDriver;
  return config;
}

}  // namespace

Simulator::Simulator(EnvConfig config, int num_envs, Recording recording, const EventLoops& loops)
    : cluster_(std::make_unique<Cluster>(validated(std::move(config), num_envs), num_envs,
                                         recording, loops)),
      rules_(row_of(cluster_->config.rules).make(*cluster_)),
      detail_(cluster_->signal                      ? Detail::kSignal
              : cluster_->config.estimate_noise > 0 ? Detail::kFacts
                                                    : Detail::kPlain),
      num_classes_(static_cast<uint8_t>(classes_on_offer(cluster_->config))) {}

void Simulator::reset(int index, EpisodeSpec episode) {
  cluster_->arrivals[index] = Arrivals(config(), std::move(episode));
  Env& env = cluster_->envs[index];
  cluster_->clear(env);
  for (ExecutorId executor = 0; executor < env.num_executors; ++executor) {
    cluster_->enter_pool(env.executors[executor], env.common_pool());
    cluster_->rest(env, executor);
    env.executors[executor].cold = true;
  }
  rules_->start(env);
  env.status = Status::kRunning;
}

Transition Simulator::step(int index, Decision decision) {
  Env& env = cluster_->envs[index];
  if (env.status != Status::kRunning) reject("no episode is under way: call reset first");
  if (decision.kind != Decision::kAssign) {
    return decision.kind == Decision::kWaiting ? take_wait(env, decision)
                                               : take(env, decision, kNone);
  }
  // An ActionSpace has checked a user's. This guards the tables against a faulty kernel.
  const StageRow stage = decision.stage < 0 ? kNone : stage_of(env, decision);
  if (stage == kNone || decision.count < 1 || decision.count > cluster_->committable(env)) {
    reject("a scheduler gave ", decision.count, " executors to stage ", decision.stage,
           ", which is illegal");
  }
  return take(env, decision, stage);
}

// Past the limit on waiting, the first candidate gets the executors instead. So every episode ends.
Transition Simulator::take_wait(Env& env, Decision decision) {
  const int32_t committable = cluster_->committable(env);
  if (!cluster_->signal || decision.count < 1 || std::cmp_greater(decision.count, committable)) {
    reject("a scheduler kept ", decision.count, " executors waiting, which is illegal");
  }
  if (cluster_->signal->wait_left(env) > 0) {
    env.waiting = Waiting::kYes;
    return take(env, decision, kNone);
  }
  Decision first(0, committable);
  if (num_classes_ > 0) {
    const std::vector<OfferedPair>& pairs = cluster_->offers[env.index].pairs;
    const auto pair = std::ranges::find(pairs, 0.0F, &OfferedPair::wait);
    first = {static_cast<int32_t>(pair - pairs.begin()), pair->cap};
  }
  return take(env, first, stage_of(env, first));
}

inline StageRow Simulator::stage_of(const Env& env, Decision decision) const {
  if (num_classes_ == 0) return cluster_->schedulable_stage(env, decision.stage);
  const Offer& offer = cluster_->offers[env.index];
  if (decision.stage >= std::ssize(offer.pairs)) return kNone;
  const OfferedPair& pair = offer.pairs[decision.stage];
  return std::cmp_greater(decision.count, std::max(offer.classes[pair.of_class].committable, 1))
             ? kNone
             : pair.stage;
}

Transition Simulator::step(int index, Pick pick) {
  const ptrdiff_t stage =
      pick.stage == nullptr ? kNone : pick.stage - cluster_->stages.packed.data();
  return take(cluster_->envs[index], pick.decision, static_cast<StageRow>(stage));
}

inline Transition Simulator::take(Env& env, Decision decision, StageRow stage) {
  const Time start = env.now;
  cluster_->costs.begin_step(start);
  env.status = rules_->take(env, decision, stage);
  if (env.status == Status::kRunning && env.now >= cluster_->arrivals[env.index].time_limit()) {
    env.status = Status::kTruncated;
  }
  Transition transition{0 - cluster_->costs.cost_of_step(), env.now - start, env.status};
  if (cluster_->signal) [[unlikely]] {
    transition.signal_reward = -std::exchange(cluster_->signal->reading(env).unpaid, 0);
    transition.reward += transition.signal_reward;
  }
  return transition;
}

Observation* Simulator::observe(int index, std::byte* memory) const {
  const Env& env = cluster_->envs[index];
  const Shown size = shown(index);
  auto* observation = new (memory) Observation{.num_jobs = size.jobs,
                                               .num_stages = size.stages,
                                               .num_schedulable = 0,
                                               .committable = cluster_->committable(env),
                                               .source_job = size.jobs,
                                               .num_executors = env.num_executors,
                                               .num_columns = num_columns_,
                                               .num_classes = num_classes_,
                                               .columns_are_filled = false,
                                               .detail = detail_,
                                               .decision = Decision::decline(),
                                               .log_prob = 0};
  if (shows_facts()) {
    observation->cluster_facts() = {env.now};
    if (cluster_->signal) {
      observation->signal() = cluster_->signal->facts(env);
      observation->signal().engaged = static_cast<float>(rules_->num_engaged(env));
    }
  }
  rules_->show(env, *observation);
  if (num_classes_ > 0) show_pairs(*cluster_, env, *observation);
  return observation;
}

}  // namespace dagpool
