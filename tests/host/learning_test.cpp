#include <gtest/gtest.h>

#include <set>

#include "host/learning/advantages.hpp"
#include "host/learning/loss.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

double return_at(const Experience& experience, const Estimates& estimates, int rollout, Time time) {
  int64_t step = experience.first_step[rollout];
  const int64_t last = experience.first_step[rollout + 1] - 1;
  while (step < last && experience.steps[step + 1].time <= time) ++step;
  if (step == last) return estimates.returns[step];
  const double part = static_cast<double>(time - experience.steps[step].time) /
                      static_cast<double>(experience.steps[step].elapsed);
  return std::lerp(estimates.returns[step], estimates.returns[step + 1], part);
}

TEST(Advantages, MatchTheirDefinition) {
  ThreadPool pool(3);
  for (int seed = 0; seed < 12; ++seed) {
    const int num_rollouts = 2 + seed % 5;
    const Experience experience = random_experience(seed, 3, num_rollouts);
    const ReturnRule rule = seed % 2 == 0 ? ReturnRule{0.05, 0} : ReturnRule{0, 2.5};
    Estimates estimates;
    estimate_advantages(experience, rule, pool, estimates);

    for (int rollout = 0; rollout < experience.total_rollouts(); ++rollout) {
      const int64_t end = experience.first_step[rollout + 1];
      for (int64_t k = experience.first_step[rollout]; k < end; ++k) {
        const Time time = experience.steps[k].time;
        double expected = 0;
        for (const Step& later : std::span(experience.steps).subspan(k, end - k)) {
          expected += (later.reward + rule.avg_num_jobs * static_cast<double>(later.elapsed)) *
                      std::exp(-rule.beta * static_cast<double>(later.time - time) / 1000);
        }
        ASSERT_NEAR(estimates.returns[k], expected, 1e-7);
        for (int other = 0; other < num_rollouts; ++other) {
          const int peer = rollout / num_rollouts * num_rollouts + other;
          expected -= return_at(experience, estimates, peer, time) / num_rollouts;
        }
        ASSERT_NEAR(estimates.advantages[k], expected, 1e-6 * (1 + std::abs(expected)));
      }
    }
  }
}

TEST(Advantages, OfALoneRolloutAreExactlyZero) {
  ThreadPool pool(1);
  Estimates estimates;
  estimate_advantages(random_experience(1, 5, 1), {0.01, 0}, pool, estimates);
  EXPECT_EQ(estimates.advantages, std::vector<float>(estimates.returns.size()));
}

TEST(JobCountWindow, AveragesTheLatestStepsThatTookTime) {
  JobCountWindow window(3);
  window.add({1, {0, 1}, {{nullptr, 0, 0, -9}}});
  EXPECT_EQ(window.average(), 0);
  window.add({1, {0, 2}, {{nullptr, 0, 10, -10}, {nullptr, 10, 10, -30}}});
  EXPECT_EQ(window.average(), 2);
  window.add({1, {0, 3}, {{nullptr, 0, 20, -100}, {nullptr, 20, 0, 0}, {nullptr, 20, 10, -30}}});
  EXPECT_EQ(window.average(), 4);
}

TEST(Shuffle, BatchesCoverEveryStepOnce) {
  for (const int64_t size : {1, 2, 3, 4, 5, 17, 256, 1000}) {
    const Batch epoch{Shuffle(size, size), 0, size};
    std::set<int64_t> seen;
    for (int index = 0; index < 7; ++index) {
      const Batch batch = epoch.part(index, 7);
      EXPECT_NEAR(static_cast<double>(batch.size()), static_cast<double>(size) / 7, 0.99);
      for (int64_t at = batch.begin; at < batch.end; ++at) seen.insert(batch.order(at));
    }
    EXPECT_EQ(std::ssize(seen), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(Shuffle, SendsAStepAnywhere) {
  std::vector<int> count(10);
  for (uint64_t key = 0; key < 5000; ++key) ++count.at(Shuffle(1000, mix(key))(123) / 100);
  for (const int own : count) EXPECT_NEAR(own, 500, 90);
}

TEST(Normaliser, UsesTheSampleDeviationAndZeroForOne) {
  const std::vector<float> advantages{1e6F + 1, 1e6F + 2, 1e6F + 3};
  EXPECT_FLOAT_EQ(normaliser_of(advantages.data(), {Shuffle(), 0, 3}, {})(advantages[2]), 1);
  EXPECT_EQ(normaliser_of(advantages.data(), {Shuffle(), 2, 3}, {})(advantages[2]), 0);
}

TEST(Batch, ListsInRunsTheStepsThatItsOrderGivesOneByOne) {
  for (const int64_t size : {1, 2, 255, 257, 1025, 5000}) {
    for (const Shuffle& order : {Shuffle(), Shuffle(size, 7)}) {
      const Batch batch{order, size / 5, size};
      int64_t next = batch.begin;
      batch.for_each_run([&](std::span<const int64_t> steps) {
        for (const int64_t step : steps) EXPECT_EQ(step, order(next++));
      });
      EXPECT_EQ(next, batch.end);
    }
  }
}

}  // namespace
}  // namespace dagpool::testing
