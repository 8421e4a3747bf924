#include "trainers/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/batch/stopwatch.hpp"
#include "host/errors.hpp"

namespace dagpool {
namespace {

LossTerms mean_of(const LossTerms& sum, int64_t count) {
  LossTerms mean;
  mean.add(sum, 1 / static_cast<double>(count));
  return mean;
}

}  // namespace

Trainer::Trainer(TrainerConfig config, const std::vector<float>& weights, Learner& learner,
                 ThreadPool& pool)
    : config_(std::move(config)),
      pool_(pool),
      optimizer_(config_.optimizer, weights),
      gradient_(weights.size()),
      sums_(weights.size() + 4) {
  require_range(config_.num_epochs, 1, INT32_MAX, "num_epochs");
  require_range(config_.num_batches, 1, INT32_MAX, "num_batches");
  add_setting(config_.env, config_.plan, learner);
}

void Trainer::add_setting(const EnvConfig& env, const RolloutPlan& plan, Learner& learner,
                          double weight) {
  if (config_.reward_buff_cap && env.beta != 0) {
    reject("differential returns (reward_buff_cap) need beta = 0");
  }
  settings_.emplace_back(env, plan, learner, pool_, config_.reward_buff_cap.value_or(0)).weight =
      weight;
  learner.network().set_weights(weights());
}

IterationReport Trainer::iterate(double lr_share, double entropy_share) {
  IterationReport report;
  const auto start = Clock::now();
  for (Setting& setting : settings_) {
    setting.rollouts.begin();
    setting.learner.collect(setting.rollouts, Rollouts::kToTheEnd);
    setting.rollouts.gather(setting.experience);
    report.outcomes.push_back(setting.rollouts.outcomes());
  }
  report.collect_seconds = seconds_since(start);

  for (Setting& setting : settings_) {
    setting.learner.estimate_advantages(setting.experience, return_rule(setting));
  }
  optimizer_.set_lr_share(lr_share);
  LossSpec loss = config_.loss;
  loss.entropy_coeff *= static_cast<float>(entropy_share);
  if (loss.algorithm == Algorithm::kPpo) {
    update_ppo(loss, report);
  } else {
    update_vpg(loss, report);
  }
  report.update_seconds = seconds_since(start) - report.collect_seconds;
  ++iteration_;
  return report;
}

ReturnRule Trainer::return_rule(Setting& setting) {
  if (!config_.reward_buff_cap) return {.beta = setting.beta};
  setting.job_counts.add(setting.experience);
  return {.avg_num_jobs = setting.job_counts.average(sum_over_ranks_)};
}

void Trainer::update_ppo(const LossSpec& loss, IterationReport& report) {
  const int64_t count = num_batches();
  std::vector<Epoch> epochs;  // [setting]
  LossTerms sum;
  int64_t done = 0;
  while (done < config_.num_epochs * count) {
    if (done % count == 0) epochs = shuffle(done / count, count);
    for (size_t index = 0; index < settings_.size(); ++index) {
      const Batch batch = epochs[index].steps.part(done % count, count);
      LossSpec own = loss;
      own.normaliser_given = !epochs[index].normalisers.empty();
      if (own.normaliser_given) own.normaliser = epochs[index].normalisers[done % count];
      add_gradient(settings_[index], batch, own, static_cast<double>(batch.size()));
    }
    const LossTerms terms = finish_gradient(/*mean=*/true);
    sum.add(terms);
    ++done;
    if (config_.target_kl && terms.kl > 1.5 * *config_.target_kl) break;
    apply(report);
  }
  report.loss = mean_of(sum, done);
}

void Trainer::update_vpg(const LossSpec& loss, IterationReport& report) {
  for (Setting& setting : settings_) {
    const std::vector<int64_t>& first_step = setting.experience.first_step;
    for (int rollout = 0; rollout < setting.experience.total_rollouts(); ++rollout) {
      add_gradient(setting, {Shuffle(), first_step[rollout], first_step[rollout + 1]}, loss, 1);
    }
  }
  report.loss = finish_gradient(/*mean=*/false);
  apply(report);
}

// As configured, unless that would leave a batch empty. The ranks' mean number of steps stands in
// for their largest, which a sum cannot give.
int64_t Trainer::num_batches() {
  std::array<double, 2> steps_and_ranks{0, 1};
  for (const Setting& setting : settings_) {
    steps_and_ranks[0] =
        std::max(steps_and_ranks[0], static_cast<double>(setting.experience.steps.size()));
  }
  sum_over_ranks(steps_and_ranks);
  return std::min<int64_t>(config_.num_batches,
                           static_cast<int64_t>(steps_and_ranks[0] / steps_and_ranks[1]));
}

std::vector<Trainer::Epoch> Trainer::shuffle(int64_t epoch, int64_t num_batches) {
  const uint64_t key = draw(draw(stream(config_.plan.seed, Use::kShuffles), iteration_), epoch);
  std::vector<Epoch> epochs;
  for (Setting& setting : settings_) {
    const int64_t num_steps = std::ssize(setting.experience.steps);
    Epoch& own = epochs.emplace_back(Epoch{{Shuffle(num_steps, key), 0, num_steps}, {}});
    if (sum_over_ranks_) own.normalisers = agree_on_normalisers(setting, own.steps, num_batches);
  }
  return epochs;
}

// For all of an epoch's batches in one exchange. Advantages lie about 0, so their sums need no
// origin.
std::vector<Normaliser> Trainer::agree_on_normalisers(Setting& setting, const Batch& steps,
                                                      int64_t num_batches) {
  const std::vector<Moments> moments = setting.learner.moments(steps, num_batches);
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

void Trainer::add_gradient(Setting& setting, const Batch& batch, const LossSpec& loss,
                           double weight) {
  if (batch.size() == 0) return;
  const LossTerms terms =
      setting.learner.gradient(setting.rollouts.cluster(), batch, loss, gradient_, nullptr);
  weight *= setting.weight;
  auto sum = sums_.begin();
  for (const float value : gradient_) *sum++ += weight * value;
  for (const double value : {terms.policy, terms.entropy, terms.kl, 1.0}) *sum++ += weight * value;
}

LossTerms Trainer::finish_gradient(bool mean) {
  sum_over_ranks(sums_);
  const double weight = sums_.back();
  auto sum = sums_.begin();
  for (float& value : gradient_) value = static_cast<float>(*sum++ / (mean ? weight : 1));
  const LossTerms terms{sum[0] / weight, sum[1] / weight, sum[2] / weight};
  std::fill(sums_.begin(), sums_.end(), 0);
  if (!std::isfinite(terms.policy + terms.entropy)) {
    throw std::runtime_error("the loss is not finite: try a lower trainer.opt_kwargs.lr");
  }
  return terms;
}

void Trainer::apply(IterationReport& report) {
  optimizer_.step(gradient_);
  for (Setting& setting : settings_) setting.learner.network().set_weights(weights());
  ++report.num_updates;
}

std::vector<int64_t> Trainer::save() const {
  WordWriter out;
  out.write(config_.env.workload->fingerprint(), iteration_);
  optimizer_.save(out);
  for (const Setting& setting : settings_) {
    setting.job_counts.save(out);
    setting.rollouts.save(out);
  }
  return out.words();
}

void Trainer::load(std::span<const int64_t> words) {
  WordReader in(words);
  if (in.next<uint64_t>() != config_.env.workload->fingerprint()) {
    reject("the run was on another workload than ", config_.env.workload->name(), " is now");
  }
  in.read(iteration_);
  optimizer_.load(in);
  for (Setting& setting : settings_) {
    setting.job_counts.load(in);
    setting.rollouts.load(in);
    setting.learner.network().set_weights(weights());
  }
}

}  // namespace dagpool
