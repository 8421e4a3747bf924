#include "host/batch/search.hpp"

#include <cmath>
#include <map>
#include <mutex>
#include <numeric>

#include "host/batch/alternatives.hpp"
#include "host/batch/playout.hpp"
#include "host/batch/search_critic.hpp"
#include "host/support/settings.hpp"

namespace dagpool {
namespace {

constexpr int kForksAtOnce = 64;
constexpr int kFirstFutures = 4;
constexpr size_t kMostAlternatives = kForksAtOnce / kFirstFutures - 1;
// These bound the sum of an alternative's excess costs, in standard deviations of one of them, as a
// sequential test does. It is given up above the first, may be taken below the second, and is taken
// at once below the third. Most alternatives to a good scheduler's decision are a little worse, so
// the proof has to be strong.
constexpr double kToDrop = 1;
constexpr double kToTake = -5;
constexpr double kToStop = -10;
// With much less, the critic's errors outweigh the gains where queues are long.
constexpr double kDurationsInHorizon = 0.5;

// A decision, and what it has cost more than the scheduler's own in each future so far.
struct Trial {
  Decision decision;
  Moments excess = {};

  // How far the sum lies above that bound. A deviation from few futures is taken on the high side.
  [[nodiscard]] double over(double bound, int num_futures) const {
    const double squares = excess.sum_of_squares - excess.sum * excess.sum / num_futures;
    return excess.sum - bound * std::sqrt(std::max(squares, 0.0) / (num_futures - 3));
  }
};

// One worker's forks, in one scenario.
class Lookahead {
 public:
  Lookahead(const EnvConfig& config, const SearchCritic& critic)
      : shard_(config, kForksAtOnce, Recording::kNothing), envs_(kForksAtOnce) {
    std::iota(envs_.begin(), envs_.end(), 0);
    Cluster& cluster = shard_.simulator().cluster();
    cluster.at_limit = [this, &cluster, &critic](const Env& env, Time limit) {
      if (limit == horizon_)
        left_[env.index] = critic.cost_to_go(cluster, env.index, limit, loads_);
    };
  }
  Lookahead(const Lookahead&) = delete;

  // Plays every trial in each of the futures, and returns how many decisions that took. The first
  // trial is the scheduler's own decision.
  int64_t play(const ForkPoint& point, Time horizon, std::span<Trial> trials,
               std::span<const uint64_t> futures, Scheduler& scheduler, int worker) {
    horizon_ = horizon;
    const auto envs = std::span(envs_).first(trials.size() * futures.size());
    for (const int env : envs) {
      left_[env] = 0;
      shard_.fork(env, point, futures[env / trials.size()], {});
      shard_.simulator().end_by(env, horizon);
      shard_.step(env, trials[env % trials.size()].decision);
    }
    playout_.run(shard_, envs, scheduler, 0, worker);
    int64_t num_decisions = 0;
    for (const int env : envs) {
      const auto place = static_cast<int>(env % trials.size());
      trials[place].excess.add(cost(env) - cost(env - place));
      num_decisions += shard_.num_decisions(env);
    }
    return num_decisions;
  }

 private:
  [[nodiscard]] double cost(int env) const {
    return shard_.simulator().counted_times(env).cost + left_[env];
  }

  Shard shard_;
  std::vector<int> envs_;
  Playout playout_;
  JobLoads loads_;
  Time horizon_ = kNever;
  std::array<double, kForksAtOnce> left_{};  // the critic's cost to go from the horizon
};

// Equal for the same settings.
std::vector<int64_t> key_of(EnvConfig config) {
  StateWriter out;
  out.write(std::bit_cast<int64_t>(config.workload.get()),
            std::bit_cast<int64_t>(config.signal.get()), config.signal_start.value_or(kNone));
  for_each_setting(config, [&](const auto& value, const Setting& /*row*/) {
    if constexpr (requires { value.value_or(0); }) {
      out.write(value.has_value(), value.value_or(0));
    } else if constexpr (requires { value.size(); }) {
      for (const ExecutorClass& own : value) {
        out.write(section_tag(own.name), own.count, own.speed, own.memory.value_or(0),
                  own.watts.value_or(0), own.price.value_or(0));
      }
    } else {
      out.write(value);
    }
  });
  return out.words();
}

class Search final : public Scheduler {
 public:
  Search(const std::vector<double>& parameters, Scheduler& inner)
      : budget_(parameters[0]), horizon_seconds_(parameters[1]), inner_(inner) {}

