#include "host/plugin/query_history.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace dagpool {

QueryHistory::QueryHistory(const QueryHistory& other)
    : by_use_(other.by_use_),
      num_stages_(other.num_stages_),
      mean_tasks_(other.mean_tasks_),
      mean_work_(other.mean_work_),
      num_weighed_(other.num_weighed_) {
  for (auto at = by_use_.begin(); at != by_use_.end(); ++at) by_fingerprint_[at->fingerprint] = at;
}

QueryHistory::Match QueryHistory::find(const Fingerprints& fingerprints) {
  for (const int64_t fingerprint : fingerprints) {
    const auto found = by_fingerprint_.find(fingerprint);
    if (found == by_fingerprint_.end()) continue;
    by_use_.splice(by_use_.begin(), by_use_, found->second);
    return {found->second->query, fingerprint == fingerprints[0]};
  }
  return {};
}

void QueryHistory::remember(int64_t fingerprint, std::shared_ptr<const PastQuery> query) {
  if (const auto old = by_fingerprint_.find(fingerprint); old != by_fingerprint_.end()) {
    forget(old->second);
  }
  num_stages_ += query->size();
  by_use_.push_front({fingerprint, std::move(query)});
  by_fingerprint_[fingerprint] = by_use_.begin();
  while (size() > kMostFingerprints || num_stages_ > kMostStages) forget(std::prev(by_use_.end()));
}

void QueryHistory::forget(std::list<Entry>::iterator entry) {
  num_stages_ -= entry->query->size();
  by_fingerprint_.erase(entry->fingerprint);
  by_use_.erase(entry);
}

void QueryHistory::weigh(double num_tasks, double work, double count) {
  constexpr double kMemory = 1000;  // queries
  num_weighed_ = std::min(num_weighed_ + count, kMemory);
  const double share = std::min(count / num_weighed_, 1.0);
  mean_tasks_ = std::lerp(mean_tasks_, num_tasks, share);
  mean_work_ = std::lerp(mean_work_, work, share);
}

}  // namespace dagpool
