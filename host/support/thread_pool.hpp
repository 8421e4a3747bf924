// The threads that step environments and run the CPU's kernels.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace dagpool {

// One thread at a time may call run(). That thread works too, as worker 0. A forked child has
// none of the other threads, so there the caller does all the work.
class ThreadPool {
 public:
  // Worker 0 calls `poll` about ten times a second. It may throw to abandon the work (Ctrl-C).
  explicit ThreadPool(int num_threads, std::function<void()> poll = {});
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  [[nodiscard]] int size() const { return static_cast<int>(shares_.size()); }

  // Calls task(index, worker) for each index below `count` and waits. If a task throws, those not
  // yet begun are skipped and the first exception is thrown here. Does not allocate. Each worker
  // starts on a share of its own, so that from run to run it finds the same data in its cache.
  // `is_divisible` tells the timing that a lone task would have been cut up for more threads.
  template <class Task>
  void run(int count, const Task& task, bool is_divisible = false) {
    is_timed_ = timing_ && (count > 1 || is_divisible);
    run_erased(count, &task, [](const void* erased, int index, int worker) {
      (*static_cast<const Task*>(erased))(index, worker);
    });
  }

  // These two are for a thread that has left the pool to another. While it is interrupted, a run
  // throws instead of starting.
  void poll() const {
    if (poll_) poll_();
  }
  void set_interrupted(bool is_interrupted) { is_interrupted_ = is_interrupted; }

  // The serial share of the work between these two calls: that outside the runs of several tasks.
  void start_timing();
  double stop_timing();

  // A long task asks this now and then, and returns early if the run has failed.
  bool abandoned(int worker);

 private:
  using Call = void (*)(const void* task, int index, int worker);

  struct alignas(64) Share {
    std::atomic<int> next = 0;
    int end = 0;
    double busy_seconds = 0;  // in the timed runs
  };

  // The other threads, and what they wait on.
  struct Crew {
    std::mutex mutex;
    std::condition_variable begun;
    std::condition_variable ended;
    std::vector<std::thread> threads;
  };

  bool has_crew();
  void run_erased(int count, const void* task, Call call);
  void serve(int worker);
  void work(int worker);
  void record_failure();
  void stop();

  std::function<void()> poll_;
  std::chrono::steady_clock::time_point next_poll_;

  const void* task_ = nullptr;
  Call call_ = nullptr;
  std::vector<Share> shares_;  // [worker]
  std::atomic<int> num_working_ = 0;
  std::atomic<uint64_t> generation_ = 0;  // runs begun
  std::atomic<bool> failed_ = false;
  std::atomic<bool> is_interrupted_ = false;
  bool stopping_ = false;
  std::exception_ptr failure_;

  std::optional<std::chrono::steady_clock::time_point> timing_;  // its start
  bool is_timed_ = false;                                        // the present run
  double timed_seconds_ = 0;

  std::unique_ptr<Crew> crew_;  // null in a forked child
  int process_;                 // that made it
};

}  // namespace dagpool
