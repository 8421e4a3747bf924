// The public ways to make and play environments.
#include <algorithm>
#include <map>
#include <valarray>

#include "host/api/files.hpp"
#include "host/api/policy.hpp"
#include "host/batch/env_batch.hpp"
#include "host/batch/rollouts.hpp"
#include "host/support/settings.hpp"
#include "host/workload/synthetic.hpp"
#include "host/workload/workload_file.hpp"

namespace dagpool {

EnvConfig load_env(const std::filesystem::path& workload_file, ArrivalMode arrivals) {
  WorkloadFile file =
      read_workload(read_file(workload_file, limits::kWorkloadBytes), workload_file.string());
  EnvConfig config{.workload = std::make_shared<Workload>(std::move(file.workload)),
                   .arrivals = arrivals};
  if (config.workload->level_rule() == LevelRule::kDecima) return config;
  config.moving_delay = config.warmup_delay = 0;
  config.classes = file.env.classes;
  const bool is_recorded =
      std::ranges::count(file.env.values, std::pair<std::string, int64_t>("arrivals", 1)) > 0;
  if (is_recorded || arrivals == ArrivalMode::kRecorded) config.job_arrival_cap = std::nullopt;
  for_each_setting(config, [&]<class Value>(Value& value, const Setting& setting) {
    if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value> ||
                  std::is_same_v<Value, std::optional<int32_t>>) {
      for (const auto& [key, given] : file.env.values) {
        if (key == setting.name) value = static_cast<Value>(given);
      }
    }
  });
  // As a rate, it stays when the caller changes the number of executors.
  EnvConfig loaded = config;
  loaded.load = kLoadOfFiles;
  config.job_arrival_rate = arrival_rate(loaded);
  return config;
}

EnvConfig synthetic_env() {
  static const auto workload = std::make_shared<const Workload>(synthetic_workload());
  return {.workload = workload};
}

struct VectorEnv::State {
  State(const EnvConfig& config, int32_t num_envs, int32_t threads)
      : pool(threads),
        batch(config,
              {.part_sizes = {num_envs}, .autoreset = Autoreset::kNextStep, .job_info = true}, pool,
              0),
        all{0, num_envs} {}

  ThreadPool pool;
  EnvBatch batch;
  EnvBatch::Range all;
  // The policies that have acted here and still exist.
  std::map<std::weak_ptr<const Policy::Factory>, std::unique_ptr<Scheduler>, std::owner_less<>>
      schedulers;
};

VectorEnv::VectorEnv(const EnvConfig& config, int32_t num_envs, int32_t threads)
    : state_(std::make_unique<State>(config, num_envs, threads)) {}
VectorEnv::VectorEnv(VectorEnv&&) noexcept = default;
VectorEnv& VectorEnv::operator=(VectorEnv&&) noexcept = default;
VectorEnv::~VectorEnv() = default;

int32_t VectorEnv::size() const {
  return state_->all.size();
}

void VectorEnv::reset(uint64_t seed) {
  std::vector<std::optional<uint64_t>> seeds(size());
  for (auto& own : seeds) own = seed++;
  const std::valarray mask(true, seeds.size());
  state_->batch.reset({&mask[0], mask.size()}, seeds, {});
}

ClusterState VectorEnv::observe(int32_t env) const {
  require_range(env, 0, size() - 1, "the environment");
  state_->batch.require_started();
  return state_of(*state_->batch.frame(env).observation, state_->batch.cluster());
}

std::vector<Action> VectorEnv::act(const Policy& policy) {
  std::erase_if(state_->schedulers, [](const auto& entry) { return entry.first.expired(); });
  std::unique_ptr<Scheduler>& scheduler = state_->schedulers[policy.factory()];
  if (!scheduler) scheduler = policy.factory()->make(state_->pool);
  std::vector<Action> actions;
  for (const Decision decision : state_->batch.act(state_->all, *scheduler, 0)) {
    actions.push_back(state_->batch.action(static_cast<int32_t>(actions.size()), decision));
  }
  return actions;
}

std::vector<StepResult> VectorEnv::step(std::span<const Action> actions) {
  if (std::ssize(actions) != size())
    reject("a step needs ", size(), " actions, not ", actions.size());
  for (int32_t env = 0; env < size(); ++env) {
    within(
        [&] {
          state_->batch.accept(env, actions[env].stage_idx, actions[env].num_exec,
                               actions[env].class_idx);
        },
        "environment ", env, ": ");
  }
  state_->batch.step(state_->all);
  std::vector<StepResult> results;
  results.reserve(actions.size());
  for (const Report& report : state_->batch.reports(state_->all)) {
    results.push_back({report.reward, report.wall_time, report.terminated, report.truncated});
  }
  return results;
}

Totals VectorEnv::last_episode(int32_t env) const {
  require_range(env, 0, size() - 1, "the environment");
  return state_->batch.totals(env);
}

std::vector<Totals> evaluate(const EnvConfig& config, const Policy& policy, int32_t episodes,
                             uint64_t seed, int32_t threads) {
  constexpr int32_t kEpisodesAtOnce = 1024;
  require_range(episodes, 1, 10'000'000, "episodes");
  ThreadPool pool(threads);
  const std::unique_ptr<Scheduler> scheduler = policy.factory()->make(pool);
  std::vector<Totals> all;
  for (int32_t first = 0; first < episodes; first += kEpisodesAtOnce) {
    const RolloutPlan plan{.num_sequences = std::min(kEpisodesAtOnce, episodes - first),
                           .seed = seed,
                           .first_sequence = first};
    const std::vector<Totals> part = play_once(config, plan, *scheduler, pool);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace dagpool
