#include "host/plugin/pool_shares.hpp"

#include <algorithm>

namespace dagpool {

void PoolShares::keep(std::span<const TaskSet> task_sets, int32_t slots, Time now,
                      std::vector<int32_t>& positions) {
  settle(now);
  int32_t num_free = slots;
  for (const TaskSet& own : task_sets) {
    Account& pool = *of_task_set_.emplace_back(&accounts_[own.pool]);
    if (pool.place == kNone) {
      const double lag = now - pool.seen <= window_ ? pool.lag : 0;
      pool = {lag, now, static_cast<int32_t>(present_.size()), own.pool_terms};
      present_.push_back(&pool);
    }
    pool.held += own.running;
    pool.demand += own.running + own.pending();
    num_free -= own.running;
  }
  divide(slots);
  if (present_.size() > 1) {
    std::ranges::stable_sort(positions, {}, [&](int32_t at) {
      return is_owed(*of_task_set_[at]) ? of_task_set_[at]->place : INT32_MAX;
    });
  }
  // No offer shows what the last one has launched until time has passed, so it is foreseen.
  for (const int32_t at : positions) {
    const int32_t launched = std::min(std::max(num_free, 0), task_sets[at].pending());
    of_task_set_[at]->held += launched;
    num_free -= launched;
  }
}

// Adds the time since the last offer to the lags. A pool that is idle for a window starts anew.
void PoolShares::settle(Time now) {
  for (Account* pool : present_) {
    const auto elapsed = static_cast<double>(now - std::exchange(pool->seen, now));
    pool->lag = std::max(pool->lag + (pool->share - pool->held) * elapsed, 0.0);
    pool->place = kNone;
  }
  present_.clear();
  of_task_set_.clear();
  if (now < next_sweep_) return;
  std::erase_if(accounts_, [&](const auto& entry) { return now - entry.second.seen > window_; });
  next_sweep_ = now + window_;
}

// What the modest pools leave of their weighted parts goes to the others.
void PoolShares::divide(int32_t slots) {
  std::ranges::sort(present_, {}, [](const Account* pool) {
    return std::pair(pool->demand / pool->terms.weight, pool->place);
  });
  double weights = 0;
  for (const Account* pool : present_) weights += pool->terms.weight;
  double left = slots;
  for (Account* pool : present_) {
    pool->share = std::min(pool->demand, left * pool->terms.weight / weights);
    left -= pool->share;
    weights -= pool->terms.weight;
  }
}

bool PoolShares::is_owed(const Account& pool) const {
  const bool lags = pool.lag >= pool.share * static_cast<double>(window_) && pool.held < pool.share;
  return window_ == 0 || lags || pool.held < pool.terms.min_share;
}

}  // namespace dagpool
