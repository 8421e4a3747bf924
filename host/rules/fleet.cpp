#include "host/rules/fleet.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace dagpool {
namespace {

constexpr Time kBetweenLooks = 100;

int64_t divide_up(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

Time first_look_from(Time time) {
  return divide_up(time, kBetweenLooks) * kBetweenLooks;
}

}  // namespace

Fleet::Fleet(const EnvConfig& config, const Env& env, uint64_t seed)
    : config_(&config),
      env_(&env),
      size_(config.executor_slots),
      fewest_(static_cast<int32_t>(
          divide_up(config.dynamic_allocation ? config.min_slots : config.num_executors, size_))),
      sustained_timeout_(config.sustained_backlog_timeout.value_or(config.backlog_timeout)),
      members_(config.num_executors / size_),
      absent_(members_.size()),
      random_key_(stream(seed, Use::kOffers)),
      target_(std::max(fewest_, static_cast<int32_t>(divide_up(config.initial_slots, size_)))) {
  std::iota(absent_.begin(), absent_.end(), 0);
  while (num_live_ < target_) add_executor(/*is_cold=*/false);
}

void Fleet::add_executor(bool is_cold) {
  std::ranges::pop_heap(absent_, std::greater());
  const int32_t executor = with_room_.emplace_back(absent_.back());
  absent_.pop_back();
  members_[executor] = {
      .first_free = executor * size_, .idle_since = env_->now, .is_cold = is_cold};
  first_expiry_ = std::min(first_expiry_, expiry_of(members_[executor]));
  ++num_live_;
}

Time Fleet::next_event() const {
  Time due = num_live_ > target_ ? first_expiry_ : kNever;
  if (need_ < target_) {
    if (target_ > fewest_ || step_ > 1) due = 0;
  } else if (step_ > 1 || grown_target() != target_) {
    due = std::min(due, deadline_);
  }
  if (due != kNever) due = std::max(first_look_from(due), next_look_);
  for (const auto* queue : {&starting_, &leaving_}) {
    if (!queue->empty()) due = std::min(due, queue->front());
  }
  return due;
}

void Fleet::advance() {
  skip_looks();
  if (next_look_ == env_->now) look();
  for (; !starting_.empty() && starting_.front() == env_->now; starting_.pop_front()) {
    add_executor(/*is_cold=*/true);
  }
  while (!leaving_.empty() && leaving_.front() == env_->now) leaving_.pop_front();
  turn_ = 0;
}

// The looks before the present have at most moved the deadline on.
void Fleet::skip_looks() {
  if (env_->now <= next_look_) return;
  const Time from = std::exchange(next_look_, first_look_from(env_->now));
  if (need_ < target_ || deadline_ >= next_look_) return;
  const Time first = std::max(first_look_from(deadline_), from);
  const Time period = std::max(first_look_from(sustained_timeout_), kBetweenLooks);
  if (first == next_look_) return;
  deadline_ = first + (next_look_ - 1 - first) / period * period + sustained_timeout_;
}

void Fleet::look() {
  next_look_ += kBetweenLooks;
  if (need_ < target_) {
    target_ = std::max(need_, fewest_);
    step_ = 1;
  } else if (env_->now >= deadline_) {
    const int32_t before = std::exchange(target_, grown_target());
    step_ = target_ - before == step_ ? 2 * step_ : 1;
    deadline_ = env_->now + sustained_timeout_;
  }
  while (num_live_ + std::ssize(starting_) < target_) {
    starting_.push_back(env_->now + config_->startup_delay.value_or(0));
  }
  if (num_live_ > target_ && env_->now >= first_expiry_) stop_idle_executors();
}

int32_t Fleet::grown_target() const {
  const auto most = static_cast<int32_t>(members_.size());
  return std::clamp(std::min(std::max(target_, num_live_) + step_, need_), fewest_, most);
}

void Fleet::stop_idle_executors() {
  first_expiry_ = kNever;
  size_t num_kept = 0;
  for (const int32_t executor : with_room_) {
    const Time expiry = expiry_of(members_[executor]);
    if (expiry > env_->now || num_live_ == target_) {
      first_expiry_ = std::min(first_expiry_, expiry);
      with_room_[num_kept++] = executor;
      continue;
    }
    --num_live_;
    leaving_.push_back(env_->now + config_->removal_delay);
    absent_.push_back(executor);
    std::ranges::push_heap(absent_, std::greater());
  }
  with_room_.resize(num_kept);
}

Time Fleet::expiry_of(const Member& member) const {
  if (member.busy > 0 || member.num_readers > 0) return kNever;
  const Time for_shuffle = member.last_reader == kNone ? 0 : config_->shuffle_timeout.value_or(0);
  return member.idle_since + std::max(config_->idle_timeout, for_shuffle);
}

void Fleet::submit(int64_t num_tasks) {
  num_pending_ += num_tasks;
  count_tasks(num_tasks);
  if (deadline_ == kNever) deadline_ = env_->now + config_->backlog_timeout;
}

// A ratio must not keep the need below what a gang takes at once, or that would never start.
void Fleet::count_tasks(int64_t change) {
  num_tasks_ += change;
  const double slots = std::max(
      static_cast<double>(num_tasks_) * config_->allocation_ratio,
      std::min<double>(static_cast<double>(num_tasks_), config_->workload->largest_gang()));
  need_ = static_cast<int32_t>(std::min<double>(std::ceil(slots / size_), limits::kExecutors));
}

// Each pass of an offer gives every executor one task, in a shuffled order.
ExecutorId Fleet::take_slot() {
  if (turn_ >= with_room_.size()) turn_ = 0;
  if (const auto left = static_cast<int32_t>(with_room_.size() - turn_); left > 1) {
    const int32_t drawn = uniform_index(low_half(draw(random_key_, num_draws_++)), left);
    std::swap(with_room_[turn_], with_room_[turn_ + drawn]);
  }
  Member& member = members_[with_room_[turn_]];
  if (++member.busy < size_) {
    ++turn_;
  } else {
    with_room_[turn_] = with_room_.back();
    with_room_.pop_back();
  }
  if (--num_pending_ == 0) {
    deadline_ = kNever;
    step_ = 1;
  }
  while (env_->executors[member.first_free].pool != env_->common_pool()) ++member.first_free;
  return member.first_free++;
}

void Fleet::free_slot(ExecutorId slot, int32_t reader) {
  skip_looks();
  count_tasks(-1);
  turn_ = 0;
  const int32_t executor = slot / size_;
  Member& member = members_[executor];
  const bool was_full = member.busy-- == size_;
  if (was_full) with_room_.push_back(executor);
  member.first_free = was_full ? slot : std::min(member.first_free, slot);
  member.idle_since = env_->now;
  member.is_cold = false;
  if (reader != kNone && config_->shuffle_timeout &&
      std::exchange(member.last_reader, reader) != reader) {
    ++member.num_readers;
    shuffles_[reader].push_back(executor);
  }
  first_expiry_ = std::min(first_expiry_, expiry_of(member));
}

void Fleet::end_query(int32_t query) {
  const auto read = shuffles_.extract(query);
  if (read.empty()) return;
  for (const int32_t executor : read.mapped()) {
    --members_[executor].num_readers;
    first_expiry_ = std::min(first_expiry_, expiry_of(members_[executor]));
  }
}

void Fleet::save(StateWriter& out) const {
  const auto write_all = [&](const auto& values) {
    out.write(values.size());
    for (const auto value : values) out.write(value);
  };
  out.write(num_draws_, target_, step_, deadline_, next_look_);
  for (const Member& member : members_) {
    out.write(member.idle_since, member.last_reader, member.is_cold);
  }
  write_all(with_room_);
  write_all(starting_);
  write_all(leaving_);
  out.write(shuffles_.size());
  for (const auto& [query, executors] : shuffles_) {
    out.write(query);
    write_all(executors);
  }
}

void Fleet::load(StateReader& in, int64_t num_pending) {
  const auto most = static_cast<int32_t>(members_.size());
  in.read(num_draws_);
  target_ = in.between(fewest_, most);
  step_ = in.between(1, int64_t{2} * most);
  in.read(deadline_, next_look_);
  for (int32_t first = 0; Member & member : members_) {
    member = {.first_free = std::exchange(first, first + size_)};
    in.read(member.idle_since, member.last_reader, member.is_cold);
    for (const Executor& slot : std::span(env_->executors + member.first_free, size_)) {
      member.busy += slot.pool == env_->common_pool() ? 0 : 1;
    }
  }
  with_room_.resize(in.count());
  std::vector<int32_t> mentions(most);
  for (int32_t& executor : with_room_) ++mentions[executor = in.between(0, most - 1)];
  absent_.clear();
  for (int32_t executor = 0; executor < most; ++executor) {
    const int32_t busy = members_[executor].busy;
    if (busy == 0 && mentions[executor] == 0) {
      absent_.push_back(executor);
    } else if (mentions[executor] != (busy < size_ ? 1 : 0)) {
      reject("the saved environment is damaged at executor ", executor);
    }
  }
  num_live_ = most - static_cast<int32_t>(absent_.size());
  starting_.resize(in.between(0, most - num_live_));
  for (Time& time : starting_) in.read(time);
  leaving_.resize(in.count());
  for (Time& time : leaving_) in.read(time);
  for (int32_t left = in.count(); left > 0; --left) {
    std::vector<int32_t>& executors = shuffles_[in.next<int32_t>()];
    executors.resize(in.count());
    for (int32_t& executor : executors) ++members_[executor = in.between(0, most - 1)].num_readers;
  }
  first_expiry_ = 0;
  num_pending_ = num_pending;
  count_tasks(num_pending + env_->num_busy);
}

}  // namespace dagpool
