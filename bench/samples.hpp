// Decisions to time the network on, and the arithmetic that they need.
#pragma once

#include <benchmark/benchmark.h>

#include "host/batch/rollouts.hpp"
#include "host/heuristics/heuristics.hpp"
#include "host/network/heads.hpp"
#include "host/support/stopwatch.hpp"
#include "host/workload/synthetic.hpp"

namespace dagpool::bench {

// The standard setting, on the built-in workload.
inline const EnvConfig& standard_env() {
  static const EnvConfig kEnv{.workload = std::make_shared<const Workload>(synthetic_workload())};
  return kEnv;
}

// Decima's network with fresh weights, as the kernels hold it.
inline const Model& standard_model() {
  static const WeightPacker kPacker{Architecture()};
  static const std::vector<float> kWeights = [] {
    std::vector<float> weights(kPacker.layout().size);
    kPacker.pack(Architecture().initial_weights(0), weights);
    return weights;
  }();
  static const Model kModel{kPacker.layout(), kWeights.data(), cluster_of(standard_env())};
  return kModel;
}

// The multiply-adds that the kernels do for that network.
struct Arithmetic {
  double forward = 0;
  double backward = 0;

  // The observation holds its action.
  void add(const Observation& observation) {
    const Model& model = standard_model();
    int32_t rows = 0;
    int32_t senders = 0;
    for (const PackedStage stage : std::span(observation.stages(), observation.num_stages)) {
      rows += stage.finished() ? 0 : 1;
      senders += stage.finished() || stage.runnable() ? 0 : 1;
    }
    const int32_t jobs = observation.num_jobs;
    const int32_t counts = cap_of_decision(observation, model.cluster.dags);
    const int32_t knots = num_knots(model, Pass::kAct, counts, observation.num_executors);

    add_mlp(kPrep, rows, rows);
    add_mlp(kMsg, senders, senders);
    add_mlp(kUpdate, rows, rows);
    add_mlp(kJob, rows, jobs);
    add_mlp(kCluster, jobs, 1);
    add_mlp(kStageHead, observation.num_schedulable, observation.num_schedulable);
    add_mlp(kCountHead, knots, counts);
    add_layer(model.layout.stage_head_z, 1);
    add_layer(model.layout.stage_head_y, jobs);
    add_layer(model.layout.count_head_shared, 1);
    const double interpolation =
        knots < counts ? counts * knots * model.layout.blocks[kCountHead].last().inputs : 0;
    forward += interpolation;
    backward += interpolation;
  }

 private:
  void add_mlp(Block block, int32_t hidden_rows, int32_t last_rows) {
    const Mlp& mlp = standard_model().layout.blocks[block];
    for (const Layer& layer : std::span(&mlp.layers[0], mlp.num_layers - 1)) {
      add_layer(layer, hidden_rows);
    }
    add_layer(mlp.last(), last_rows);
  }
  void add_layer(const Layer& layer, double rows) {
    forward += rows * layer.inputs * layer.outputs;
    backward += rows * (layer.inputs + layer.learned_inputs) * layer.outputs;
  }
};

// Whole episodes under a good heuristic, which keeps about as many jobs waiting as a trained
// policy.
struct RecordedEpisodes {
  RecordedEpisodes() {
    Rollouts rollouts(standard_env(), {.num_sequences = 2, .num_rollouts = 2}, pool, 16);
    rollouts.begin();
    rollouts.play(*make_heuristic("sjf-capped"), &store);
    rollouts.gather(experience);
    for (const Step& step : experience.steps) {
      arithmetic.add(*step.observation);
    }
  }

  [[nodiscard]] int64_t size() const { return std::ssize(experience.steps); }

  ThreadPool pool{1};
  HostStore store{1, SIZE_MAX};
  Experience experience;
  Arithmetic arithmetic;
};

// Times `work` on `count` items of `multiply_adds` each. `peak` is in multiply-adds a second.
template <class Work>
void time_arithmetic(benchmark::State& state, int64_t count, double multiply_adds, double peak,
                     const Work& work) {
  work();
  const Clock::time_point start = Clock::now();
  while (state.KeepRunningBatch(count)) work();
  const double rate =
      multiply_adds * static_cast<double>(state.iterations()) / seconds_since(start);
  state.counters["multiply_adds"] = multiply_adds;
  state.counters["percent_of_peak"] = 100 * rate / peak;
}

// The best rate of several runs of `work`, which does `count` operations.
template <class Work>
double best_rate(double count, const Work& work) {
  double best = 0;
  for (int run = 0; run < 20; ++run) {
    const Clock::time_point start = Clock::now();
    work();
    best = std::max(best, count / seconds_since(start));
  }
  return best;
}

}  // namespace dagpool::bench
