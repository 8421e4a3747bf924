#include "host/learning/critic.hpp"

#include <gmock/gmock.h>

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
    Moment moment;
  };

  Estimates estimate(Critic critic, const std::array<double, 3>& values) {
    for (size_t step = 0; step < 3; ++step) {
      seen_.at(step).moment.value = (values.at(step) + 7) / std::sqrt(2);
    }
    const Experience experience{1,
                                {0, 3},
                                {{&seen_[0].observation, 0, 1000, -3},
                                 {&seen_[1].observation, 1000, 0, 0},
                                 {&seen_[2].observation, 1000, 2000, -6}}};
    Estimates estimates;
    critic.estimate(experience, {}, pool_, {}, estimates);
    return estimates;
  }

  static auto near(float a, float b, float c) {
    return ElementsAre(FloatNear(a, 1e-5), FloatNear(b, 1e-5), FloatNear(c, 1e-5));
  }

 private:
  ThreadPool pool_{1};
  std::array<Valued, 3> seen_;
};

TEST_F(ThreeSteps, WithoutDecayTheAdvantageIsTheReturnLessTheValue) {
  const Estimates estimates = estimate({1, false}, {-8, -5, -2});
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

}  // namespace
}  // namespace dagpool::testing
