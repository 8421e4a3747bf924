#include "trainers/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/learning/imitation.hpp"
#include "host/support/errors.hpp"
#include "host/support/stopwatch.hpp"

namespace dagpool {
namespace {

LossTerms mean_of(const LossTerms& sum, int64_t count) {
  LossTerms mean;
  mean.add(sum, 1 / static_cast<double>(count));
  return mean;
}

void check_workload(StateReader& in, const Workload& workload) {
  if (in.next<uint64_t>() != workload.fingerprint()) {
    reject("the run was on another workload than ", workload.name(), " is now");
  }
}

}  // namespace

Trainer::Trainer(TrainerConfig config, const std::vector<float>& weights, Learner& learner,
                 ThreadPool& pool)
    : config_(std::move(config)),
      pool_(pool),
      optimizer_(config_.algorithm, config_.optimizer, weights, config_.shapes),
      gradient_(weights.size()),
      sums_(weights.size() + kLossTerms.size() + 1) {
  check_ranges(config_.algorithm);
  add_scenario(config_.env, config_.plan, learner);
}

void Trainer::add_scenario(const EnvConfig& env, const RolloutPlan& plan, Learner& learner,
                           double weight, std::optional<double> gae_lambda) {
  if (config_.algorithm.reward_buff_cap && env.beta != 0) {
    reject("differential returns (reward_buff_cap) need beta = 0");
  }
  Scenario& scenario = scenarios_.emplace_back(env, plan, learner, pool_,
                                               config_.algorithm.reward_buff_cap.value_or(0));
  scenario.weight = weight;
  if (!gae_lambda) gae_lambda = config_.algorithm.gae_lambda;
  if (gae_lambda && learner.network().gives_values()) {
    scenario.critic.emplace(*gae_lambda, plan.duration.has_value());
  } else if (gae_lambda) {
    scenario.linear_critic.emplace(*gae_lambda);
    scenario.rollouts.read_gauges(env);
  }
  learner.add_workload(shown_workload(env));
  learner.network().set_weights(weights());
}

IterationReport Trainer::iterate(double lr_share, double entropy_share, Scheduler* teacher) {
  IterationReport report;
  const auto start = Clock::now();
  for (Scenario& scenario : scenarios_) {
    collect(scenario, teacher);
    report.outcomes.push_back(scenario.rollouts.outcomes());
  }
  report.collect_seconds = seconds_since(start);

  for (Scenario& scenario : scenarios_) {
    if (teacher == nullptr) {
      estimate_advantages(scenario);
    } else {
      scenario.learner.estimate_advantages(scenario.experience, {});  // only to hand the steps over
    }
  }
  optimizer_.set_lr_share(lr_share);
  const AlgorithmSettings& algorithm = config_.algorithm;
  const LossSpec loss{
      .algorithm = teacher == nullptr ? algorithm.trainer_cls : Algorithm::kImitation,
      .clip_range = static_cast<float>(algorithm.clip_range),
      .entropy_coeff =
          static_cast<float>(algorithm.entropy_coeff) * static_cast<float>(entropy_share)};
  if (loss.algorithm == Algorithm::kVpg) {
    update_vpg(loss, report);
  } else {
    update_in_batches(loss, report);
  }
  report.update_seconds = seconds_since(start) - report.collect_seconds;
  ++iteration_;
  return report;
}

void Trainer::collect(Scenario& scenario, Scheduler* teacher) {
  Rollouts& rollouts = scenario.rollouts;
  rollouts.begin();
  if (teacher == nullptr) {
    scenario.learner.collect(rollouts, Rollouts::kToTheEnd);
    rollouts.gather(scenario.experience);
    return;
  }
  rollouts.prepare_for(*teacher);
  scenario.learner.collect_and_revise(rollouts, scenario.experience, [&] {
    const uint64_t key = draw(stream(config_.plan.seed, Use::kTeacher), iteration_);
    label_steps(scenario.experience, rollouts.cluster(), *teacher, key, pool_);
  });
}

void Trainer::estimate_advantages(Scenario& scenario) {
  ReturnRule rule = return_rule(scenario);
  if (scenario.linear_critic) {
    rule = scenario.linear_critic->reshape(scenario.experience, rule, pool_, sum_over_ranks_);
  }
  if (!scenario.critic) return scenario.learner.estimate_advantages(scenario.experience, rule);
  scenario.learner.estimate_with_critic(scenario.experience, rule, *scenario.critic,
                                        sum_over_ranks_);
}

ReturnRule Trainer::return_rule(Scenario& scenario) {
  if (!config_.algorithm.reward_buff_cap) return {.beta = scenario.beta};
  scenario.job_counts.add(scenario.experience);
  return {.avg_num_jobs = scenario.job_counts.average(sum_over_ranks_)};
}

void Trainer::update_in_batches(const LossSpec& loss, IterationReport& report) {
  const int64_t count = num_batches();
  std::vector<Epoch> epochs;  // [scenario]
  LossTerms sum;
  int64_t done = 0;
  while (done < config_.algorithm.num_epochs * count) {
    if (done % count == 0) epochs = shuffle(done / count, count);
    for (size_t index = 0; index < scenarios_.size(); ++index) {
      const Batch batch = epochs[index].steps.part(done % count, count);
      LossSpec own = loss;
      own.normaliser_given = !epochs[index].normalisers.empty();
      if (own.normaliser_given) own.normaliser = epochs[index].normalisers[done % count];
      add_gradient(scenarios_[index], batch, own, static_cast<double>(batch.size()));
    }
    const LossTerms terms = finish_gradient(/*mean=*/true);
    sum.add(terms);
    ++done;
    if (config_.algorithm.target_kl && terms.kl > 1.5 * *config_.algorithm.target_kl) break;
    apply(report);
  }
  report.loss = mean_of(sum, done);
}

void Trainer::update_vpg(const LossSpec& loss, IterationReport& report) {
  for (Scenario& scenario : scenarios_) {
    const std::vector<int64_t>& first_step = scenario.experience.first_step;
    for (int rollout = 0; rollout < scenario.experience.total_rollouts(); ++rollout) {
      add_gradient(scenario, {Shuffle(), first_step[rollout], first_step[rollout + 1]}, loss, 1);
    }
  }
  report.loss = finish_gradient(/*mean=*/false);
  apply(report);
}

// The number is as configured, unless that would leave a batch empty. The ranks' mean number of
// steps stands in for their largest, which a sum cannot give.
int64_t Trainer::num_batches() {
  std::array<double, 2> steps_and_ranks{0, 1};
  for (const Scenario& scenario : scenarios_) {
    steps_and_ranks[0] =
        std::max(steps_and_ranks[0], static_cast<double>(scenario.experience.steps.size()));
  }
  sum_over_ranks(steps_and_ranks);
  return std::min<int64_t>(config_.algorithm.num_batches.value_or(1),
                           static_cast<int64_t>(steps_and_ranks[0] / steps_and_ranks[1]));
}

std::vector<Trainer::Epoch> Trainer::shuffle(int64_t epoch, int64_t num_batches) {
  const uint64_t key = draw(draw(stream(config_.plan.seed, Use::kShuffles), iteration_), epoch);
  std::vector<Epoch> epochs;
  for (Scenario& scenario : scenarios_) {
    const int64_t num_steps = std::ssize(scenario.experience.steps);
    Epoch& own = epochs.emplace_back(Epoch{{Shuffle(num_steps, key), 0, num_steps}, {}});
    if (sum_over_ranks_) own.normalisers = agree_on_normalisers(scenario, own.steps, num_batches);
  }
  return epochs;
}

// One exchange serves all of an epoch's batches. Advantages lie about 0, so their sums need no
// origin.
std::vector<Normaliser> Trainer::agree_on_normalisers(Scenario& scenario, const Batch& steps,
                                                      int64_t num_batches) {
  const std::vector<Moments> moments = scenario.learner.moments(steps, num_batches);
  std::vector<double> sums;
  for (int64_t index = 0; index < num_batches; ++index) {
    const auto size = static_cast<double>(steps.part(index, num_batches).size());
    sums.insert(sums.end(), {moments[index].sum, moments[index].sum_of_squares, size});
  }
  sum_over_ranks(sums);
  std::vector<Normaliser> normalisers;
  for (size_t at = 0; at < sums.size(); at += 3) {
    normalisers.push_back(
        Normaliser::from({sums[at], sums[at + 1]}, 0, static_cast<int64_t>(sums[at + 2])));
  }
  return normalisers;
}

void Trainer::add_gradient(Scenario& scenario, const Batch& batch, const LossSpec& loss,
                           double weight) {
  if (batch.size() == 0) return;
  const LossTerms terms =
      scenario.learner.gradient(scenario.rollouts.cluster(), batch, loss, gradient_, nullptr);
  weight *= scenario.weight;
  auto sum = sums_.begin();
  for (const float value : gradient_) *sum++ += weight * value;
  for (const auto& [name, term] : kLossTerms) *sum++ += weight * terms.*term;
  *sum += weight;
}

LossTerms Trainer::finish_gradient(bool mean) {
  sum_over_ranks(sums_);
  const double weight = sums_.back();
  auto sum = sums_.begin();
  for (float& value : gradient_) value = static_cast<float>(*sum++ / (mean ? weight : 1));
  LossTerms terms;
  for (const auto& [name, term] : kLossTerms) terms.*term = *sum++ / weight;
  std::fill(sums_.begin(), sums_.end(), 0);
  if (!std::isfinite(terms.policy + terms.entropy)) {
    throw std::runtime_error("the loss is not finite: try a lower trainer.opt_kwargs.lr");
  }
  return terms;
}

void Trainer::apply(IterationReport& report) {
  optimizer_.step(gradient_);
  share_weights();
  ++report.num_updates;
}

void Trainer::share_weights() {
  const Network* previous = nullptr;  // siblings have the same
  for (Scenario& scenario : scenarios_) {
    Network& network = scenario.learner.network();
    if (std::exchange(previous, &network) != &network) network.set_weights(weights());
  }
}

std::vector<int64_t> Trainer::save() const {
  StateWriter out;
  out.section("trainer", [&] {
    out.write(config_.env.workload->fingerprint(), iteration_);
    out.section("optimizer", [&] { optimizer_.save(out); });
    for (const Scenario& scenario : scenarios_) {
      if (const auto& own = scenario.workload; own != config_.env.workload) {
        out.section("workload", [&] { out.write(own->fingerprint()); });
      }
      out.section("job counts", [&] { scenario.job_counts.save(out); });
      if (scenario.critic) out.section("critic", [&] { scenario.critic->save(out); });
      if (const auto& critic = scenario.linear_critic) {
        out.section("linear critic", [&] { critic->save(out); });
      }
      scenario.rollouts.save(out);
    }
  });
  return out.words();
}

void Trainer::load(std::span<const int64_t> words) {
  StateReader in(words);
  in.section("trainer", [&] {
    check_workload(in, *config_.env.workload);
    in.read(iteration_);
    in.section("optimizer", [&] { optimizer_.load(in); });
    for (Scenario& scenario : scenarios_) {
      if (in.has("workload"))
        in.section("workload", [&] { check_workload(in, *scenario.workload); });
      in.section("job counts", [&] { scenario.job_counts.load(in); });
      if (scenario.critic) in.section("critic", [&] { scenario.critic->load(in); });
      if (auto& critic = scenario.linear_critic) {
        in.section("linear critic", [&] { critic->load(in); });
      }
      scenario.rollouts.load(in);
    }
  });
  share_weights();
}

}  // namespace dagpool
