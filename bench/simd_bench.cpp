// Each SIMD kernel on one core, against the multiply-adds that the core does when it does nothing
// else. A product's time is that of a row, and a pass's that of a decision.
//
// With Decima's network on an AMD EPYC (Zen 3), the forward pass takes 5.9 µs, and 14.6 µs with the
// loss and the backward pass. That is 58% and 69% of the core's peak. Under `dagpool bench --work
// train`, the update takes 85% of the time, and the simulation 3%.
#include <numeric>

#include "bench/samples.hpp"
#include "host/learning/advantages.hpp"
#include "host/network/simd/team.hpp"
#include "host/network/simd_network.hpp"

namespace dagpool::bench {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Team = SimdTeam<kLanes>;
constexpr int32_t kRows = Team::kFusedRows;

double peak() {
  constexpr int kSums = 12;
  constexpr int kTurns = 1'000'000;
  static const double kPeak = best_rate(1.0 * kTurns * kSums * kLanes, [] {
    using Register = FloatRegister<kLanes>;
    float factor = 0.5F;
    benchmark::DoNotOptimize(factor);
    std::array<Register::Type, kSums> sums{};
    for (int at = 0; at < kSums; ++at) sums.at(at) += static_cast<float>(at);
    for (int turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 12
      for (Register::Type& sum : sums) sum = sum * factor + 1.0F;
    }
    benchmark::DoNotOptimize(sums);
  });
  return kPeak;
}

// A layer of range(0) inputs and range(1) outputs, with rows on both sides of it.
struct LayerCase {
  explicit LayerCase(const benchmark::State& state)
      : layer{.inputs = static_cast<int32_t>(state.range(0)),
              .learned_inputs = static_cast<int32_t>(state.range(0)),
              .outputs = static_cast<int32_t>(state.range(1))} {
    RandomStream random(0);
    for (auto* array : {&weights, &gradient, &inputs, &outputs}) {
      for (float& value : *array) value = static_cast<float>(random.uniform(-0.2, 0.2));
    }
  }
  Matrix in() { return {inputs.data(), (kRows + 1) * kPanelWidth}; }
  Matrix out() { return {outputs.data(), (kRows + 1) * kPanelWidth}; }

  template <class Kernel>
  void time(benchmark::State& state, const Kernel& kernel) {
    time_arithmetic(state, kRows, 1.0 * layer.inputs * layer.outputs, peak(), [&] {
      kernel();
      benchmark::DoNotOptimize(this);
    });
  }

