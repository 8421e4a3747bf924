#include "host/learning/critic.hpp"

#include <gmock/gmock.h>

#include "host/cluster/job_loads.hpp"
#include "host/learning/linear_critic.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;

// One rollout of steps that take 1 s, no time and 2 s. Undiscounted, its returns are -9, -6 and -6,
// whose mean is -7 and whose deviation is the root of 2.
class ThreeSteps : public ::testing::Test {
 protected:
  struct Valued {
    Observation observation{};
    ClusterFacts facts;
  };

  struct Result {
    std::vector<float> advantages;
    std::vector<float> value_targets;
  };

  Result estimate(NetworkCritic critic, const std::array<double, 3>& values) {
    for (size_t step = 0; step < 3; ++step) {
      seen_.at(step).facts.value = (values.at(step) + 7) / std::sqrt(2);
    }
    Experience experience{1,
                          {0, 3},
                          {{&seen_[0].observation, 0, 1000, -3},
                           {&seen_[1].observation, 1000, 0, 0},
                           {&seen_[2].observation, 1000, 2000, -6}}};
    Estimates estimates;
    estimate_advantages(experience, critic.reshape(experience, {}, pool_, {}), pool_, estimates);
    return {estimates.advantages, experience.value_targets};
  }

  static auto near(float a, float b, float c) {
    return ElementsAre(FloatNear(a, 1e-5), FloatNear(b, 1e-5), FloatNear(c, 1e-5));
  }

 private:
  ThreadPool pool_{1};
  std::array<Valued, 3> seen_;
};

TEST_F(ThreeSteps, WithoutDecayTheAdvantageIsTheReturnLessTheValue) {
  const Result estimates = estimate({1, false}, {-8, -5, -2});
  EXPECT_THAT(estimates.advantages, near(-1, -1, -4));
  EXPECT_THAT(estimates.value_targets, near(-std::sqrt(2.0F), std::sqrt(0.5F), std::sqrt(0.5F)));
}

// The errors of the three steps are 0, 3 and -4. A step that takes no time loses nothing.
TEST_F(ThreeSteps, DecayGoesByElapsedTime) {
  EXPECT_THAT(estimate({0.5, false}, {-8, -5, -2}).advantages, near(-0.5, -1, -4));
  EXPECT_THAT(estimate({0, false}, {-8, -5, -2}).advantages, near(0, -1, -4));
}

TEST_F(ThreeSteps, ARolloutThatIsCutGoesOnWithItsLastValue) {
  EXPECT_THAT(estimate({1, true}, {-8, -5, -2}).advantages, near(3, 3, 0));
}

// Rollouts in which all costs are foreseen: feature 3 is a seventh of the cost to come.
Experience foreseen(uint64_t seed) {
  RandomStream random(seed);
  Experience experience{4, {0}, {}};
  for (int rollout = 0; rollout < 8; ++rollout) {
    double level = random.uniform(100, 200);
    for (Time step = 0; step < 40; ++step) {
      const double next = step == 39 ? 0 : level * random.uniform(0.9, 1);
      CriticFeatures& features = experience.features.emplace_back();
      for (float& value : features.values) value = static_cast<float>(random.uniform(0, 1));
      features.values[3] = static_cast<float>(level);
      experience.steps.push_back({nullptr, 1000 * step, 1000, -7 * (level - next)});
      level = next;
    }
    experience.first_step.push_back(std::ssize(experience.steps));
  }
  return experience;
}

TEST(LinearCritic, FindsTheFeatureThatForeseesTheCostAndLeavesNoSurprise) {
  ThreadPool pool(2);
  Experience experience = foreseen(1);
  LinearCritic critic(0.5);
  const ReturnRule rule = critic.reshape(experience, {}, pool, {});
  EXPECT_NEAR(rule.beta, std::log(2), 1e-12);
  EXPECT_NEAR(critic.weights()[3], -7, 1e-3);
  for (const Step& step : experience.steps) EXPECT_NEAR(step.reward, 0, 0.05);
}

TEST(LinearCritic, AnArrivalThatAllRolloutsMeetIsNoSurprise) {
  ThreadPool pool(1);
  Experience experience = foreseen(2);
  for (size_t k = 0; k < experience.steps.size(); ++k) {
    const int step = static_cast<int>(k % 40);
    experience.features[k].num_arrived = step < 21 ? 1 : 2;
    experience.features[k].values[3] += step < 21 ? 0 : 50;
    experience.steps[k].reward -= step == 39 ? 7 * 50 : 0;
  }
  LinearCritic(0.9).reshape(experience, {}, pool, {});
  for (const Step& step : experience.steps) EXPECT_NEAR(step.reward, 0, 0.05);
}

TEST(JobLoads, CountRunningTasksAndThePathToTheEnd) {
  const EnvConfig config{.workload = one_job({plain_stage({}, 3, 100), plain_stage({0}, 1, 40)}),
                         .num_executors = 2,
                         .rules = Rules::kSpark};
  Simulator simulator(config, 1);
  simulator.reset(0, {.arrivals = {{{0, 0}, {30, 0}}}});
  simulator.step(0, Decision::decline());
  ASSERT_EQ(simulator.now(0), 30);
  JobLoads reader;
  const auto loads = reader.of(simulator.cluster(), 0, StageTimes(config), 30);
  ASSERT_EQ(loads.size(), 2);
  EXPECT_THAT(loads[0], ::testing::FieldsAre(2 * 70 + 100 + 40, 100 + 40, 2, 2));
  EXPECT_THAT(loads[1], ::testing::FieldsAre(340, 200 + 40, 2, 0));
}

}  // namespace
}  // namespace dagpool::testing
