// The engine's side of the plug-in: it follows a real Spark driver, and puts its stages in the
// order that SparkRules would. It does no I/O, and one thread at a time may use it.
#pragma once

#include <span>

#include "host/observation/scheduler.hpp"
#include "host/plugin/deployment.hpp"
#include "host/plugin/live_query.hpp"
#include "host/plugin/pool_shares.hpp"
#include "host/support/thread_pool.hpp"

namespace dagpool {

class LiveScheduler {
 public:
  // Spark may lose the event of a query's end. So one without a submitted stage is forgotten after
  // this many ms, or sooner if there are too many.
  static constexpr Time kLongestSilence = 3'600'000;
  static constexpr size_t kMostSilentQueries = 2000;

  // Engine.java names these in the same order.
  enum Counter : uint8_t {
    kOffers,
    kRounds,
    kOwed,        // offers in which a query came first because of max_wait
    kRecognised,  // queries that ran a stage and were in the history
    kUnknown,     // and those that were not
    kLiveQueries,
    kHistorySize,
    kNumCounters
  };

  LiveScheduler(Deployment deployment, std::optional<Time> max_wait, Time share_window = 0);

  // Times are ms on any steady clock. Either call may come late, or not at all.
  void begin_query(int64_t key, const Fingerprints& fingerprints, Time now);
  void end_query(int64_t key, bool has_succeeded, Time now);

  // Takes all submitted stages, the waiting ones in Spark's order, and returns their positions in
  // ours, in which each pool keeps its share. That holds until the next call.
  std::span<const int32_t> offer(std::span<const TaskSet> task_sets, int32_t slots, Time now);

  [[nodiscard]] int64_t count(Counter counter) const;
  QueryHistory& history() { return history_; }

 private:
  using Queries = std::unordered_map<int64_t, LiveQuery>;

  LiveQuery& query_of(int64_t key, Time now);
  Queries::iterator drop(Queries::iterator query);
  void forget_silent_queries(Time now);
  void follow(std::span<const TaskSet> task_sets, Time now);
  void open_round(int32_t slots, Time now);
  void rank(std::span<const TaskSet> task_sets, int32_t slots, Time now);

  ThreadPool pool_{1};
  std::unique_ptr<Scheduler> policy_;
  std::optional<Order> fixed_order_;  // if that is all that the policy is
  QueryHistory history_;
  bool recognises_;
  std::optional<Time> max_wait_;
  PoolShares shares_;

  Queries queries_;
  std::vector<LiveQuery*> submitting_;  // those with a submitted stage, in order of arrival
  int64_t num_queries_ = 0;             // ever
  size_t next_sweep_ = 0;               // at this many queries
  bool round_is_due_ = false;
  bool has_drained_ = false;  // whether a stage has run out of tasks since the last offer
  Order order_ = Order::kFair;
  std::array<int64_t, kNumCounters> counts_{};

  // Of the present offer.
  struct Entry {
    LiveQuery* query;
    int32_t position;
  };
  std::vector<Entry> entries_;  // by query
  std::vector<Rank> ranks_;
  std::vector<int32_t> positions_;
};

}  // namespace dagpool
