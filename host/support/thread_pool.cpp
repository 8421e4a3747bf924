#include "host/support/thread_pool.hpp"

#include <unistd.h>

#include <utility>

#include "host/support/errors.hpp"
#include "host/support/stopwatch.hpp"
#include "host/support/types.hpp"

namespace dagpool {
namespace {

constexpr std::chrono::milliseconds kPollInterval{100};

// Lockstep runs follow each other within microseconds, sooner than a sleeping thread wakes.
template <class Condition>
bool spin_until(const Condition& condition) {
  const auto deadline = Clock::now() + std::chrono::microseconds(200);
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int num_threads, std::function<void()> poll)
    : poll_(std::move(poll)),
      next_poll_(Clock::now() + kPollInterval),
      crew_(std::make_unique<Crew>()),
      process_(getpid()) {
  require_range(num_threads, 1, limits::kThreads, "threads");
  shares_ = std::vector<Share>(num_threads);
  try {
    for (int worker = 1; worker < num_threads; ++worker) {
      crew_->threads.emplace_back(&ThreadPool::serve, this, worker);
    }
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() {
  stop();
}

// A static count of forks would be cheaper, but each extension that runs the pool would have its
// own.
bool ThreadPool::has_crew() {
  if (crew_ && getpid() != process_) {
    // Joining the parent's threads, or destroying what they wait on, would block for ever.
    [[maybe_unused]] const Crew* leaked = crew_.release();
    num_working_ = 0;
  }
  return crew_ != nullptr;
}

void ThreadPool::stop() {
  if (!has_crew()) return;
  {
    const std::scoped_lock lock(crew_->mutex);
    stopping_ = true;
    ++generation_;
  }
  crew_->begun.notify_all();
  for (std::thread& thread : crew_->threads) thread.join();
}

void ThreadPool::run_erased(int count, const void* task, Call call) {
  if (is_interrupted_) throw std::runtime_error("the work was interrupted");
  const auto start = is_timed_ ? Clock::now() : Clock::time_point();
  task_ = task;
  call_ = call;
  const auto boundary = [&](int64_t worker) {
    return static_cast<int>((worker * count + size() - 1) / size());
  };
  for (int worker = 0; worker < size(); ++worker) {
    shares_[worker].next.store(boundary(worker), std::memory_order_relaxed);
    shares_[worker].end = boundary(worker + 1);
  }
  failed_ = false;
  if (has_crew() && count > 1) {
    const std::scoped_lock lock(crew_->mutex);
    num_working_ = size() - 1;
    ++generation_;
    crew_->begun.notify_all();
  }
  work(0);

  const auto ended = [&] { return num_working_ == 0; };
  while (!spin_until(ended)) {
    abandoned(0);
    std::unique_lock lock(crew_->mutex);
    crew_->ended.wait_for(lock, kPollInterval, ended);
  }
  if (is_timed_) timed_seconds_ += seconds_since(start);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::start_timing() {
  for (Share& share : shares_) share.busy_seconds = 0;
  timed_seconds_ = 0;
  timing_ = Clock::now();
}

double ThreadPool::stop_timing() {
  const double serial =
      seconds_since(std::exchange(timing_, std::nullopt).value()) - timed_seconds_;
  double total = serial;
  for (const Share& share : shares_) total += share.busy_seconds;
  return serial / total;
}

void ThreadPool::serve(int worker) {
  for (uint64_t served = 0;; ++served) {
    const auto begun = [&] { return generation_ != served; };
    if (!spin_until(begun)) {
      std::unique_lock lock(crew_->mutex);
      crew_->begun.wait(lock, begun);
    }
    if (stopping_) return;
    work(worker);
    if (--num_working_ == 0) {
      const std::scoped_lock lock(crew_->mutex);
      crew_->ended.notify_one();
    }
  }
}

void ThreadPool::work(int worker) {
  const auto start = is_timed_ ? Clock::now() : Clock::time_point();
  try {
    for (int turn = 0; turn < size(); ++turn) {
      Share& share = shares_[(worker + turn) % size()];
      while (share.next < share.end && !abandoned(worker)) {
        if (const int index = share.next++; index < share.end) call_(task_, index, worker);
      }
    }
  } catch (...) {
    record_failure();
  }
  if (is_timed_) shares_[worker].busy_seconds += seconds_since(start);
}

bool ThreadPool::abandoned(int worker) {
  if (worker == 0 && poll_ && !failed_ && Clock::now() >= next_poll_) {
    next_poll_ = Clock::now() + kPollInterval;
    try {
      poll_();
    } catch (...) {
      record_failure();
    }
  }
  return failed_;
}

void ThreadPool::record_failure() {
  if (!failed_.exchange(true)) failure_ = std::current_exception();
}

}  // namespace dagpool
