// Each kind of kernel against plain libtorch, on networks and graphs of awkward shapes.
#include <gtest/gtest.h>

#include <cstring>

#include "cuda/advantages.hpp"
#include "host/observation/observation_batch.hpp"
#include "tests/support/learners.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

struct Case {
  std::string name;
  Architecture architecture;
  EnvConfig env;
  int64_t max_steps;
};

std::ostream& operator<<(std::ostream& out, const Case& given) {
  return out << given.name;
}

using Kind = ActivationKind;

std::vector<Case> cases_of_features() {
  const Architecture relative(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{16, 16}, Kind::kTanh},
                              Variant::kRelative);
  return {
      {"usual", Architecture(), {.workload = synthetic(), .num_initial_jobs = 3}, 12},
      {"scaled",
       Architecture(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{16}, Kind::kTanh}, Variant::kDecima,
                    {30, 7000}),
       {.workload = random_workload(5, 10), .num_executors = 9, .num_initial_jobs = 3},
       12},
      {"extended_and_scaled",
       Architecture(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{16}, Kind::kTanh}, Variant::kExtended,
                    {30, 7000}),
       {.workload = random_workload(5, 10), .num_executors = 9, .num_initial_jobs = 3},
       12},
      {"extended",
       Architecture(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{32, 16}, Kind::kTanh}, Variant::kExtended),
       {.workload = random_workload(4, 10),
        .num_executors = 9,
        .job_arrival_rate = 3e-4,
        .num_initial_jobs = 2},
       30},
      {"objectives",
       Architecture(8, {{16}, Kind::kLeakyRelu, 0.2F}, {{16, 16}, Kind::kTanh},
                    Variant::kObjectives),
       {.workload = random_workload(4, 10),
        .num_executors = 30,
        .job_arrival_rate = 3e-4,
        .num_initial_jobs = 3,
        .min_executors = 2,
        .objective = Objective::kTardiness,
        .deadline_factor = 0.5,
        .estimate_noise = 0.5},
       20},
      {"relative_with_history",
       relative,
       {.workload = random_workload(4, 10),
        .num_executors = 30,
        .job_arrival_rate = 3e-4,
        .num_initial_jobs = 3,
        .estimate_noise = 0.5,
        .rules = Rules::kSpark,
        .knowledge = Knowledge::kHistory},
       15},
      {"relative_without",
       relative,
       {.workload = random_workload(5, 10),
        .num_executors = 9,
        .job_arrival_rate = 3e-4,
        .num_initial_jobs = 3,
        .rules = Rules::kSpark,
        .knowledge = Knowledge::kDriver},
       15},
      {"hidden_estimates",
       Architecture(4, {{8}, Kind::kLeakyRelu, 0.2F}, {{8}, Kind::kTanh}, Variant::kExtended),
       {.workload = random_workload(5, 10),
        .num_executors = 9,
        .num_initial_jobs = 3,
        .hide_estimates = true},
       6},
  };
}

// Every other one has a value for each row, and the rest one for each job.
OwnFeatures own_features(int32_t count) {
  return {count, [count](ObservationBatch& batch) {
            for (int32_t column = 0; column < count; ++column) {
              std::vector<float> values;
              for (const Frame& frame : batch.frames()) {
                const int32_t size = column % 2 == 0 ? frame.num_rows : frame.observation->num_jobs;
                for (int32_t at = 0; at < size; ++at)
                  values.push_back(std::sin(static_cast<float>(column + 3 * at)));
              }
              batch.set_column(column, values);
            }
          }};
}

Architecture flat_network(MlpSpec head, int32_t num_own = 0, FeatureScales scales = {}) {
  return Architecture(1, {}, std::move(head), Variant::kFlat, scales, own_features(num_own));
}

std::vector<Case> cases_of_flat_and_own() {
  const EnvConfig busy{.workload = random_workload(4, 10),
                       .num_executors = 9,
                       .job_arrival_rate = 3e-4,
                       .num_initial_jobs = 3,
                       .estimate_noise = 0.5};
  const auto under_spark = [&](Knowledge knowledge) {
    EnvConfig env = busy;
    env.rules = Rules::kSpark;
    env.knowledge = knowledge;
    return env;
  };
  const MlpSpec graph{{8}, Kind::kLeakyRelu, 0.2F};
  const MlpSpec head{{16, 16}, Kind::kTanh};
  return {
      {"flat",
       flat_network({{32, 16}, Kind::kTanh}),
       {.workload = synthetic(), .num_initial_jobs = 3},
       60},
      {"flat_odd_and_scaled", flat_network({{17, 40, 9}, Kind::kLeakyRelu, 0.1F}, 0, {30, 7000}),
       busy, 40},
      {"flat_with_history", flat_network(head), under_spark(Knowledge::kHistory), 20},
      {"flat_without", flat_network(head), under_spark(Knowledge::kDriver), 20},
      {"flat_with_own", flat_network(head, 11), busy, 20},
      {"decima_with_own", Architecture(4, graph, head, Variant::kDecima, {}, own_features(2)), busy,
       12},
      {"extended_with_own", Architecture(4, graph, head, Variant::kExtended, {}, own_features(19)),
       busy, 12},
  };
}