  void decide(const ClusterView& /*cluster*/, std::span<Observation* const> /*observations*/,
              std::span<const uint64_t> /*draws*/, int /*worker*/) override {
    reject("search needs the simulator, not an observation: give it to evaluate or VectorEnv.act");
  }

  void plan(const Simulator& simulator, int env, Observation& seen, uint64_t draw,
            int worker) override {
    require_forkable(simulator.config());
    const ClusterView cluster = cluster_of(simulator.config());
    inner_.decide(cluster, std::array{&seen}, std::array{draw}, worker);
    seen.log_prob = 0;
    std::vector<Trial> trials{{seen.decision}};
    for (const Decision other :
         alternatives_to(seen, cluster, inner_, kMostAlternatives, draw, worker)) {
      trials.push_back({other});
    }
    if (trials.size() > 1) seen.decision = best_of(trials, simulator, env, draw, worker);
  }

  [[nodiscard]] bool plans() const override { return true; }
  [[nodiscard]] bool may_decline() const override { return inner_.may_decline(); }
  [[nodiscard]] bool may_wait() const override { return inner_.may_wait(); }
  [[nodiscard]] bool needs_facts() const override { return inner_.needs_facts(); }
  [[nodiscard]] bool decides_in_lockstep() const override { return inner_.decides_in_lockstep(); }
  [[nodiscard]] int preferred_batch() const override { return 1; }

 private:
  struct Scenario {
    Scenario(EnvConfig settings, Scheduler& inner, int worker)
        : config(std::move(settings)), critic(config, inner, worker) {}

    EnvConfig config;  // it keeps alive what the key points to
    SearchCritic critic;
    std::map<int, Lookahead> lookaheads;  // by worker
  };

  // A teacher meets all the scenarios of a mix.
  std::pair<Lookahead&, Time> prepare(const EnvConfig& config, int worker) {
    const std::vector<int64_t> key = key_of(config);
    const std::scoped_lock lock(mutex_);
    Scenario& own = scenarios_.try_emplace(key, config, inner_, worker).first->second;
    double horizon = 1000 * horizon_seconds_;
    if (horizon == 0) horizon = kDurationsInHorizon * own.critic.job_duration();
    const bool plays_to_end = horizon_seconds_ == 0 && config.objective == Objective::kMakespan;
    return {own.lookaheads.try_emplace(worker, config, own.critic).first->second,
            plays_to_end ? kNever : std::max<Time>(std::llround(horizon), 1)};
  }

  // A race: all that are left play the same futures, in rounds that grow while they fit.
  Decision best_of(std::vector<Trial>& trials, const Simulator& simulator, int env, uint64_t draw,
                   int worker) {
    const auto [lookahead, span] = prepare(simulator.config(), worker);
    const ForkPoint point = simulator.fork_point(env);
    const Time horizon = span == kNever ? kNever : point.now + span;
    RandomStream random(stream(draw, Use::kForks));
    int num_futures = 0;
    const auto best = [&](double bound) {
      return std::ranges::min_element(
          trials, {}, [&](const Trial& own) { return own.over(bound, num_futures); });
    };
    for (double spent = 0; spent < budget_ && trials.size() > 1;) {
      std::vector<uint64_t> futures(
          std::min<size_t>(std::max(num_futures / 2, kFirstFutures), kForksAtOnce / trials.size()));
      std::ranges::generate(futures, [&] { return random.bits(); });
      spent += static_cast<double>(lookahead.play(point, horizon, trials, futures, inner_, worker));
      num_futures += static_cast<int>(futures.size());
      if (num_futures > kFirstFutures && best(kToStop) != trials.begin()) break;
      const auto is_out = [&](const Trial& own) { return own.over(kToDrop, num_futures) >= 0; };
      trials.erase(std::remove_if(trials.begin() + 1, trials.end(), is_out), trials.end());
    }
    return best(kToTake)->decision;
  }

  double budget_;
  double horizon_seconds_;
  Scheduler& inner_;
  std::mutex mutex_;
  std::map<std::vector<int64_t>, Scenario> scenarios_;
};

}  // namespace

const HeuristicKind& search_kind() {
  static const HeuristicKind kind{"search", {}, {{"budget", 3000, 1, 1e9}, {"horizon", 0, 0, 1e9}}};
  return kind;
}

std::unique_ptr<Scheduler> make_search(Parameters given, Scheduler& inner) {
  return std::make_unique<Search>(search_kind().values_of(std::move(given)), inner);
}

}  // namespace dagpool
