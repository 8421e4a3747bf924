#include "host/heuristics/wrappers.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/heuristics/stages.hpp"

namespace dagpool {
namespace {

// The ratio of k-search, which solves  (1 + 1 / (alpha k))^k (1 - 1 / alpha) = 1 - low / high.
// It is found as its reciprocal x, in which the left side falls from 1 to 0 and is concave.
double search_ratio(double k, double low_over_high) {
  double x = 1;
  for (double step = 1; step > 1e-12;) {  // Newton's method, which comes from above
    const double power = std::pow(1 + x / k, k - 1);
    step = (1 - low_over_high - power * (1 + x / k) * (1 - x)) / (power * x * (1 + 1 / k));
    x -= step;
  }
  return 1 / x;
}

// CAP's quota: `fewest` of the executors at the highest value, and all of them at the lowest.
int32_t cap_quota(const SignalFacts& signal, int32_t fewest, int32_t num_executors) {
  const auto [low, high] = signal.range();
  const int32_t k = num_executors - fewest;
  if (k <= 0 || signal.value <= low) return num_executors;
  // The thresholds need positive values, so others are shifted until they are.
  const double shift = std::max(0.01 * (high - low) - low, 0.0);
  const double alpha = search_ratio(k, (low + shift) / (high + shift));
  // Threshold i is at least the value while (1 + 1 / (alpha k))^(i - 1) is at most this.
  const double bound = (high - signal.value) / (high + shift) / (1 - 1 / alpha);
  if (bound < 1) return fewest;
  const double reached = 1 + std::log(bound) / std::log1p(1 / (alpha * k));
  return fewest + static_cast<int32_t>(std::min<double>(reached, k));
}

int32_t share_of_cluster(double share, const Observation& seen) {
  return static_cast<int32_t>(std::lround(share * seen.num_executors));
}

// Waits if the quota is used up. Otherwise those beyond it wait first, if the round could end with
// no further decision. Spark's rules would then give them work, and Decima's would not offer them
// again when the quota rises.
std::optional<Decision> wait_beyond(int32_t quota, const Observation& seen) {
  const int32_t room = std::max(quota - static_cast<int32_t>(seen.signal().engaged), 0);
  const bool may_end = seen.signal().waits_in_part != 0 || seen.num_schedulable == 1;
  if (room == 0 || (may_end && room < seen.committable)) {
    return Decision::wait(seen.committable - room);
  }
  return std::nullopt;
}

void scale_count(Observation& seen, double factor, int32_t quota = INT32_MAX) {
  if (seen.decision.kind != Decision::kAssign) return;
  const int32_t room = quota - static_cast<int32_t>(seen.signal().engaged);
  const int32_t scaled = whole_executors(seen.decision.count * factor - 1e-9);
  seen.decision.count = static_cast<uint16_t>(std::clamp(scaled, 1, room));
}

// A rule may decide in the inner scheduler's place, and else may revise that one's decision.
struct Rule {
  static std::optional<Decision> decide(Observation& /*seen*/, const Context& /*at*/) {
    return std::nullopt;
  }
  static void revise(Observation& /*seen*/, const Context& /*at*/) {}
};

struct Cap : Rule {
  static int32_t quota(const Observation& seen, const Context& at) {
    const int32_t fewest = std::max(share_of_cluster(at.parameters[0], seen), 1);
    if (seen.signal().wait_left == 0) return seen.num_executors;
    return cap_quota(seen.signal(), fewest, seen.num_executors);
  }
  static std::optional<Decision> decide(Observation& seen, const Context& at) {
    return wait_beyond(quota(seen, at), seen);
  }
  static void revise(Observation& seen, const Context& at) {
    const int32_t own = quota(seen, at);
    scale_count(seen, static_cast<double>(own) / seen.num_executors, own);
  }
};

struct Pcaps : Rule {
  static void revise(Observation& seen, const Context& at) {
    const SignalFacts& signal = seen.signal();
    const double gamma = at.parameters[0];
    if (gamma == 0 || signal.wait_left == 0 || seen.decision.kind != Decision::kAssign) return;
    const auto [low, high] = signal.range();
    // How far the threshold lies under the highest value, so that it is just that at the top.
    const double rise = std::expm1(gamma * signal.preference) / std::expm1(gamma);
    const double threshold = high - gamma * (high - low) * (1 - rise);
    if (threshold < signal.value && signal.engaged > 0) {
      seen.decision = Decision::wait(seen.committable);
    }
    scale_count(seen, std::min(std::exp(gamma * (low - signal.value)), 1 - gamma));
  }
};

struct Threshold : Rule {
  static int32_t quota(const Observation& seen, const Context& at) {
    const SignalFacts& signal = seen.signal();
    const double window = std::min<double>(at.parameters[2] * signal.hour, signal.wait_left);
    const double hours = std::ceil((window - signal.hour_left) / signal.hour);
    const auto [low, high] =
        signal.range(static_cast<int>(std::clamp<double>(hours, 0, kForecastHours)));
    const bool is_dear = signal.value - low > at.parameters[0] * (high - low);
    return is_dear ? share_of_cluster(at.parameters[1], seen) : seen.num_executors;
  }
  static std::optional<Decision> decide(Observation& seen, const Context& at) {
    return wait_beyond(quota(seen, at), seen);
  }
  static void revise(Observation& seen, const Context& at) {
    scale_count(seen, 1, quota(seen, at));
  }
};

// Shows a network that waits another weight than the episode's own.
struct Weight : Rule {
  static std::optional<Decision> decide(Observation& seen, const Context& at) {
    seen.signal().weight = static_cast<float>(at.parameters[0]);
    return std::nullopt;
  }
};

template <class Own>
class Wrapper final : public Scheduler {
 public:
  Wrapper(std::string name, std::vector<double> parameters, Scheduler& inner)
      : name_(std::move(name)), parameters_(std::move(parameters)), inner_(inner) {}

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int worker) override {
    cluster.require_signal(name_);
    const Context at{cluster, 0, parameters_.data()};
    std::vector<Observation*> open;
    std::vector<uint64_t> open_draws;
    std::vector<float> weights;
    for (size_t index = 0; index < observations.size(); ++index) {
      Observation& seen = *observations[index];
      const float weight = seen.signal().weight;
      seen.signal().preference = 1;
      if (const std::optional<Decision> own = Own::decide(seen, at)) {
        seen.decision = *own;
        seen.log_prob = 0;
        continue;
      }
      open.push_back(&seen);
      open_draws.push_back(draws[index]);
      weights.push_back(weight);
    }
    if (!open.empty()) inner_.decide(cluster, open, open_draws, worker);
    for (size_t index = 0; index < open.size(); ++index) {
      Own::revise(*open[index], at);
      open[index]->signal().weight = weights[index];  // a pupil or another scheduler may read it
    }
  }

