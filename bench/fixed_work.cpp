// One fixed piece of work at the standard setting, for instructions.py to count: `fixed_work KIND`
// prints how many decisions counted_work() made.
#include <functional>
#include <iostream>
#include <numeric>

#include "bench/samples.hpp"
#include "host/network/simd_network.hpp"

namespace dagpool::bench {
namespace {

// callgrind counts only inside the function of this name.
[[gnu::noinline]] void counted_work(const std::function<void()>& work) {
  work();
  benchmark::ClobberMemory();
}

// In lockstep, from the states that fair has led to. Few steps keep a last bit's difference in a
// score from leading to other states.
int64_t play(Scheduler& scheduler, ThreadPool& pool, int64_t num_steps) {
  constexpr int32_t kEnvs = 256;
  Rollouts rollouts(standard_env(), {.num_sequences = kEnvs, .duration = kNever}, pool,
                    scheduler.preferred_batch());
  rollouts.begin();
  rollouts.play(*make_heuristic("fair"), nullptr, 400);
  counted_work([&] {
    for (int64_t step = 0; step < num_steps; ++step) rollouts.play_observed(scheduler, nullptr, 1);
  });
  return kEnvs * num_steps;
}

int64_t update(Network& network) {
  const RecordedEpisodes recorded;
  std::vector<float> advantages(recorded.size());
  std::iota(advantages.begin(), advantages.end(), 0.0F);
  std::vector<float> gradient(Architecture().num_weights());
  const Batch batch{Shuffle(recorded.size(), 0), 0, 2048};
  const auto work = [&] {
    network.gradient(cluster_of(standard_env()),
                     {recorded.experience.steps.data(), advantages.data()}, batch,
                     {.entropy_coeff = 0.01F}, gradient);
  };
  work();  // which sizes its memory
  counted_work(work);
  return batch.size();
}

int64_t run(const std::string& kind) {
  ThreadPool pool(1);
  SimdNetwork network(Architecture(), pool);
  network.set_weights(Architecture().initial_weights(0));
  if (kind == "simulate") return play(*make_heuristic("fair"), pool, 200);
  if (kind == "rollout") return play(network, pool, 16);
  if (kind == "update") return update(network);
  reject("the work is simulate, rollout or update, not '", kind, "'");
}

}  // namespace
}  // namespace dagpool::bench

int main(int count, char** arguments) {
  try {
    std::cout << dagpool::bench::run(count == 2 ? arguments[1] : "") << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
