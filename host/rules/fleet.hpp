// Spark's executors, each of several slots, and the dynamic allocation that starts and stops them.
// docs/sizing.md states the rules.
//
// Spark's manager looks at the load every 100 ms. This one skips the looks that would change
// nothing, so an episode takes time for its tasks, and not for its length.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "host/cluster/config.hpp"
#include "host/cluster/tables.hpp"
#include "host/support/saved_state.hpp"

namespace dagpool {

// Of one episode. Without dynamic allocation, all executors are there throughout.
class Fleet {
 public:
  Fleet(const EnvConfig& config, const Env& env, uint64_t seed);

  [[nodiscard]] int32_t usable_slots() const { return num_live_ * size_; }
  // An executor that is being stopped still costs.
  [[nodiscard]] int32_t paid_slots() const {
    return (num_live_ + static_cast<int32_t>(leaving_.size())) * size_;
  }

  // The next time at which advance() has something to do.
  [[nodiscard]] Time next_event() const;
  // Due after the ends of the present's tasks, and before its submissions.
  void advance();
  void submit(int64_t num_tasks);

  // Some slot must be free. The caller then puts a task in it.
  ExecutorId take_slot();
  // Whether the slot's executor is yet to end its first task.
  [[nodiscard]] bool is_cold(ExecutorId slot) const { return members_[slot / size_].is_cold; }
  // `reader` is the query that needs the task's shuffle output, or kNone.
  void free_slot(ExecutorId slot, int32_t reader);
  void end_query(int32_t query);

  void save(StateWriter& out) const;
  // The environment's slots must have their tasks already.
  void load(StateReader& in, int64_t num_pending);

 private:
  struct Member {
    int32_t busy = 0;
    ExecutorId first_free = 0;  // no slot before it is free
    Time idle_since = 0;
    int32_t num_readers = 0;  // its entries in `shuffles_`
    int32_t last_reader = kNone;
    bool is_cold = false;
  };

  void add_executor(bool is_cold);
  void count_tasks(int64_t change);
  void skip_looks();
  void look();
  [[nodiscard]] int32_t grown_target() const;
  void stop_idle_executors();
  [[nodiscard]] Time expiry_of(const Member& member) const;

  const EnvConfig* config_;
  const Env* env_;
  int32_t size_;  // the slots of an executor
  int32_t fewest_;
  Time sustained_timeout_;

  std::vector<Member> members_;     // [executor]
  std::vector<int32_t> with_room_;  // the live ones that have a free slot
  std::vector<int32_t> absent_;     // a heap, the lowest first
  int32_t num_live_ = 0;
  std::deque<Time> starting_;                         // when each will arrive
  std::deque<Time> leaving_;                          // when each will have gone
  std::map<int32_t, std::vector<int32_t>> shuffles_;  // the executors that each query reads from
  Time first_expiry_ = kNever;                        // no idle executor times out before it

  uint64_t random_key_;
  uint64_t num_draws_ = 0;
  size_t turn_ = 0;  // so many of `with_room_` have had a task in this pass of the offer

  int64_t num_tasks_ = 0;  // pending or running
  int64_t num_pending_ = 0;
  int32_t need_ = 0;
  int32_t target_ = 0;
  int32_t step_ = 1;
  Time deadline_ = kNever;
  Time next_look_ = 0;  // all before it have been made or skipped
};

}  // namespace dagpool
