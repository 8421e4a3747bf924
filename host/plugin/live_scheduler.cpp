#include "host/plugin/live_scheduler.hpp"

#include <algorithm>
#include <utility>

#include "host/api/policy.hpp"
#include "host/heuristics/heuristics.hpp"
#include "host/plugin/live_round.hpp"
#include "host/support/random.hpp"

namespace dagpool {
namespace {

// A known query between two of its stages is still to be reckoned with, unless it has been this
// many ms.
constexpr Time kLongestPause = 60'000;

void check(const TaskSet& own) {
  require_range(own.stage, 0, INT32_MAX, "a stage's id");
  require_range(own.num_tasks, 1, limits::kTasksInStage, "the tasks of stage ", own.stage);
  require_range(own.running, 0, own.launched, "the running tasks of stage ", own.stage);
  require_range(own.pool_terms.weight, 1e-6, 1e10, "the weight of the pool of stage ", own.stage);
}

}  // namespace

LiveScheduler::LiveScheduler(Deployment deployment, std::optional<Time> max_wait, Time share_window)
    : policy_(deployment.policy.factory()->make(pool_)),
      history_(std::move(deployment.history)),
      recognises_(deployment.recognises),
      max_wait_(max_wait),
      shares_(share_window) {
  if (const Heuristic* heuristic = policy_->as_heuristic()) fixed_order_ = heuristic->order();
}

void LiveScheduler::begin_query(int64_t key, const Fingerprints& fingerprints, Time now) {
  forget_silent_queries(now);
  LiveQuery& query = query_of(key, now);
  if (recognises_) query.identify(fingerprints, history_.find(fingerprints));
  round_is_due_ |= query.waits();
}

void LiveScheduler::end_query(int64_t key, bool has_succeeded, Time now) {
  const auto found = queries_.find(key);
  if (found == queries_.end()) return;
  std::erase(submitting_, &found->second);
  has_drained_ |= found->second.end_unseen_stages(now, kNone);
  if (has_succeeded) found->second.teach(history_);
  drop(found);
}

LiveQuery& LiveScheduler::query_of(int64_t key, Time now) {
  const auto [place, is_new] = queries_.try_emplace(key, num_queries_, now);
  num_queries_ += is_new ? 1 : 0;
  return place->second;
}

LiveScheduler::Queries::iterator LiveScheduler::drop(Queries::iterator query) {
  if (query->second.has_run()) ++counts_[query->second.past == nullptr ? kUnknown : kRecognised];
  return queries_.erase(query);
}

// It sweeps only when the queries have grown by a tenth of the limit, so that this takes constant
// time for each.
void LiveScheduler::forget_silent_queries(Time now) {
  if (queries_.size() < next_sweep_) return;
  std::vector<Time> silent;
  for (const auto& [key, query] : queries_) {
    if (query.stages.empty()) silent.push_back(query.last_heard);
  }
  Time latest = now - kLongestSilence;
  if (silent.size() > kMostSilentQueries) {
    const auto last_to_go = silent.end() - kMostSilentQueries - 1;
    std::ranges::nth_element(silent, last_to_go);
    latest = std::max(latest, *last_to_go);
  }
  for (auto at = queries_.begin(); at != queries_.end();) {
    at = at->second.stages.empty() && at->second.last_heard <= latest ? drop(at) : std::next(at);
  }
  next_sweep_ = queries_.size() + kMostSilentQueries / 10;
}

std::span<const int32_t> LiveScheduler::offer(std::span<const TaskSet> task_sets, int32_t slots,
                                              Time now) {
  int64_t running = 0;
  for (const TaskSet& own : task_sets) {
    check(own);
    running += own.running;
  }
  // The events that count the slots may be late or lost.
  slots = static_cast<int32_t>(
      std::clamp<int64_t>(std::max<int64_t>(slots, running), 1, limits::kExecutors));
  ++counts_[kOffers];
  forget_silent_queries(now);
  follow(task_sets, now);
  if (std::exchange(round_is_due_, false)) open_round(slots, now);
  rank(task_sets, slots, now);
  shares_.keep(task_sets, slots, now, positions_);
  return positions_;
}

void LiveScheduler::follow(std::span<const TaskSet> task_sets, Time now) {
  entries_.clear();
  int32_t num_waiting = 0;
  for (const TaskSet& own : task_sets) {
    LiveQuery& query = query_of(own.query, now);
    const LiveQuery::News news = query.follow(own, now, counts_[kOffers]);
    round_is_due_ |= news.is_submitted;
    has_drained_ |= news.is_drained;
    num_waiting += own.launched < own.num_tasks ? 1 : 0;
    entries_.push_back({&query, static_cast<int32_t>(entries_.size())});
  }
  for (LiveQuery* query : submitting_) {
    has_drained_ |= query->end_unseen_stages(now, counts_[kOffers]);
  }
  round_is_due_ |= std::exchange(has_drained_, false) && num_waiting > 1;

  std::ranges::sort(entries_, {}, [](Entry entry) { return entry.query->serial; });
  submitting_.clear();
  for (const Entry entry : entries_) {
    if (submitting_.empty() || submitting_.back() != entry.query)
      submitting_.push_back(entry.query);
  }
  for (LiveQuery* query : submitting_) query->place_new_stages();
}

void LiveScheduler::open_round(int32_t slots, Time now) {
  if (fixed_order_) {
    order_ = *fixed_order_;
    return;
  }
  std::vector<std::tuple<bool, int64_t, int64_t, LiveQuery*>> by_urgency;
  for (auto& [key, query] : queries_) {
    for (LiveStage& stage : query.stages) stage.promised = 0;
    const bool pauses = query.past != nullptr && now - query.last_heard < kLongestPause;
    if (query.stages.empty() && !pauses) continue;
    by_urgency.emplace_back(!query.waits(), query.work_left(history_.mean_task()), query.serial,
                            &query);
  }
  std::ranges::sort(by_urgency);
  std::vector<LiveQuery*> queries;
  queries.reserve(by_urgency.size());
  for (const auto& each : by_urgency) queries.push_back(std::get<LiveQuery*>(each));
  if (queries.empty() || !queries.front()->waits()) return;
  order_ = hold_round(*policy_, queries, history_, now, slots, draw(0, counts_[kRounds]++));
}

void LiveScheduler::rank(std::span<const TaskSet> task_sets, int32_t slots, Time now) {
  const StarvationGuard guard{max_wait_.value_or(kNever), slots,
                              std::ranges::count_if(submitting_, &LiveQuery::waits)};
  ranks_.clear();
  positions_.clear();
  Standing own{};
  const LiveQuery* previous = nullptr;
  for (const auto [query, position] : entries_) {
    if (std::exchange(previous, query) != query) {
      own.query = query->serial;
      own.query_running = query->running();
      own.query_served = query->served;
      own.query_work_left = query->work_left(history_.mean_task());
    }
    const LiveStage& stage =
        *std::ranges::lower_bound(query->stages, task_sets[position].stage, {}, &LiveStage::id);
    // A drained stage can launch only retries and speculative copies, which its whole query waits
    // for. A broadcast that is held back would time out, and fail its query.
    if (stage.remaining() == 0 || task_sets[position].is_broadcast) {
      positions_.push_back(position);
      continue;
    }
    own.running = stage.running;
    own.promised = stage.promised;
    own.turn = stage.turn;
    own.id = stage.id;
    own.name = name_of(stage.id);
    const bool is_owed = guard.owes(now - query->arrival, own.query_running);
    ranks_.push_back(is_owed ? StarvationGuard::rank_of(own, position)
                             : rank_in(order_, own, position));
  }
  std::ranges::sort(positions_);
  if (ranks_.empty()) return;
  std::ranges::sort(ranks_);
  for (const Rank& each : ranks_) positions_.push_back(each.stage);
  counts_[kOwed] += ranks_.front().second < 0 ? 1 : 0;
}

int64_t LiveScheduler::count(Counter counter) const {
  if (counter == kLiveQueries) return std::ssize(queries_);
  return counter == kHistorySize ? std::ssize(history_) : counts_.at(counter);
}

}  // namespace dagpool
