// The plug-in's engine against the simulator, and against a Spark that misbehaves.
#include "host/plugin/live_scheduler.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "host/api/policy.hpp"
#include "host/network/simd_network.hpp"
#include "tests/support/workloads.hpp"

namespace dagpool::testing {
namespace {

using ::testing::ElementsAre;

// Every task of a stage takes the same time, so that a replay needs no draws. The stages of a job
// differ in their numbers of tasks, so that each can be told from the others.
std::vector<TemplateSpec> random_jobs(RandomStream& random) {
  std::vector<TemplateSpec> jobs(5);
  for (TemplateSpec& job : jobs) {
    for (int32_t index = 0, count = random.between(1, 4); index < count; ++index) {
      std::vector<int32_t> parents;
      for (int32_t earlier = 0; earlier < index; ++earlier) {
        if (random.chance(0.5)) parents.push_back(earlier);
      }
      job.stages.push_back(plain_stage(parents, 1 + index + 4 * random.between(0, 4),
                                       random.between(10'000, 900'000)));
    }
  }
  return jobs;
}

// The rules of docs/spark.md, with a LiveScheduler in the place of the order.
class ToySpark {
 public:
  ToySpark(const EnvConfig& config, const std::vector<TemplateSpec>& jobs, LiveScheduler& driver)
      : config_(config), jobs_(jobs), driver_(driver) {}

  // Returns when each query ends.
  std::vector<Time> run() {
    const std::vector<Arrival>& arrivals = config_.workload->recorded_arrivals();
    ends_.resize(arrivals.size());
    for (size_t next = 0; next < arrivals.size() || !tasks_.empty();) {
      now_ = std::min(next < arrivals.size() ? arrivals[next].time : kNever,
                      tasks_.empty() ? kNever : tasks_.begin()->first);
      while (!tasks_.empty() && tasks_.begin()->first == now_) {
        --stages_[tasks_.extract(tasks_.begin()).mapped()].set.running;
        offer();
      }
      if (next < arrivals.size() && arrivals[next].time == now_) {
        arrive(arrivals[next].dag, next);
        ++next;
      }
      if (submit()) offer();
    }
    return ends_;
  }

 private:
  struct Stage {
    [[nodiscard]] bool has_ended() const {
      return set.launched == set.num_tasks && set.running == 0;
    }

    TaskSet set;
    const StageSpec* spec;
    int64_t first_of_query;
    bool is_submitted = false;
  };

  void arrive(TemplateId dag, size_t number) {
    const auto query = static_cast<int64_t>(number);
    driver_.begin_query(query, {dag, dag}, now_);
    const int64_t first = std::ssize(stages_);
    for (const StageSpec& spec : jobs_[dag].stages) {
      stages_.push_back({{query, std::ssize(stages_), spec.num_tasks, 0, 0}, &spec, first});
    }
  }

  bool submit() {
    bool has_submitted = false;
    for (Stage& stage : stages_) {
      const auto has_ended = [&](int32_t at) {
        return stages_[stage.first_of_query + at].has_ended();
      };
      if (stage.is_submitted || !std::ranges::all_of(stage.spec->parents, has_ended)) continue;
      has_submitted = stage.is_submitted = true;
    }
    return has_submitted;
  }

  // As in the simulator, the round that a drained stage opens comes at once.
  void offer() {
    for (bool has_drained = true; std::exchange(has_drained, false);) {
      std::vector<TaskSet> sets;
      for (const Stage& stage : stages_) {
        if (stage.is_submitted && !stage.has_ended()) sets.push_back(stage.set);
      }
      for (const int32_t position : driver_.offer(sets, config_.num_executors, now_)) {
        Stage& stage = stages_[sets[position].stage];
        while (stage.set.launched < stage.set.num_tasks &&
               std::ssize(tasks_) < config_.num_executors) {
          const Time end = now_ + stage.spec->levels.begin()->second.rest[0];
          tasks_.emplace(end, stage.set.stage);
          ends_[stage.set.query] = std::max(ends_[stage.set.query], end);
          ++stage.set.running;
          has_drained |= ++stage.set.launched == stage.set.num_tasks;
        }
      }
    }
  }

