// What the plug-in remembers of the queries that have ended, in earlier applications and this one.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

namespace dagpool {

// Hashes of a query's plan or DAG: first with its numbers, and then without them.
using Fingerprints = std::array<int64_t, 2>;

struct PastStage {
  int32_t num_tasks;
  double task;                   // ms
  std::vector<int32_t> parents;  // all before it
};

using PastQuery = std::vector<PastStage>;

class QueryHistory {
 public:
  // Past either of the first two, the fingerprint that has gone unused the longest is forgotten.
  static constexpr size_t kMostFingerprints = 20'000;
  static constexpr size_t kMostStages = 400'000;
  static constexpr size_t kMostStagesInQuery = 1000;

  QueryHistory() = default;
  QueryHistory(const QueryHistory& other)
      : by_use_(other.by_use_),
        num_stages_(other.num_stages_),
        mean_tasks_(other.mean_tasks_),
        mean_work_(other.mean_work_),
        num_weighed_(other.num_weighed_) {
    for (auto at = by_use_.begin(); at != by_use_.end(); ++at)
      by_fingerprint_[at->fingerprint] = at;
  }
  QueryHistory(QueryHistory&&) = default;

  struct Match {
    std::shared_ptr<const PastQuery> query;  // null if neither fingerprint is known
    bool is_exact = false;
  };
  Match find(const Fingerprints& fingerprints) {
    for (const int64_t fingerprint : fingerprints) {
      const auto found = by_fingerprint_.find(fingerprint);
      if (found == by_fingerprint_.end()) continue;
      by_use_.splice(by_use_.begin(), by_use_, found->second);
      return {found->second->query, fingerprint == fingerprints[0]};
    }
    return {};
  }

  void remember(int64_t fingerprint, std::shared_ptr<const PastQuery> query) {
    if (const auto old = by_fingerprint_.find(fingerprint); old != by_fingerprint_.end()) {
      forget(old->second);
    }
    num_stages_ += query->size();
    by_use_.push_front({fingerprint, std::move(query)});
    by_fingerprint_[fingerprint] = by_use_.begin();
    while (size() > kMostFingerprints || num_stages_ > kMostStages)
      forget(std::prev(by_use_.end()));
  }

  // Calls visit(fingerprint, query), from the one that has gone unused the longest.
  template <class Visit>
  void for_each(const Visit& visit) const {
    // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile views.
    for (auto at = by_use_.rbegin(); at != by_use_.rend(); ++at) visit(at->fingerprint, at->query);
  }

  // What the other knows takes the place of what this does.
  void update(const QueryHistory& later) {
    later.for_each([&](int64_t fingerprint, const auto& query) { remember(fingerprint, query); });
    if (later.num_weighed_ == 0) return;
    num_weighed_ = 0;
    weigh(later.mean_tasks_, later.mean_work_, later.num_weighed_);
  }

  [[nodiscard]] size_t size() const { return by_fingerprint_.size(); }

  // Adds to the means, as `count` queries of this size.
  void weigh(double num_tasks, double work, double count = 1) {
    constexpr double kMemory = 1000;  // queries
    num_weighed_ = std::min(num_weighed_ + count, kMemory);
    const double share = std::min(count / num_weighed_, 1.0);
    mean_tasks_ = std::lerp(mean_tasks_, num_tasks, share);
    mean_work_ = std::lerp(mean_work_, work, share);
  }

  // In ms. They stand for the size of a query that is not known.
  [[nodiscard]] double mean_task() const { return mean_work_ / mean_tasks_; }
  [[nodiscard]] double mean_work() const { return mean_work_; }
  [[nodiscard]] double mean_tasks() const { return mean_tasks_; }
  [[nodiscard]] double num_weighed() const { return num_weighed_; }

 private:
  struct Entry {
    int64_t fingerprint;
    std::shared_ptr<const PastQuery> query;
  };

  void forget(std::list<Entry>::iterator entry) {
    num_stages_ -= entry->query->size();
    by_fingerprint_.erase(entry->fingerprint);
    by_use_.erase(entry);
  }

  std::list<Entry> by_use_;  // the latest first
  std::unordered_map<int64_t, std::list<Entry>::iterator> by_fingerprint_;
  size_t num_stages_ = 0;
  // These hold only until the first query has ended.
  double mean_tasks_ = 100;
  double mean_work_ = 100'000;
  double num_weighed_ = 0;
};

}  // namespace dagpool
