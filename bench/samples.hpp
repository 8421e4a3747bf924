// Decisions to time the network on, and the arithmetic that they need.
#pragma once

#include <benchmark/benchmark.h>

#include "host/batch/rollouts.hpp"
#include "host/batch/stopwatch.hpp"
#include "host/heuristics.hpp"
#include "host/network/architecture.hpp"
#include "host/workload/synthetic.hpp"

namespace dagpool::bench {

// The standard setting, on the built-in workload.
inline const EnvConfig& standard_env() {
  static const EnvConfig kEnv{.workload = std::make_shared<const Workload>(synthetic_workload())};
  return kEnv;
}

// Multiply-adds, without any padding.
struct Arithmetic {
  double forward = 0;
  double backward = 0;

  // The observation holds its action.
  void add(const Architecture& network, const Observation& observation,
           const ClusterView& cluster) {
    int32_t rows = 0;
    int32_t senders = 0;
    for (const PackedStage stage : std::span(observation.stages(), observation.num_stages)) {
      rows += stage.finished() ? 0 : 1;
      senders += stage.finished() || stage.runnable() ? 0 : 1;
    }
    const int32_t counts =
        observation.cap(job_of_action(observation, cluster.dags), cluster.num_executors);
    const std::array<int32_t, kNumBlocks> uses{
        rows, senders, rows, rows, observation.num_jobs, observation.num_schedulable, counts};
    for (int block = 0; block < kNumBlocks; ++block) {
      const std::vector<LinearSpec>& layers = network.layers(static_cast<Block>(block));
      for (const LinearSpec& layer : layers) {
        const bool is_first = &layer == &layers.front();
        double products = 1.0 * uses.at(block) * layer.inputs * layer.outputs;
        // All of the count head's inputs but the last are the same for every count.
        if (is_first && block == kCountHead)
          products = (layer.inputs - 1.0 + counts) * layer.outputs;
        // The gradients of the weights and of the inputs, of which features need none.
        const int32_t embeddings = layer.inputs / network.embed_dim() * network.embed_dim();
        forward += products;
        backward += products * (1 + (is_first ? 1.0 * embeddings / layer.inputs : 1));
      }
    }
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
      arithmetic.add(Architecture(), *step.observation, standard_env().cluster());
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
