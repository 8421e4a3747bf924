#include "host/observation/action_space.hpp"

#include <gmock/gmock.h>

#include <valarray>

#include "host/observation/arrays.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

constexpr int32_t kMaxJobs = 8;
constexpr int32_t kMaxRows = 48;

std::valarray<bool> action_mask(const Observation& seen, const EnvConfig& env,
                                const ActionSpace& actions) {
  const ClusterView cluster = cluster_of(env);
  const Padding padding = Padding::for_workload(*env.workload, kMaxJobs, kMaxRows);
  std::vector<int64_t> job_ptr(kMaxJobs + 1), supply(kMaxJobs), numbers(2);
  std::valarray<bool> stage_mask(kMaxRows), mask(actions.num_flat());
  std::valarray<bool> class_mask(kMaxRows * 3);
  std::vector<float> unread(kMaxRows * 3);
  std::vector<int64_t> unread_counts(3);
  GraphArrays to{.job_ptr = job_ptr.data(),
                 .stage_mask = &stage_mask[0],
                 .supply = supply.data(),
                 .committable = &numbers[0],
                 .source_job = &numbers[1],
                 .action_mask = &mask[0]};
  if (seen.has_classes()) {
    to.class_mask = &class_mask[0];
    to.class_size = to.class_committable = unread_counts.data();
    to.class_factor = to.stage_memory = to.stage_wait = unread.data();
    to.class_wait = to.class_queue = to.class_work = unread.data();
  }
  write_padded(Frame::of(seen, cluster.dags), cluster, padding, actions, to, 0);
  return mask;
}

// Returns how many actions are legal.
int check_every_action(const Observation& seen, const EnvConfig& env, bool allows_stageless) {
  const ActionSpace::Options options{allows_stageless, false, kMaxRows, env.num_executors};
  const ActionSpace actions = actions_of(env.rules).with(options);
  const ActionSpace clipping = actions.with({allows_stageless, true, kMaxRows, env.num_executors});
  const std::valarray<bool> mask = action_mask(seen, env, actions);
  int num_legal = 0;
  for (int64_t action = -1; action <= actions.num_flat(); ++action) {
    EXPECT_TRUE(mask[actions.to_flat(seen, clipping.from_flat(seen, action))]) << action;
    if (action < 0 || action == actions.num_flat() || !mask[action]) {
      EXPECT_THROW((void)actions.from_flat(seen, action), std::invalid_argument) << action;
      continue;
    }
    const Decision decision = actions.from_flat(seen, action);
    const Action named = actions.to_action(seen, decision);
    EXPECT_EQ(actions.to_flat(seen, decision), action);
    EXPECT_EQ(actions.from_action(seen, named.stage_idx, named.num_exec, named.class_idx),
              decision);
    ++num_legal;
  }
  return num_legal;
}

TEST(ActionSpace, TheMaskHoldsJustWhatIsAcceptedAndBothNumberingsAgree) {
  for (int seed = 0; seed < 8; ++seed) {
    const bool is_spark = seed % 2 == 1;
    const EnvConfig env{.workload = random_workload(seed, 6),
                        .num_executors = 1 + seed % 5,
                        .job_arrival_cap = 3,
                        .num_initial_jobs = 3,
                        .rules = is_spark ? Rules::kSpark : Rules::kDecima};
    Simulator simulator(env, 1);
    simulator.reset(0, {});
    for (int step = 0; step < 4 && simulator.status(0) == Status::kRunning; ++step) {
      std::vector<std::byte> memory(simulator.observation_bytes(0));
      const Observation& seen = *simulator.observe(0, memory.data());
      const int with_stage = seen.num_schedulable * seen.committable;
      EXPECT_EQ(check_every_action(seen, env, false), with_stage);
      EXPECT_EQ(check_every_action(seen, env, true), with_stage + (is_spark ? 6 : 1));
      simulator.step(0, Decision{0, 1});
    }
  }
}

TEST(ActionSpace, WithClassesTheMaskHoldsEachPairsCounts) {
  for (int seed = 0; seed < 9; ++seed) {
    const EnvConfig env = with_classes({.job_arrival_cap = 3, .num_initial_jobs = 3},
                                       kAllRules.at(seed % 3), seed, 6);
    Simulator simulator(env, 1);
    simulator.show_facts();
    simulator.reset(0, {});
    for (int step = 0; step < 8 && simulator.status(0) == Status::kRunning; ++step) {
      std::vector<std::byte> memory(simulator.observation_bytes(0));
      const Observation& seen = *simulator.observe(0, memory.data());
      int expected = 0;
      for (const Pair& pair : std::span(seen.pairs(), seen.num_schedulable)) {
        expected += seen.class_facts()[pair.of_class].most_executors();
      }
      EXPECT_EQ(check_every_action(seen, env, false), expected);
      simulator.step(0, Decision{seen.num_schedulable - 1, 1});
    }
  }
}

TEST(ActionSpace, OrdersHaveTheNumbersThatUsersKnow) {
  const ActionSpace actions = actions_of(Rules::kSpark);
  EXPECT_EQ(actions.to_action({}, Decision::decline(7)).stage_idx, kDecline);
  for (const Order order :
       {Order::kFifo, Order::kFair, Order::kFairPools, Order::kLeastServed, Order::kLeastLeft}) {
    EXPECT_EQ(actions.to_action({}, Decision::follow(order)).stage_idx,
              static_cast<int32_t>(order));
  }
}

}  // namespace
}  // namespace dagpool::testing
