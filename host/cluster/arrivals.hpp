// The job arrivals and the time limit of one episode. Arrivals are drawn one at a time as the
// episode reaches them, so a long episode takes no more memory than a short one.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "host/cluster/config.hpp"
#include "host/support/saved_state.hpp"

namespace dagpool {

class Arrivals {
 public:
  Arrivals() = default;
  // Throws if the episode is not a valid one.
  Arrivals(const EnvConfig& config, EpisodeSpec episode);

  // The episode's own, which has drawn its size, its load and its place in a signal.
  [[nodiscard]] uint64_t seed() const { return seed_; }
  // That of all that is yet to be drawn. It is another in a fork.
  [[nodiscard]] uint64_t future() const { return forks_.empty() ? seed_ : forks_.back().seed; }
  // That of what a scheduler is shown of the job with that number, which a fork must keep.
  [[nodiscard]] uint64_t seed_of(int32_t id) const;
  [[nodiscard]] Time time_limit() const { return time_limit_; }
  [[nodiscard]] int32_t num_arrived() const { return num_arrived_; }
  // Whether the episode would have more jobs but for its `latest_limit`.
  [[nodiscard]] bool is_cut_short() const { return is_cut_short_; }
  // Its time is kNever once all jobs have come.
  [[nodiscard]] const Arrival& next() const { return next_; }
  void advance(const EnvConfig& config);
  // The jobs that have not come by `now` are drawn from this seed, and so is a drawn time limit.
  void redraw(uint64_t seed, Time now, const EnvConfig& config);
  // Brings the time limit forward to `limit`, if that is earlier.
  void end_by(Time limit);

  // Lets the arrivals that follow that job come.
  void on_completion(int32_t id, Time now, const EnvConfig& config) {
    if (callers_) release_followers(id, now, config);
  }

  [[nodiscard]] bool has_followers() const { return callers_ != nullptr; }
  // Where the job with that number stands among the recorded or given arrivals.
  [[nodiscard]] int32_t place_of(int32_t id) const { return callers_ ? callers_->came.at(id) : id; }
  // Of the job with that number, which may have come already.
  [[nodiscard]] Terms terms_of(int32_t id, TemplateId dag, const EnvConfig& config) const;

  void save(StateWriter& out) const;
  void load(StateReader& in, const EnvConfig& config);

 private:
  // In a replay, arrivals that follow others may change places.
  struct Callers {
    std::vector<int32_t> came;  // the places of the jobs so far, and of the next if there is one
    std::set<std::pair<Time, int32_t>> due;     // the others whose times are known
    std::multimap<int32_t, int32_t> followers;  // from a place to those that follow it
  };

  // The jobs from `first_job` on came of this seed.
  struct Fork {
    int32_t first_job;
    uint64_t seed;
  };

  [[nodiscard]] const std::vector<Arrival>& listed(const EnvConfig& config) const;
  Arrival draw_next(const EnvConfig& config);
  void find_callers(const EnvConfig& config);
  Arrival take_earliest(const EnvConfig& config);
  void release_followers(int32_t id, Time now, const EnvConfig& config);
  void apply_limit();

  Arrival next_{kNever, 0};
  Time time_limit_ = kNever;
  uint64_t seed_ = 0;
  double rate_ = 0;
  double clock_ = 0;  // unrounded, or short gaps would all be lost
  int32_t num_arrived_ = 0;
  bool limit_is_imposed_ = false;  // it is the episode's latest_limit
  bool is_cut_short_ = false;
  bool limit_is_drawn_ = false;
  std::vector<Fork> forks_;
  std::vector<Arrival> given_;
  std::unique_ptr<Callers> callers_;
};

}  // namespace dagpool
