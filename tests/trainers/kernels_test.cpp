// Each kind of kernel against plain libtorch, on the cases of kernel_cases.hpp.
#include <gtest/gtest.h>

#include <cstring>

#include "cuda/advantages.hpp"
#include "tests/support/kernel_cases.hpp"
#include "tests/support/learners.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

// Fresh weights give nearly uniform choices and no biases, which would hide faults. `job_scale`
// keeps a sum over hundreds of rows near 1; a large input that all options share would cancel out
// of the gradient and leave its rounding errors behind. `count_scale` is for the weights of i / E.
//
// If one case alone fails by about 1e-3 after some change, try another seed here before suspecting
// the kernels: a value within rounding of LeakyReLU's kink takes the other slope in libtorch too.
std::vector<float> lively_weights(const Architecture& architecture, float job_scale = 1,
                                  float count_scale = 1) {
  std::vector<float> weights = architecture.initial_weights(4);
  RandomStream random(4);
  for (float& weight : weights)
    weight = 1.3F * weight + static_cast<float>(random.uniform(-0.05, 0.05));
  if (architecture.flat()) return weights;
  const LinearSpec& last = architecture.layers(kJob).back();
  for (int32_t at = last.weight; at < last.bias + last.outputs; ++at) weights[at] *= job_scale;
  const LinearSpec& first = architecture.layers(kCountHead).front();
  for (int32_t at = first.weight + first.inputs - 1; at < first.bias; at += first.inputs) {
    weights[at] *= count_scale;
  }
  return weights;
}

template <class T>
double relative_error(std::span<const T> got, std::span<const T> expected, double floor) {
  EXPECT_EQ(got.size(), expected.size());
  double error = 0;
  double norm = 0;
  for (size_t at = 0; at < expected.size(); ++at) {
    error += std::pow(got[at] - expected[at], 2);
    norm += std::pow(expected[at], 2);
  }
  return std::sqrt(error) / (std::sqrt(norm) + floor);
}

class Kernels : public ::testing::TestWithParam<std::tuple<std::string, Case>> {
 protected:
  Kernels() {
    rollouts.begin();
    oracle->collect(rollouts, given.max_steps);
    rollouts.gather(played);
  }

  const Case& given = std::get<1>(GetParam());
  ThreadPool pool{2};
  std::vector<float> weights = lively_weights(given.architecture, given.name == "huge" ? 0.005F : 1,
                                              given.name == "steep_counts" ? 12 : 1);
  std::unique_ptr<Learner> oracle =
      make_learner("oracle", given.architecture, weights, given.env, pool);
  std::unique_ptr<Learner> tested =
      make_learner(std::get<0>(GetParam()), given.architecture, weights, given.env, pool);
  Rollouts rollouts{given.env, {.num_sequences = 2, .num_rollouts = 2}, pool, 4};
  Experience played;
};

TEST_P(Kernels, Score) {
  for (const Step& step : {played.steps.front(), played.steps.back()}) {
    const Scores got = tested->network().scores(rollouts.cluster(), *step.observation);
    const Scores expected = oracle->network().scores(rollouts.cluster(), *step.observation);
    EXPECT_LT(relative_error<float>(got.stages, expected.stages, 1), 1e-5);
    EXPECT_LT(relative_error<float>(got.counts, expected.counts, 1), 1e-5);
  }
  // With a signal, they also say how much they prefer their choice.
  for (const Step& step : std::span(played.steps).first(given.env.signal ? 10 : 0)) {
    const Observation& seen = *step.observation;
    std::vector<std::byte> memory(seen.bytes());
    auto* copy = static_cast<Observation*>(std::memcpy(memory.data(), &seen, seen.bytes()));
    tested->network().decide(rollouts.cluster(), {&copy, 1}, std::array{mix(step.time)}, 0);
    for (const Observation* own : std::array<const Observation*, 2>{&seen, copy}) {
      const std::vector<float> scores = oracle->network().scores(rollouts.cluster(), *own).stages;
      EXPECT_NEAR(own->signal().preference,
                  std::exp(scores.at(own->chosen_candidate()) - std::ranges::max(scores)), 1e-4);
    }
  }
}

// The whole way round: packing, lanes, sampling, the store, and back into the environments.
TEST_P(Kernels, CollectTheSameRollouts) {
  Rollouts own(given.env, {.num_sequences = 2, .num_rollouts = 2}, pool, 4);
  own.begin();
  tested->collect(own, given.max_steps);
  EXPECT_EQ(own.outcomes(), rollouts.outcomes());

  // What was stored must give a ratio of 1, and the oracle's log-probabilities. On a GPU, acting
  // and learning are two kernels, which the compiler may round differently. A log-probability that
  // is off by e gives a KL of e^2 / 2.
  constexpr double kLogProbError = 3e-5;
  const double most_kl = std::get<0>(GetParam()) == "cuda" ? kLogProbError * kLogProbError / 2 : 0;
  Experience experience;
  own.gather(experience);
  tested->estimate_advantages(experience, {});
  std::vector<float> gradient(weights.size());
  Evaluations evaluations;
  const Batch all{Shuffle(), 0, std::ssize(experience.steps)};
  EXPECT_LE(std::abs(tested->gradient(own.cluster(), all, {}, gradient, &evaluations).kl), most_kl);
  for (size_t step = 0; step < played.steps.size(); ++step) {
    EXPECT_NEAR(evaluations.log_probs.at(step), played.steps[step].observation->log_prob,
                kLogProbError);
  }
}