  [[nodiscard]] bool may_decline() const override { return inner_.may_decline(); }
  [[nodiscard]] bool needs_facts() const override { return inner_.needs_facts(); }
  [[nodiscard]] bool may_wait() const override { return true; }
  [[nodiscard]] bool decides_in_lockstep() const override { return inner_.decides_in_lockstep(); }
  [[nodiscard]] int preferred_batch() const override { return inner_.preferred_batch(); }

 private:
  std::string name_;
  std::vector<double> parameters_;
  Scheduler& inner_;
};

std::vector<Parameters> each_of(const char* name, std::initializer_list<double> values,
                                const std::vector<Parameters>& others = {{}}) {
  std::vector<Parameters> grid;
  for (Parameters each : others) {
    for (const double value : values) {
      each[name] = value;
      grid.push_back(each);
    }
  }
  return grid;
}

}  // namespace

const std::vector<HeuristicKind>& wrapper_kinds() {
  static const std::vector<HeuristicKind> kinds{
      {"cap",
       {},
       {{"share", 0.2, 0, 1}},
       [](const EnvConfig& /*config*/) {
         return each_of("share", {0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 1});
       }},
      {"pcaps",
       {},
       {{"gamma", 0.5, 0, 1}},
       [](const EnvConfig& /*config*/) {
         return each_of("gamma", {0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9});
       }},
      {"threshold",
       {},
       {{"level", 0.5, 0, 1}, {"share", 0, 0, 1}, {"hours", 24, 0, kForecastHours}},
       [](const EnvConfig& /*config*/) {
         return each_of("level", {0.1, 0.3, 0.5, 0.7},
                        each_of("share", {0, 0.15, 0.3}, each_of("hours", {3, 6, 12, 24})));
       }},
      {"weight",
       {},
       {{"weight", 0, 0, limits::kSignalWeight}},
       [](const EnvConfig& /*config*/) {
         return each_of("weight", {0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2});
       }},
  };
  return kinds;
}

std::unique_ptr<Scheduler> make_wrapper(const std::string& name, Parameters given,
                                        Scheduler& inner) {
  std::vector<double> values = find_kind(wrapper_kinds(), name).values_of(std::move(given));
  if (name == "cap") return std::make_unique<Wrapper<Cap>>(name, values, inner);
  if (name == "pcaps") return std::make_unique<Wrapper<Pcaps>>(name, values, inner);
  if (name == "threshold") return std::make_unique<Wrapper<Threshold>>(name, values, inner);
  return std::make_unique<Wrapper<Weight>>("a model's weight", values, inner);
}

}  // namespace dagpool
