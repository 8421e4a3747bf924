// dagpool for C++ programs. This header and the two that it includes are the whole public
// interface, and docs/cpp.md shows how to use it. Bad input throws std::invalid_argument.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dagpool/settings.hpp"
#include "dagpool/types.hpp"

namespace dagpool {

// Returns settings that hold the workload in a JSON file, with the defaults that go with it. Those
// depend on the arrivals: recorded ones have no cap.
EnvConfig load_env(const std::filesystem::path& workload_file,
                   ArrivalMode arrivals = ArrivalMode::kPoisson);
// Returns the standard settings, with the built-in workload.
EnvConfig synthetic_env();

// An unfinished stage.
struct StageState {
  int32_t index;      // in its job's template
  int32_t remaining;  // tasks that have not been launched
  double estimate;    // ms for a task, as the workload expects it
  double latest;      // ms that the task launched last will take, or at first the estimate
  bool runnable;      // whether all of its parents have finished
  int32_t stage_idx;  // what an Action calls it, or kNone if it is not schedulable
  std::vector<int32_t> children;  // positions in its job's `stages`
  // With classes: the factor on its durations in each, or 0 where it does not fit, and those that
  // an Action can name for it now.
  std::vector<double> factors = {};
  std::vector<int32_t> classes_on_offer = {};
};

// A job that has arrived and not yet finished.
struct JobState {
  TemplateId dag;
  int32_t supply;  // executors that are with it or bound for it
  std::vector<StageState> stages;
  Time arrival = 0;
  double importance = 1;
  Time deadline = kNever;
};

// What a scheduler sees when it is asked for a decision.
struct ClusterState {
  int32_t num_executors;
  int32_t committable;         // the free executors, which an Action can give to a stage
  int32_t source_job;          // the position of the job that they are with, or kNone
  std::vector<JobState> jobs;  // in order of arrival
  Time now = 0;
  std::vector<int32_t> committable_by_class = {};  // empty without classes
};

// A way to choose actions. It is cheap to copy.
class Policy {
 public:
  // A built-in rule such as "fair" or "sjf-capped".
  static Policy heuristic(const std::string& name,
                          const std::map<std::string, double>& parameters = {});
  // A trained network that `dagpool export` has written. It samples, unless it is `greedy`.
  static Policy model(const std::filesystem::path& safetensors_file, bool greedy = false);
  // A rule of your own. With more than one thread, several may call it at once.
  static Policy rule(std::function<Action(const ClusterState&)> decide);

  // These three are the engine's own.
  struct Factory;
  explicit Policy(std::shared_ptr<const Factory> factory) : factory_(std::move(factory)) {}
  [[nodiscard]] const std::shared_ptr<const Factory>& factory() const { return factory_; }

 private:
  std::shared_ptr<const Factory> factory_;
};

struct StepResult {
  double reward;
  Time now;
  bool terminated;  // every job has finished
  bool truncated;   // the time limit has passed, or the policy has stalled
};

// Many environments that step together. One whose episode has ended begins its next in the
// following step, which ignores its action. One thread at a time may use it.
class VectorEnv {
 public:
  VectorEnv(const EnvConfig& config, int32_t num_envs, int32_t threads = 1);
  VectorEnv(VectorEnv&&) noexcept;
  VectorEnv& operator=(VectorEnv&&) noexcept;
  ~VectorEnv();

  [[nodiscard]] int32_t size() const;
  // Begins an episode in each environment. Environment i gets the seed `seed + i`.
  void reset(uint64_t seed);
  [[nodiscard]] ClusterState observe(int32_t env) const;
  // Returns what the policy would do now in each environment.
  std::vector<Action> act(const Policy& policy);
  // Takes an action in each environment. If one is illegal, none of them changes.
  std::vector<StepResult> step(std::span<const Action> actions);
  // Returns the totals of the environment's last episode that has ended.
  [[nodiscard]] Totals last_episode(int32_t env) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Plays the episodes that `dagpool eval` plays with this seed, and returns each one's totals.
std::vector<Totals> evaluate(const EnvConfig& config, const Policy& policy, int32_t episodes,
                             uint64_t seed = 0, int32_t threads = 1);

}  // namespace dagpool