  static constexpr size_t kWidest = 64;
  using Array = std::array<float, kWidest*(kWidest + kRows + 1)>;  // for weights, or for rows
  alignas(64) Array weights, gradient, inputs, outputs;
  Layer layer;
};

void linear(benchmark::State& state, Activation activation) {
  LayerCase own(state);
  own.time(state, [&] {
    Team::linear(own.in(), kRows, own.layer, own.weights.data(), activation, {}, own.out());
  });
}
BENCHMARK_CAPTURE(linear, leaky_relu, {.slope = 0.2F})
    ->Args({5, 32})
    ->Args({16, 32})
    ->Args({32, 16});
BENCHMARK_CAPTURE(linear, plain, {})->Args({16, 16})->Args({64, 64});
BENCHMARK_CAPTURE(linear, tanh, {.is_tanh = true})->Args({21, 64})->Args({64, 64});

void linear_backward(benchmark::State& state) {
  LayerCase own(state);
  own.time(state, [&] {
    Team::linear_backward(own.out(), kRows, own.layer, own.weights.data(), Into::kThroughActivation,
                          {.slope = 0.2F}, own.in());
  });
}
BENCHMARK(linear_backward)->Args({16, 16})->Args({32, 16})->Args({64, 64});

void weight_gradient(benchmark::State& state) {
  LayerCase own(state);
  own.time(state,
           [&] { Team::add_gradient(own.in(), own.out(), kRows, own.layer, own.gradient.data()); });
}
BENCHMARK(weight_gradient)->Args({5, 32})->Args({32, 16})->Args({64, 64});

void dot(benchmark::State& state) {
  LayerCase own(state);
  own.time(state,
           [&] { Team::dot(own.in(), kRows, own.layer, own.weights.data(), own.outputs.data()); });
}
BENCHMARK(dot)->Args({64, 1});

RecordedEpisodes& episodes() {
  static RecordedEpisodes recorded;
  return recorded;
}

// Calls kernel(model, tile) on one tile of 16 decisions from all over an episode, once it is
// scored.
template <class Kernel>
void time_on_a_tile(benchmark::State& state, const Kernel& kernel) {
  const Model& model = standard_model();
  Tile tile{};
  for (int64_t at = 0; at < 16; ++at) {
    const Observation* observation =
        episodes().experience.steps[at * episodes().size() / 16].observation;
    tile.add(observation, Extent::of(*observation), at,
             {INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX});
  }
  std::vector<std::byte> memory(tile_memory_bytes(model.layout, tile.extent) + kTileAlignment);
  const size_t skip = -reinterpret_cast<uintptr_t>(memory.data()) % kTileAlignment;
  tile.memory = plan_tile_memory(model.layout, tile.extent, memory.data() + skip);
  simd_kernels().score(model, tile);
  while (state.KeepRunningBatch(tile.num_samples)) {
    kernel(model, tile);
    benchmark::DoNotOptimize(tile);
  }
}

void graph_encoding(benchmark::State& state) {
  time_on_a_tile(state, [](const Model& model, Tile& tile) {
    Team team;
    encode(team, model, tile, Pass::kAct);
  });
}
BENCHMARK(graph_encoding);

void softmax_and_sampling(benchmark::State& state) {
  time_on_a_tile(state, [](const Model& /*model*/, Tile& tile) {
    const auto uniform = [](int32_t sample) { return uniform_float(low_half(draw(0, sample))); };
    for (const auto& [options, softmax] : {std::pair(&tile.memory.stage_options, &tile.stages),
                                           std::pair(&tile.memory.count_options, &tile.counts)}) {
      Team::softmax(*options, tile.num_samples, *softmax);
      Team::sample(*options, tile.num_samples, *softmax, uniform);
    }
  });
}
BENCHMARK(softmax_and_sampling);

void returns_and_baselines(benchmark::State& state) {
  Estimates estimates;
  while (state.KeepRunningBatch(episodes().size())) {
    estimate_advantages(episodes().experience, {.beta = 5e-3}, episodes().pool, estimates);
  }
}
BENCHMARK(returns_and_baselines);

void acting(benchmark::State& state) {
  RecordedEpisodes own;  // deciding overwrites the actions
  SimdNetwork network(Architecture(), own.pool);
  network.set_weights(Architecture().initial_weights(0));
  std::vector<Observation*> observations;
  std::vector<uint64_t> draws;
  for (const Step& step : own.experience.steps) {
    observations.push_back(const_cast<Observation*>(step.observation));
    draws.push_back(draw(0, draws.size()));
  }
  const auto act = [&] { network.decide(cluster_of(standard_env()), observations, draws, 0); };
  act();
  Arithmetic arithmetic;
  for (const Observation* observation : observations) arithmetic.add(*observation);
  time_arithmetic(state, own.size(), arithmetic.forward / static_cast<double>(own.size()), peak(),
                  act);
}
BENCHMARK(acting);

void learning(benchmark::State& state) {
  RecordedEpisodes& own = episodes();
  SimdNetwork network(Architecture(), own.pool);
  network.set_weights(Architecture().initial_weights(0));
  std::vector<float> advantages(own.size());
  std::iota(advantages.begin(), advantages.end(), 0.0F);
  std::vector<float> gradient(Architecture().num_weights());
  const double both = own.arithmetic.forward + own.arithmetic.backward;
  time_arithmetic(state, own.size(), both / static_cast<double>(own.size()), peak(), [&] {
    network.gradient(cluster_of(standard_env()), {own.experience.steps.data(), advantages.data()},
                     {Shuffle(own.size(), 0), 0, own.size()}, {.entropy_coeff = 0.01F}, gradient);
  });
}
BENCHMARK(learning);

}  // namespace
}  // namespace dagpool::bench
