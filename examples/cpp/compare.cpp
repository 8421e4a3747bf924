// Compares a rule of its own with fair sharing and with a trained model, and then steps a batch.
//
//   dagpool export pretrained -o pretrained.safetensors
//   compare workload.json pretrained.safetensors
#include <dagpool/dagpool.hpp>
#include <iomanip>
#include <iostream>

namespace {

// Gives the free executors to the schedulable stage with the least work left.
dagpool::Action smallest_stage(const dagpool::ClusterState& cluster) {
  dagpool::Action action{dagpool::kDecline, cluster.committable};
  double least = 0;
  for (const dagpool::JobState& job : cluster.jobs) {
    for (const dagpool::StageState& stage : job.stages) {
      const double work = stage.remaining * stage.estimate;
      if (stage.stage_idx == dagpool::kNone) continue;
      if (action.stage_idx != dagpool::kDecline && work >= least) continue;
      action.stage_idx = stage.stage_idx;
      least = work;
    }
  }
  return action;
}

void report(const char* name, const dagpool::EnvConfig& config, const dagpool::Policy& policy) {
  constexpr int kEpisodes = 20;
  double seconds = 0;
  for (const dagpool::Totals& episode : dagpool::evaluate(config, policy, kEpisodes)) {
    seconds += episode.mean_job_duration() / kEpisodes;
  }
  std::cout << name << ": " << std::setprecision(9) << seconds << " s a job\n";
}

void run(const char* workload_file, const char* model_file) {
  const dagpool::EnvConfig config = dagpool::load_env(workload_file);
  const auto model = dagpool::Policy::model(model_file);
  report("fair", config, dagpool::Policy::heuristic("fair"));
  report("smallest stage", config, dagpool::Policy::rule(smallest_stage));
  report("model", config, model);

  dagpool::VectorEnv envs(config, 64, /*threads=*/2);
  envs.reset(/*seed=*/0);
  double rewards = 0;
  for (int step = 0; step < 100; ++step) {
    for (const dagpool::StepResult& result : envs.step(envs.act(model))) rewards += result.reward;
  }
  std::cout << "rewards: " << rewards << " in 100 steps of " << envs.size() << " environments\n";
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "usage: compare WORKLOAD.json MODEL.safetensors\n";
    return 2;
  }
  try {
    run(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