TEST_P(Kernels, ActGreedily) {
  const Observation& seen = *played.steps.back().observation;
  for (Learner* learner : {tested.get(), oracle.get()}) {
    std::vector<std::byte> memory(seen.bytes());
    auto* observation = static_cast<Observation*>(std::memcpy(memory.data(), &seen, seen.bytes()));
    learner->network().set_greedy(true);
    learner->network().decide(rollouts.cluster(), {&observation, 1}, std::array<uint64_t, 1>{}, 0);
    const auto [stages, counts] = oracle->network().scores(rollouts.cluster(), *observation);
    EXPECT_NEAR(stages.at(observation->chosen_candidate()),
                *std::max_element(stages.begin(), stages.end()), 1e-6);
    EXPECT_NEAR(counts.at(observation->chosen_count() - 1),
                *std::max_element(counts.begin(), counts.end()), 1e-6);
  }
}

TEST_P(Kernels, DifferentiateEachLoss) {
  // Ratios on both sides of the clipping range, and advantages of both signs.
  RandomStream random(5);
  Experience copied = played;
  for (size_t step = 0; step < played.steps.size(); ++step) {
    auto& observation = const_cast<Observation&>(*played.steps[step].observation);
    observation.log_prob += static_cast<float>(random.uniform(-0.5, 0.5));
    copied.steps[step].observation = tested->store(observation);
    copied.steps[step].reward = played.steps[step].reward = random.uniform(-9, 0);
  }
  oracle->estimate_advantages(played, {0.01, 0});
  tested->limit_blocks(1);  // or a real GPU would give each sample a tile of its own
  tested->estimate_advantages(copied, {0.01, 0});

  const int64_t size = std::ssize(played.steps);
  for (const Algorithm algorithm : {Algorithm::kPpo, Algorithm::kVpg, Algorithm::kImitation}) {
    const LossSpec spec{algorithm, 0.2F, 0.3F};
    const Batch batch{Shuffle(size, 6), 1, size};
    std::vector<float> got(weights.size());
    std::vector<float> expected(weights.size());
    const LossTerms loss = tested->gradient(rollouts.cluster(), batch, spec, got, nullptr);
    const LossTerms wanted = oracle->gradient(rollouts.cluster(), batch, spec, expected, nullptr);
    EXPECT_NEAR(loss.policy, wanted.policy, 1e-5);
    EXPECT_NEAR(loss.entropy, wanted.entropy, 1e-5);
    EXPECT_NEAR(loss.kl, wanted.kl, 1e-5);
    EXPECT_LT(relative_error<float>(got, expected, 0), 1e-4);

    for (int block = 0; block < kNumBlocks; ++block) {
      for (const LinearSpec& layer : given.architecture.layers(static_cast<Block>(block))) {
        const size_t count = layer.bias + layer.outputs - layer.weight;
        EXPECT_LT(relative_error<float>(std::span(got).subspan(layer.weight, count),
                                        std::span(expected).subspan(layer.weight, count), 1e-2),
                  3e-4)
            << layer.name;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Kernels,
                         ::testing::Combine(::testing::ValuesIn(kernel_names()),
                                            ::testing::ValuesIn(cases())),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param).name;
                         });

// The stages far down the job are overwritten, which would change its work if they were read.
TEST(FlatNetwork, ReadsNoStageBeyondThoseThatHaveBeenReached) {
  std::vector<StageSpec> chain{plain_stage({}, 5, 10), plain_stage({}, 7, 10)};
  for (int stage = 2; stage < 500; ++stage) chain.push_back(plain_stage({stage - 2}, 3, 10));
  const EnvConfig env{.workload = one_job(chain), .num_executors = 4};
  Simulator simulator(env, 1);
  simulator.reset(0, {});
  for (int step = 0; step < 9; ++step) simulator.step(0, Decision{0, 1});
  std::vector<std::byte> memory(simulator.observation_bytes(0));
  Observation& observation = *simulator.observe(0, memory.data());
  observation.decision = {0, 1};

  ThreadPool pool(1);
  const Architecture architecture = flat_network({{16}, Kind::kTanh});
  SimdNetwork network(architecture, pool);
  network.set_weights(lively_weights(architecture));
  const Scores before = network.scores(cluster_of(env), observation);
  ASSERT_GT(observation.num_stages, 400);
  std::fill(observation.stages() + 12, observation.stages() + observation.num_stages,
            PackedStage{PackedStage::kRunnable | 1000, NAN});
  EXPECT_EQ(network.scores(cluster_of(env), observation).stages, before.stages);
}

// As in a mix. A lane keeps its launches as a graph, which holds the number of classes.
TEST(CudaNetwork, PlaysOneWorkloadWithAndWithoutClassesInTurn) {
  const Architecture architecture = flat_network({{16}, Kind::kTanh});
  const std::vector<float> weights = lively_weights(architecture);
  const EnvConfig plain{
      .workload = random_workload(4, 10), .num_executors = 9, .num_initial_jobs = 3};
  EnvConfig mixed = plain;
  mixed.classes = {{"slow", 4}, {"fast", 5, std::nullopt, 2}};
  ThreadPool pool(1);
  const auto tested = make_learner("cuda", architecture, weights, plain, pool);
  const auto oracle = make_learner("oracle", architecture, weights, plain, pool);
  for (const EnvConfig& env : {mixed, plain, mixed}) {
    const auto outcomes = [&](Learner& learner) {
      Rollouts rollouts(env, {.num_sequences = 2}, pool, 4);
      rollouts.begin();
      rollouts.play(learner.network(), nullptr, 10);
      return rollouts.outcomes();
    };
    EXPECT_EQ(outcomes(*tested), outcomes(*oracle));
  }
}

TEST(CudaAdvantages, MatchTheHosts) {
  ThreadPool pool(1);
  const Architecture architecture;
  const auto learner = make_learner("cuda", architecture, architecture.initial_weights(0),
                                    {.workload = synthetic()}, pool);
  for (int seed = 0; seed < 6; ++seed) {
    // The last is large enough for CUB to use many blocks.
    const Experience experience =
        seed < 5 ? random_experience(seed, 1 + seed, 5 - seed) : random_experience(seed, 9, 40);
    const ReturnRule rule = seed % 2 == 0 ? ReturnRule{0.05, 0} : ReturnRule{0, 2.5};
    Estimates expected;
    estimate_advantages(experience, rule, pool, expected);
    learner->estimate_advantages(experience, rule);
    const Estimates got = learner->estimates();
    EXPECT_LT(relative_error<double>(got.returns, expected.returns, 0), 1e-12);
    EXPECT_LT(relative_error<float>(got.advantages, expected.advantages, 1e-9), 1e-6);
  }
}

TEST(CudaAdvantages, AreTheSameInSeveralSweeps) {
  const Experience experience = random_experience(3, 7, 3);
  ThreadPool pool(1);
  Estimates expected;
  estimate_advantages(experience, {.beta = 0.05}, pool, expected);
  // A sequence at a time, and then about two.
  for (const int64_t steps_in_sweep : {int64_t{1}, std::ssize(experience.steps) / 3}) {
    cuda::Advantages advantages(steps_in_sweep);
    cuda::Stream stream;
    advantages.estimate(experience, {.beta = 0.05}, stream);
    std::vector<float> got(experience.steps.size());
    stream.download(got.data(), advantages.advantages(), got.size());
    stream.synchronize();
    EXPECT_LT(relative_error<float>(got, expected.advantages, 1e-9), 1e-6);
  }
}

// Samples by their scores: 4,000 draws on one observation, against the softmax.
TEST(Sampling, FollowsTheScores) {
  ThreadPool pool(1);
  const Architecture architecture;
  SimdNetwork network(architecture, pool);
  network.set_weights(lively_weights(architecture));
  Simulator simulator({.workload = synthetic(), .num_initial_jobs = 2}, 1);
  simulator.reset(0, {});
  std::vector<std::byte> memory(simulator.observation_bytes(0));
  Observation* observation = simulator.observe(0, memory.data());
  const ClusterView cluster{synthetic()->dags().view(), 50};

  constexpr int kDraws = 4000;
  std::vector<double> share(observation->num_schedulable);
  for (int index = 0; index < kDraws; ++index) {
    const uint64_t bits = draw(0, index);
    network.decide(cluster, {&observation, 1}, {&bits, 1}, 0);
    share.at(observation->decision.stage) += 1.0 / kDraws;
  }
  const std::vector<float> scores = network.scores(cluster, *observation).stages;
  double total = 0;
  for (const float score : scores) total += std::exp(score);
  for (size_t at = 0; at < share.size(); ++at) {
    EXPECT_NEAR(share[at], std::exp(scores[at]) / total, 0.03);
  }
}

#ifdef __x86_64__
float subnormal_product() {
  volatile float small = 1e-20F;
  return small * small;
}

TEST(Subnormals, AreFlushedInsideTheKernelsAlone) {
  static float inside = 1;
  SimdKernels probe = simd_kernels(InstructionSet::kPortable);
  probe.act = [](const Model&, Tile&, const ActTask&) { inside = subnormal_product(); };
  ThreadPool pool(1);
  SimdNetwork network(Architecture(), pool, probe);
  Simulator simulator({.workload = synthetic(), .num_initial_jobs = 2}, 1);
  simulator.reset(0, {});
  std::vector<std::byte> memory(simulator.observation_bytes(0));
  Observation* observation = simulator.observe(0, memory.data());

  network.decide({synthetic()->dags().view(), 50}, {&observation, 1}, std::array<uint64_t, 1>{}, 0);
  EXPECT_EQ(inside, 0);
  EXPECT_GT(subnormal_product(), 0);
}
#endif

}  // namespace
}  // namespace dagpool::testing