  const EnvConfig& config_;
  const std::vector<TemplateSpec>& jobs_;
  LiveScheduler& driver_;
  Time now_ = 0;
  std::vector<Stage> stages_;
  std::multimap<Time, int64_t> tasks_;
  std::vector<Time> ends_;
};

Policy relative_network() {
  return Policy(std::make_shared<Policy::Factory>(Policy::Factory{[](ThreadPool& pool) {
    const Architecture architecture(8, {{8}}, {{16}}, Variant::kRelative);
    auto network = std::make_unique<SimdNetwork>(architecture, pool);
    network->set_weights(architecture.initial_weights(3));
    network->set_greedy(true);
    return network;
  }}));
}

QueryHistory history_of(const EnvConfig& config, const std::vector<TemplateSpec>& jobs) {
  QueryHistory history;
  double mean_tasks = 0;  // to the last bit as the workload has it, which decides ties
  for (const TemplateSpec& job : jobs) {
    double tasks = 0;
    for (const StageSpec& stage : job.stages) tasks += stage.num_tasks;
    mean_tasks += config.workload->shares()[0] * tasks;
  }
  history.weigh(mean_tasks, config.workload->mean_work());
  for (int64_t dag = 0; config.knowledge == Knowledge::kHistory && dag < std::ssize(jobs); ++dag) {
    PastQuery past;
    for (const StageSpec& stage : jobs[dag].stages) {
      past.push_back({stage.num_tasks, 1.0 * stage.levels.begin()->second.rest[0], stage.parents});
    }
    history.remember(dag, std::make_shared<const PastQuery>(past));
  }
  return history;
}

void expect_as_simulated(const Policy& policy, EnvConfig config, uint64_t seed) {
  RandomStream random(seed);
  const std::vector<TemplateSpec> jobs = random_jobs(random);
  std::vector<Arrival> arrivals{{0, 0}};
  while (arrivals.size() < 12) {
    arrivals.push_back({arrivals.back().time + random.between(1, 2'000'000), random.between(0, 4)});
  }
  config.workload = std::make_shared<const Workload>("test", std::vector{1}, jobs, arrivals);
  config.num_executors = random.between(2, 9);
  config.arrivals = ArrivalMode::kRecorded;
  config.rules = Rules::kSpark;

  ThreadPool pool(1);
  Rollouts rollouts(config, {.recording = Recording::kJobs}, pool, 1);
  rollouts.begin();
  rollouts.play(*policy.factory()->make(pool));
  std::vector<Time> simulated;
  for (const JobRecord& job : rollouts.jobs()) simulated.push_back(job.completion);

  LiveScheduler driver({policy, history_of(config, jobs)}, config.max_wait);
  EXPECT_EQ(ToySpark(config, jobs, driver).run(), simulated) << "seed " << seed;
}

TEST(LiveScheduler, ServesQueriesAsTheSimulatorDoes) {
  std::map<std::string, Policy> policies{{"network", relative_network()}};
  for (const char* rule :
       {"fifo", "fair", "fair-pools", "least-served", "least-left", "sjf-capped"}) {
    policies.emplace(rule, Policy::heuristic(rule));
  }
  for (const auto& [name, policy] : policies) {
    for (uint64_t seed = 0; seed < 24; ++seed) {
      SCOPED_TRACE(name);
      const bool knows = seed % 2 == 0;
      expect_as_simulated(policy,
                          {.knowledge = knows ? Knowledge::kHistory : Knowledge::kDriver,
                           .max_wait = seed % 3 == 0 ? std::optional(1'500'000) : std::nullopt,
                           .revise_estimates = !knows},
                          seed);
    }
  }
}

LiveScheduler least_left(std::optional<Time> max_wait = std::nullopt) {
  return {{Policy::heuristic("least-left"), {}}, max_wait};
}

TEST(LiveScheduler, AnOldQueryIsOwedAnEvenShareAndNoMore) {
  LiveScheduler driver = least_left(1000);
  driver.begin_query(1, {1, 1}, 0);
  const auto order = [&](int32_t running, Time now) {
    return driver.offer(std::array<TaskSet, 2>{{{1, 1, 900, running, running}, {2, 2, 9, 0, 0}}}, 6,
                        now);
  };
  EXPECT_THAT(order(0, 999), ElementsAre(1, 0));
  EXPECT_THAT(order(2, 1000), ElementsAre(0, 1));
  EXPECT_THAT(order(3, 1001), ElementsAre(1, 0));
  EXPECT_EQ(driver.count(LiveScheduler::kOwed), 1);
}

// One pool has an endless stage. The other has small ones, which least-left would always prefer.
// Every task takes 100 ms, and this returns how many of the endless stage's have run.
int32_t tasks_of_large_pool(int32_t slots, PoolTerms terms, Time window, Time until) {
  LiveScheduler driver({Policy::heuristic("least-left"), {}}, std::nullopt, window);
  int32_t launched = 0;
  std::vector<bool> has_large(slots);
  for (Time now = 0, id = 2; now < until; now += 100) {
    for (int32_t slot = 0; slot < slots; ++slot, ++id) {
      has_large[slot] = false;
      const auto running = static_cast<int32_t>(std::ranges::count(has_large, true));
      const int32_t others = slots - 1 - running;
      const std::array<TaskSet, 2> sets{{{1, 1, 1'000'000, launched, running, 7, false, terms},
                                         {id, id, 2 * slots, others, others, 8}}};
      has_large[slot] = driver.offer(sets, slots, now)[0] == 0;
      launched += has_large[slot] ? 1 : 0;
    }
  }
  return launched;
}

TEST(LiveScheduler, APoolFallsBehindItsShareByAWindowAndNoMore) {
  EXPECT_EQ(tasks_of_large_pool(8, {}, 5000, 5000), 0);
  EXPECT_EQ(tasks_of_large_pool(8, {.min_share = 2}, 5000, 1000), 2 * 10);
  for (const int32_t slots : {1, 5, 8}) {
    for (const double weight : {0.25, 1.0, 3.0}) {
      const double owed = slots * weight / (weight + 1) * (60'000 - 5000) / 100;
      EXPECT_NEAR(tasks_of_large_pool(slots, {weight}, 5000, 60'000), owed, slots);
    }
  }
}

TEST(LiveScheduler, WhatTwoDriversHaveLearntIsKeptTogether) {
  const std::string file = ::testing::TempDir() + concat("learnt-", getpid(), ".json");
  for (const int64_t key : {1, 2}) {
    LiveScheduler driver = least_left();
    driver.begin_query(key, {key, -key}, 0);
    driver.offer(std::array<TaskSet, 1>{{{key, 1, 4, 4, 4}}}, 4, 0);
    driver.end_query(key, true, 300 * key);
    add_to_learnt(file, driver.history());
  }
  QueryHistory both = read_learnt(file);
  EXPECT_EQ(both.size(), 4);
  EXPECT_EQ(both.find({1, 0}).query->at(0).task, 300);
  EXPECT_EQ(both.find({0, -2}).query->at(0).task, 600);

  std::ofstream(file) << "mine";
  EXPECT_THROW(add_to_learnt(file, both), std::invalid_argument);
  EXPECT_EQ(std::filesystem::file_size(file), 4);
  std::filesystem::remove(file);
}

TEST(LiveScheduler, LearnsFromASuccessEvenIfItsBeginningComesLate) {
  for (const bool succeeds : {false, true}) {
    LiveScheduler driver = least_left();
    driver.offer(std::array<TaskSet, 1>{{{1, 1, 1, 0, 0}}}, 1, 0);
    driver.offer(std::array<TaskSet, 1>{{{1, 2, 50, 0, 0}}}, 1, 10);
    driver.begin_query(1, {7, 8}, 20);
    driver.end_query(1, succeeds, 5000);
    // Its plan has other numbers this time.
    driver.begin_query(2, {9, 8}, 6000);
    EXPECT_EQ(driver.offer(std::array<TaskSet, 2>{{{2, 3, 1, 0, 0}, {3, 4, 5, 0, 0}}}, 1, 6000)[0],
              succeeds ? 1 : 0);
  }
}

TEST(LiveScheduler, ARunThatSkipsStagesDoesNotMakeTheNextLookSmall) {
  QueryHistory history;
  history.remember(7, std::make_shared<const PastQuery>(PastQuery{{1, 10, {}}, {900, 1e6, {0}}}));
  LiveScheduler driver({Policy::heuristic("least-left"), std::move(history)}, std::nullopt);
  driver.begin_query(1, {7, 7}, 0);
  driver.offer(std::array<TaskSet, 1>{{{1, 1, 1, 0, 0}}}, 1, 0);
  driver.end_query(1, true, 10);
  driver.begin_query(2, {7, 7}, 20);
  EXPECT_THAT(driver.offer(std::array<TaskSet, 2>{{{2, 2, 1, 0, 0}, {3, 3, 5, 0, 0}}}, 1, 20),
              ElementsAre(1, 0));
}

TEST(LiveScheduler, AQueryWithOtherNumbersIsScaledByItsFirstStage) {
  QueryHistory history;
  history.remember(8, std::make_shared<const PastQuery>(PastQuery{{2, 10, {}}, {1, 1000, {0}}}));
  LiveScheduler driver({Policy::heuristic("least-left"), std::move(history)}, std::nullopt);
  driver.begin_query(1, {7, 8}, 0);
  // It has 10,200 ms left, and not 1,200. The other has five tasks of the usual second.
  EXPECT_THAT(driver.offer(std::array<TaskSet, 2>{{{1, 1, 20, 0, 0}, {2, 2, 5, 0, 0}}}, 1, 0),
              ElementsAre(1, 0));
}

// Ten times as large as before, its first two stages have the tasks that its last had.
TEST(LiveScheduler, AQueryWithOtherNumbersIsFollowedByItsShape) {
  QueryHistory history;
  const PastQuery past{{1, 10, {}}, {1, 10, {0}}, {10, 10'000, {1}}};
  history.remember(8, std::make_shared<const PastQuery>(past));
  LiveScheduler driver({Policy::heuristic("least-left"), std::move(history)}, std::nullopt);
  driver.begin_query(1, {7, 8}, 0);
  // It has 1,000 s left all along. One rival has 500 s, and the other 2,000 s.
  for (const int64_t stage : {1, 2}) {
    const std::array<TaskSet, 3> sets{
        {{1, stage, 10, 0, 0}, {2, 8, 500, 0, 0}, {3, 9, 2000, 0, 0}}};
    EXPECT_THAT(driver.offer(sets, 10, 10 * (stage - 1)), ElementsAre(1, 0, 2)) << stage;
  }
}

// The offer that a task's end brings about races with the threads that take its stage away and
// report its query's end.
TEST(LiveScheduler, ADrainedStageOpensARoundWhoeverWinsTheRace) {
  for (const std::string_view first : {"offer", "stage's end", "query's end"}) {
    LiveScheduler driver({Policy::heuristic("sjf-capped"), {}}, std::nullopt);
    std::vector<TaskSet> sets{{1, 1, 50, 0, 0}, {2, 2, 5, 0, 0}, {3, 3, 1, 0, 0}};
    ASSERT_EQ(driver.offer(sets, 1, 0)[0], 2);
    sets.back().launched = 1;
    if (first != "offer") sets.pop_back();
    if (first == "query's end") driver.end_query(3, true, 10);
    EXPECT_EQ(driver.offer(sets, 1, 10)[sets.size() - 2], 1) << first;
    EXPECT_EQ(driver.count(LiveScheduler::kRounds), 2) << first;
  }
}

TEST(LiveScheduler, KeepsNoMoreAfter100000QueriesThoughEndsAreLost) {
  LiveScheduler driver = least_left();
  for (int64_t query = 0; query < 100'000; ++query) {
    driver.begin_query(query, {query, -query}, query);
    driver.offer(std::array<TaskSet, 1>{{{query, query, 1, 0, 0}}}, 1, query);
    if (query % 2 == 0) driver.end_query(query, true, query + 1);
  }
  EXPECT_LE(driver.count(LiveScheduler::kLiveQueries),
            LiveScheduler::kMostSilentQueries * 11 / 10 + 2);
  EXPECT_EQ(driver.count(LiveScheduler::kHistorySize), QueryHistory::kMostFingerprints);
}

// Stages come and go, their counts jump as retries make them, and queries are taken for others.
TEST(LiveScheduler, AnyReportsGiveAnOrderOfAllStages) {
  for (const Policy& policy : {relative_network(), Policy::heuristic("weighted-fair")}) {
    LiveScheduler driver({policy, {}}, 50);
    RandomStream random(1);
    for (Time now = 0; now < 1500; ++now) {
      const int64_t query = random.between(0, 60);
      if (random.chance(0.5)) driver.begin_query(query, {query % 7, query % 3}, now);
      if (random.chance(0.3)) driver.end_query(random.between(0, 60), random.chance(0.8), now);
      std::vector<TaskSet> sets;
      for (int64_t stage = 0, count = random.between(0, 120); stage < count; ++stage) {
        const int32_t launched = random.between(0, 12);
        if (random.chance(0.2)) continue;
        sets.push_back(
            {stage % 50, stage, random.between(1, 20), launched, random.between(0, launched)});
      }
      const auto order = driver.offer(sets, random.between(0, 9), now);
      std::vector<int32_t> sorted(order.begin(), order.end());
      std::ranges::sort(sorted);
      std::vector<int32_t> all(sets.size());
      std::iota(all.begin(), all.end(), 0);
      ASSERT_EQ(sorted, all);
    }
    EXPECT_GT(driver.count(LiveScheduler::kRecognised), 0);
  }
}

}  // namespace
}  // namespace dagpool::testing
