#include "trainers/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <future>
#include <utility>

#include "host/learning/imitation.hpp"
#include "host/learning/linear_critic.hpp"
#include "host/support/errors.hpp"
#include "host/support/stopwatch.hpp"

namespace dagpool {
namespace {

void check_workload(StateReader& in, const Workload& workload) {
  if (!workload.had_fingerprint(in.next<uint64_t>())) {
    reject("the run was on another workload than ", workload.name(), " is now");
  }
}

void check_same_signal(StateReader& in, const Signal& signal) {
  if (in.next<uint64_t>() != signal.fingerprint())
    reject("the run was on another signal than env.signal is now");
}

}  // namespace

Trainer::Scenario::Scenario(const TrainingScenario& given, const AlgorithmSettings& algorithm,
                            ThreadPool& pool)
    : TrainingScenario(given),
      rollouts(env, plan, pool, learner->network().preferred_batch()),
      present(std::make_unique<Collection>(*learner)),
      job_counts(algorithm.reward_buff_cap.value_or(0)) {
  if (algorithm.reward_buff_cap && env.beta != 0) {
    reject("differential returns (reward_buff_cap) need beta = 0");
  }
  if (!gae_lambda) gae_lambda = algorithm.gae_lambda;
  if (gae_lambda && learner->network().gives_values()) {
    critic = std::make_unique<NetworkCritic>(*gae_lambda, plan.duration.has_value());
  } else if (gae_lambda) {
    critic = std::make_unique<LinearCritic>(*gae_lambda);
    rollouts.record_critic_features(env);
  }
  learner->add_workload(shown_workload(env));
  if (algorithm.overlap.value_or(false)) twin = learner->twin();
  if (!twin) return;
  twin->add_workload(shown_workload(env));
  next = std::make_unique<Collection>(*twin);
}

Trainer::Trainer(TrainerConfig config, const std::vector<float>& weights,
                 const std::vector<TrainingScenario>& scenarios, ThreadPool& pool)
    : config_(std::move(config)),
      pool_(pool),
      optimizer_(config_.algorithm, config_.optimizer, weights, config_.shapes),
      gradient_(weights.size()),
      sums_(weights.size() + kLossTerms.size() + 1) {
  check_ranges(config_.algorithm);
  if (scenarios.empty()) reject("training needs a scenario");
  for (const TrainingScenario& given : scenarios)
    scenarios_.emplace_back(given, config_.algorithm, pool);
  share_weights(weights);
}

IterationReport Trainer::iterate(double lr_share, double entropy_share, Scheduler* teacher) {
  IterationReport report;
  const auto start = Clock::now();
  is_lagging_ = !lagging_weights_.empty();
  if (std::exchange(has_next_, false)) {
    if (teacher != nullptr) throw std::logic_error("imitation cannot follow an overlapped update");
    for (Scenario& scenario : scenarios_) std::swap(scenario.present, scenario.next);
  } else {
    if (is_lagging_) share_weights(lagging_weights_);
    collect(&Scenario::present, teacher);
  }
  if (is_lagging_) share_weights(weights());
  report.collect_seconds = seconds_since(start);

  for (Scenario& scenario : scenarios_) {
    Collection& present = *scenario.present;
    report.outcomes.push_back(present.outcomes);
    if (teacher == nullptr) {
      estimate_advantages(scenario);
    } else {
      present.learner.estimate_advantages(present.experience, {});  // only to hand the steps over
    }
  }
  if (teacher != nullptr) report.agreement = agreement();
  if (const auto& critic = scenarios_.front().critic; critic && teacher == nullptr) {
    report.explained_variance = critic->explained_variance();
  }
  optimizer_.set_lr_share(lr_share);
  report.lr = optimizer_.lr();
  const AlgorithmSettings& algorithm = config_.algorithm;
  const LossSpec loss{
      .algorithm = teacher == nullptr ? algorithm.trainer_cls : Algorithm::kImitation,
      .clip_range = static_cast<float>(algorithm.clip_range),
      .entropy_coeff =
          static_cast<float>(algorithm.entropy_coeff) * static_cast<float>(entropy_share)};
  // A teacher may be needed in the next iteration too, so imitation does not overlap.
  const bool overlaps = algorithm.overlap.value_or(false) && teacher == nullptr;
  lagging_weights_.assign(weights().begin(), overlaps ? weights().end() : weights().begin());
  // Phases that are being timed take turns, to the same end.
  if (overlaps && scenarios_.front().next && !rollouts(0).stopwatch(0).running()) {
    update_while_collecting(loss, report);
  } else {
    update(loss, report);
  }
  report.update_seconds = seconds_since(start) - report.collect_seconds;
  ++iteration_;
  return report;
}

void Trainer::collect(Which which, Scheduler* teacher) {
  for (Scenario& scenario : scenarios_) {
    Collection& into = *(scenario.*which);
    Rollouts& rollouts = scenario.rollouts;
    rollouts.consult(teacher != nullptr && teacher->plans() ? teacher : nullptr);
    rollouts.begin();
    if (teacher == nullptr) {
      into.learner.collect(rollouts, Rollouts::kToTheEnd);
      rollouts.gather(into.experience);
    } else {
      rollouts.prepare_for(*teacher);
      into.learner.collect_and_revise(rollouts, into.experience, [&] {
        const uint64_t key = draw(stream(scenario.plan.seed, Use::kTeacher), iteration_);
        into.num_agreed = label_steps(into.experience, rollouts.cluster(), *teacher,
                                      into.learner.network().may_wait(), key, pool_);
      });
    }
    into.outcomes = rollouts.outcomes();
  }
}

double Trainer::agreement() {
  std::array<double, 2> agreed_and_all{};
  for (const Scenario& scenario : scenarios_) {
    agreed_and_all[0] += static_cast<double>(scenario.present->num_agreed);
    agreed_and_all[1] += static_cast<double>(scenario.present->experience.steps.size());
  }
  sum_over_ranks_(agreed_and_all);
  return agreed_and_all[0] / agreed_and_all[1];
}

// The two threads share nothing that changes: the other has the pool, the rollouts and the twins.
// The update stays on the caller's, which alone may wait for other ranks and notice a signal.
void Trainer::update_while_collecting(const LossSpec& loss, IterationReport& report) {
  for (Scenario& scenario : scenarios_) {
    scenario.rollouts.save(scenario.rollouts_before_next = {});
  }
  share_weights(lagging_weights_, &Scenario::next);
  optimizer_pool_ = &caller_alone_;
  auto collected = std::async(std::launch::async, [&] { collect(&Scenario::next, nullptr); });
  try {
    update(loss, report);
    while (collected.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      pool_.poll();
    }
  } catch (...) {
    pool_.set_interrupted(true);
    collected.wait();
    pool_.set_interrupted(false);
    throw;
  }
  optimizer_pool_ = &pool_;
  collected.get();
  has_next_ = true;
}

void Trainer::estimate_advantages(Scenario& scenario) {
  Experience& experience = scenario.present->experience;
  ReturnRule rule{.beta = scenario.env.beta};
  if (config_.algorithm.reward_buff_cap) {
    scenario.job_counts.add(experience);
    rule = {.avg_num_jobs = scenario.job_counts.average(sum_over_ranks_)};
  }
  if (scenario.critic) rule = scenario.critic->reshape(experience, rule, pool_, sum_over_ranks_);
  scenario.present->learner.estimate_advantages(experience, rule);
}

void Trainer::update(const LossSpec& loss, IterationReport& report) {
  if (loss.algorithm == Algorithm::kVpg) return update_vpg(loss, report);
  const int64_t count = num_batches();
  std::vector<Epoch> epochs(scenarios_.size());
  LossTerms sum;
  int64_t done = 0;
  double kl_of_lag = 0;  // the last update's, which does not count against this one
  while (done < config_.algorithm.num_epochs * count) {
    for (size_t index = 0; index < scenarios_.size(); ++index) {
      if (done % count == 0) epochs[index] = plan_epoch(scenarios_[index], done / count, count);
      const Batch batch = epochs[index].steps.part(done % count, count);
      LossSpec own = loss;
      own.normaliser_given = true;
      own.normaliser = epochs[index].normalisers[done % count];
      add_gradient(scenarios_[index], batch, own, static_cast<double>(batch.size()));
    }
    const LossTerms terms = finish_gradient(/*mean=*/true);
    sum.add(terms);
    if (done++ == 0 && is_lagging_) kl_of_lag = terms.kl;
    // A batch over the limit is not applied.
    if (terms.kl - kl_of_lag > 1.5 * config_.algorithm.target_kl.value_or(INFINITY)) break;
    apply(report);
  }
  report.loss.add(sum, 1 / static_cast<double>(done));
}

void Trainer::update_vpg(const LossSpec& loss, IterationReport& report) {
  for (Scenario& scenario : scenarios_) {
    const std::vector<int64_t>& first_step = scenario.present->experience.first_step;
    for (int rollout = 0; rollout < scenario.present->experience.total_rollouts(); ++rollout) {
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
    steps_and_ranks[0] = std::max(steps_and_ranks[0],
                                  static_cast<double>(scenario.present->experience.steps.size()));
  }
  sum_over_ranks_(steps_and_ranks);
  return std::min<int64_t>(config_.algorithm.num_batches.value_or(1),
                           static_cast<int64_t>(steps_and_ranks[0] / steps_and_ranks[1]));
}

// One run of the pool, and one exchange between ranks, serves all of an epoch's batches. Advantages
// lie about 0, so their sums need no origin.
Trainer::Epoch Trainer::plan_epoch(Scenario& scenario, int64_t number, int64_t num_batches) {
  const uint64_t key = draw(draw(stream(scenario.plan.seed, Use::kShuffles), iteration_), number);
  const int64_t num_steps = std::ssize(scenario.present->experience.steps);
  const Batch steps{Shuffle(num_steps, key), 0, num_steps};
  const std::vector<Moments> moments = scenario.present->learner.moments(steps, num_batches);
  std::vector<double> sums;
  for (int64_t index = 0; index < num_batches; ++index) {
    const auto size = static_cast<double>(steps.part(index, num_batches).size());
    sums.insert(sums.end(), {moments[index].sum, moments[index].sum_of_squares, size});
  }
  sum_over_ranks_(sums);
  std::vector<Normaliser> normalisers;
  for (size_t at = 0; at < sums.size(); at += 3) {
    normalisers.push_back(
        Normaliser::from({sums[at], sums[at + 1]}, 0.0, static_cast<int64_t>(sums[at + 2])));
  }
  return {steps, normalisers};
}

void Trainer::add_gradient(Scenario& scenario, const Batch& batch, const LossSpec& loss,
                           double weight) {
  if (batch.size() == 0) return;
  const LossTerms terms = scenario.present->learner.gradient(scenario.rollouts.cluster(), batch,
                                                             loss, gradient_, nullptr);
  weight *= scenario.weight;
  auto sum = sums_.begin();
  for (const float value : gradient_) *sum++ += weight * value;
  for (const auto& [name, term] : kLossTerms) *sum++ += weight * terms.*term;
  *sum += weight;
}

LossTerms Trainer::finish_gradient(bool mean) {
  sum_over_ranks_(sums_);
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
  if (optimizer_pool_ != &pool_) pool_.poll();
  const double norm = optimizer_.step(gradient_, *optimizer_pool_);
  share_weights(weights());
  const auto count = static_cast<double>(++report.num_updates);
  report.gradient_norm = count == 1 ? norm : std::lerp(report.gradient_norm, norm, 1 / count);
}

void Trainer::share_weights(std::span<const float> weights, Which which) {
  const Network* previous = nullptr;  // siblings have the same
  for (Scenario& scenario : scenarios_) {
    Network& network = (scenario.*which)->learner.network();
    if (std::exchange(previous, &network) != &network) network.set_weights(weights);
  }
}

std::vector<int64_t> Trainer::save() {
  StateWriter out;
  out.section("trainer", [&] {
    const auto& first_workload = scenarios_.front().env.workload;
    out.write(first_workload->fingerprint(), iteration_);
    out.section("optimizer", [&] { optimizer_.save(out); });
    for (const Scenario& scenario : scenarios_) {
      if (const auto& own = scenario.env.workload; own != first_workload) {
        out.section("workload", [&] { out.write(own->fingerprint()); });
      }
      if (const auto& signal = scenario.env.signal)
        out.section("signal", [&] { out.write(signal->fingerprint()); });
      out.section("job counts", [&] { scenario.job_counts.save(out); });
      if (scenario.critic) scenario.critic->save(out);
      // What has been collected ahead is not saved: the lagging weights play it again.
      has_next_ ? out.append(scenario.rollouts_before_next) : scenario.rollouts.save(out);
    }
    if (lagging_weights_.empty()) return;
    out.section("lagging weights", [&] {
      for (const float weight : lagging_weights_) out.write(weight);
    });
  });
  return out.words();
}

void Trainer::load(std::span<const int64_t> words) {
  StateReader in(words);
  in.section("trainer", [&] {
    check_workload(in, *scenarios_.front().env.workload);
    in.read(iteration_);
    in.section("optimizer", [&] { optimizer_.load(in); });
    for (Scenario& scenario : scenarios_) {
      if (in.has("workload"))
        in.section("workload", [&] { check_workload(in, *scenario.env.workload); });
      if (scenario.env.signal)
        in.section("signal", [&] { check_same_signal(in, *scenario.env.signal); });
      in.section("job counts", [&] { scenario.job_counts.load(in); });
      if (scenario.critic) scenario.critic->load(in);
      scenario.rollouts.load(in);
    }
    if (!in.has("lagging weights")) return;
    lagging_weights_.resize(weights().size());
    in.section("lagging weights", [&] {
      for (float& weight : lagging_weights_) in.read(weight);
    });
  });
  share_weights(weights());
}

}  // namespace dagpool