std::vector<Case> cases_of_classes() {
  const auto under = [](Rules rules) {
    return with_classes({.job_arrival_rate = 3e-4, .num_initial_jobs = 4}, rules, 3);
  };
  const MlpSpec head{{16, 16}, Kind::kTanh};
  const Architecture graph(4, {{8}, Kind::kLeakyRelu, 0.2F}, head, Variant::kExtended);
  return {
      {"classes", Architecture(1, {}, head, Variant::kClasses), under(Rules::kDecima), 30},
      {"classes_with_own", Architecture(1, {}, head, Variant::kClasses, {}, own_features(3)),
       under(Rules::kSpark), 20},
      {"dispatch", Architecture(1, {}, head, Variant::kDispatch), under(Rules::kDispatch), 30},
      {"flat_on_classes", flat_network(head), under(Rules::kDispatch), 20},
      {"graph_on_classes", graph, under(Rules::kDecima), 12},
  };
}

std::vector<Case> cases_of_signals() {
  const EnvConfig busy = with_signal({.workload = random_workload(4, 10),
                                      .num_executors = 9,
                                      .job_arrival_rate = 3e-4,
                                      .num_initial_jobs = 3,
                                      .deadline_factor = 3});
  const auto waiting = [](Variant variant, int32_t num_own = 0) {
    return Architecture(1, {}, {{16, 16}, Kind::kTanh}, variant, {}, own_features(num_own),
                        /*waits=*/true);
  };
  EnvConfig hungry = with_classes(busy, Rules::kDispatch, 3);
  for (ExecutorClass& own : hungry.classes) own.watts = 50 * *own.memory;
  EnvConfig lone = busy;
  lone.num_executors = 1;
  EnvConfig slots = busy;
  slots.rules = Rules::kSpark;
  return {
      {"waiting", waiting(Variant::kFlat), busy, 40},
      {"waiting_with_own", waiting(Variant::kFlat, 3), lone, 20},
      {"waiting_in_part", waiting(Variant::kFlat), slots, 30},
      {"waiting_on_classes", waiting(Variant::kDispatch), hungry, 20},
      {"graph_on_a_signal", Architecture(4, {{8}, Kind::kTanh}, {{8}, Kind::kTanh}), busy, 12},
  };
}

std::vector<Case> cases_of_sizes() {
  const Architecture narrow(3, {{5}, Kind::kTanh}, {{7}, Kind::kRelu});
  std::vector<StageSpec> chain{plain_stage({}, 1, 10)};
  for (int stage = 1; stage < 70; ++stage) chain.push_back(plain_stage({stage - 1}, 1, 10));
  // Its stages differ, or the true gradient would be 0 and only rounding errors left to compare.
  std::vector<StageSpec> flat;
  flat.reserve(700);
  for (int stage = 0; stage < 700; ++stage) flat.push_back(plain_stage({}, 1 + 3 * stage, 50));
  return {
      {"odd_widths",
       Architecture(20, {{17, 40, 9}, Kind::kTanh}, {{48, 33, 3, 130}, Kind::kLeakyRelu, 0.1F}),
       {.workload = random_workload(1, 10), .num_executors = 9, .job_arrival_rate = 1e-3},
       12},
      // Counts from one to hundreds, so that they take every number of knots.
      {"many_counts",
       Architecture(4, {{8}, Kind::kLeakyRelu, 0.2F}, {{24, 20, 9}, Kind::kTanh}),
       {.workload = synthetic(), .num_executors = 300, .num_initial_jobs = 2},
       8},
      {"steep_counts",
       Architecture(4, {{8}, Kind::kLeakyRelu, 0.2F}, {{24, 20}, Kind::kTanh}),
       {.workload = synthetic(), .num_executors = 90, .num_initial_jobs = 2},
       12},
      // One row and one executor, where the entropy's scale is 0.
      {"smallest",
       narrow,
       {.workload = random_workload(2, 2), .num_executors = 1, .job_arrival_cap = 12},
       40},
      {"deep", narrow, {.workload = one_job(chain), .num_executors = 3}, 2},
      // More stages, candidates and counts in one observation than a tile's budget.
      {"huge", narrow, {.workload = one_job(flat), .num_executors = 1500}, 2},
      {"flat_huge",
       flat_network({{7}, Kind::kRelu}),
       {.workload = one_job(flat), .num_executors = 1500},
       2},
      {"flat_deep",
       flat_network({{7}, Kind::kTanh}),
       {.workload = one_job(chain), .num_executors = 3, .num_initial_jobs = 20},
       6},
  };
}

std::vector<Case> cases() {
  std::vector<Case> all = cases_of_features();
  std::ranges::move(cases_of_flat_and_own(), std::back_inserter(all));
  std::ranges::move(cases_of_classes(), std::back_inserter(all));
  std::ranges::move(cases_of_signals(), std::back_inserter(all));
  std::ranges::move(cases_of_sizes(), std::back_inserter(all));
  return all;
}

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
