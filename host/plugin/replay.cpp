#include "host/plugin/replay.hpp"

#include <utility>

#include "host/rules/spark.hpp"
#include "host/simulator/simulator.hpp"

namespace dagpool {
namespace {

// It does for a simulated driver what the Java classes do for a real one.
class SimulatedPlugin final : public Plugin {
 public:
  SimulatedPlugin(const Deployment& deployment, std::optional<Time> max_wait, Time share_window,
                  std::span<const Fingerprints> fingerprints)
      : engine_(deployment, max_wait, share_window), fingerprints_(fingerprints) {}

  void on_arrival(int64_t query, TemplateId dag, Time now) override {
    engine_.begin_query(query, fingerprints_[dag], now);
  }
  void on_completion(int64_t query, Time now) override { engine_.end_query(query, true, now); }
  std::span<const int32_t> offer(std::span<const TaskSet> task_sets, int32_t slots,
                                 Time now) override {
    return engine_.offer(task_sets, slots, now);
  }

 private:
  LiveScheduler engine_;
  std::span<const Fingerprints> fingerprints_;
};

}  // namespace

History replay_with_plugin(EnvConfig config, uint64_t seed, Order sparks_order,
                           const Deployment& deployment, Time share_window,
                           std::span<const Fingerprints> fingerprints, Recording recording) {
  if (!replays(config) || std::ssize(fingerprints) != config.workload->num_templates()) {
    reject("the plug-in needs a replay under Spark's rules, and each template's fingerprints");
  }
  SimulatedPlugin plugin(deployment, std::exchange(config.max_wait, std::nullopt), share_window,
                         fingerprints);
  Simulator simulator(std::move(config), 1, recording);
  dynamic_cast<SparkRules&>(simulator.rules()).install(plugin);
  simulator.reset(0, {.seed = seed});
  while (simulator.status(0) == Status::kRunning) {
    simulator.step(0, Decision::follow(sparks_order));
  }
  return simulator.history(0);
}

}  // namespace dagpool
