#include "host/cluster/event_queues.hpp"

#include <algorithm>
#include <bit>

namespace dagpool {
namespace {

// After a tree's rebase there must be room for many more events than there are executors.
static_assert(limits::kExecutors <= 1 << 15);
// The longest delay is a task and a warm-up.
static_assert(int64_t{2} * limits::kDuration < TreeKeys::kMaxOffset);

EventLoop choose_loop(int num_executors, Time longest_delay, const EventLoops& loops) {
  for (const EventLoop& loop : loops.sorted) {
    if (num_executors <= loop.rows * loop.lanes && longest_delay <= SortedKeys::kMaxOffset) {
      return loop;
    }
  }
  return loops.tree;
}

}  // namespace

namespace portable {
extern const EventLoops kEventLoops;
}
namespace avx2 {
extern const EventLoops kEventLoops;
}
namespace avx512 {
extern const EventLoops kEventLoops;
}

const EventLoops& event_loops([[maybe_unused]] InstructionSet set) {
#ifdef __x86_64__
  if (set == InstructionSet::kAvx512) return avx512::kEventLoops;
  if (set == InstructionSet::kAvx2) return avx2::kEventLoops;
#endif
  return portable::kEventLoops;
}

EventQueues::EventQueues(int num_envs, int num_executors, Time longest_delay,
                         const EventLoops& loops)
    : loop_(choose_loop(num_executors, longest_delay, loops)),
      capacity_(are_trees() ? static_cast<int32_t>(std::bit_ceil<uint32_t>(num_executors))
                            : loop_.rows * loop_.lanes),
      max_offset_(are_trees() ? TreeKeys::kMaxOffset : SortedKeys::kMaxOffset),
      max_order_(UINT32_MAX - uint64_t{1} * capacity_ * capacity_),
      states_(num_envs),
      new_(num_executors) {
  const size_t bytes =
      capacity_ * (are_trees() ? 2 * sizeof(TreeKeys::Key) : sizeof(SortedKeys::Key));
  lines_in_queue_ = (bytes + sizeof(Line) - 1) / sizeof(Line);
  lines_.resize(num_envs * lines_in_queue_);
  if (are_trees()) sorted_.reserve(capacity_);
  for (int env = 0; env < num_envs; ++env) reset(env);
}

void EventQueues::reset(int env) {
  if (are_trees()) {
    std::fill_n(static_cast<TreeKeys::Key*>(keys(env)), 2 * capacity_, TreeKeys::kNoEvent);
  } else {
    std::fill_n(static_cast<SortedKeys::Key*>(keys(env)), capacity_, SortedKeys::kNoEvent);
  }
  states_[env] = {};
  num_new_ = 0;
}

template <class Visit>
void EventQueues::for_each_pending(int env, std::vector<TreeKeys::Key>& scratch,
                                   const Visit& visit) const {
  const Time base = states_[env].base;
  if (are_trees()) {
    const auto* leaves = reinterpret_cast<const TreeKeys::Key*>(memory(env).data()) + capacity_;
    scratch.assign(leaves, leaves + capacity_);
    std::erase(scratch, TreeKeys::kNoEvent);
    std::sort(scratch.begin(), scratch.end());
    for (const TreeKeys::Key key : scratch) visit(event_of(key, base));
    return;
  }
  const auto* list = reinterpret_cast<const SortedKeys::Key*>(memory(env).data());
  for (int32_t place = 0; place < capacity_; ++place) {
    const SortedKeys::Key key = list[place % loop_.rows * loop_.lanes + place / loop_.rows];
    if (key == SortedKeys::kNoEvent) break;
    visit(event_of(key, base));
  }
}

std::vector<Event> EventQueues::pending(int env) const {
  std::vector<Event> events;
  events.reserve(capacity_);
  std::vector<TreeKeys::Key> scratch;
  for_each_pending(env, scratch, [&](Event event) { events.push_back(event); });
  return events;
}

// Schedules all its events again, ahead of those that were scheduled already.
void EventQueues::rebase(int env, Time now) {
  const int32_t num_later = num_new_;
  for_each_pending(env, sorted_, [&](Event event) {
    schedule(event.executor, static_cast<Duration>(event.time - now));
  });
  const int32_t total = num_new_;
  std::rotate(new_.begin(), new_.begin() + num_later, new_.begin() + total);
  reset(env);
  states_[env].base = now;
  num_new_ = total;
}

}  // namespace dagpool
