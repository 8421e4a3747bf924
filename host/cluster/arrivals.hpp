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

  [[nodiscard]] uint64_t seed() const { return seed_; }
  [[nodiscard]] Time time_limit() const { return time_limit_; }
  [[nodiscard]] int32_t num_arrived() const { return num_arrived_; }
  // Whether the episode would have more jobs but for its `latest_limit`.
  [[nodiscard]] bool is_cut_short() const { return is_cut_short_; }
  // Its time is kNever once all jobs have come.
  [[nodiscard]] const Arrival& next() const { return next_; }
  void advance(const EnvConfig& config);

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
  std::vector<Arrival> given_;
  std::unique_ptr<Callers> callers_;
};

}  // namespace dagpool
