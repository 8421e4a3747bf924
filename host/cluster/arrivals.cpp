#include "host/cluster/arrivals.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "host/support/errors.hpp"
#include "host/support/random.hpp"

namespace dagpool {
namespace {

constexpr Arrival kNoArrival{kNever, 0};

Time drawn_limit(const EnvConfig& config, uint64_t seed) {
  const double factor = exponential(stream(seed, Use::kTimeLimit));
  return static_cast<Time>(config.mean_time_limit.value_or(0) * factor);
}

// A fork draws a log's later jobs at the rate that the log has on average.
double rate_of(const EnvConfig& config, uint64_t seed) {
  if (config.arrivals != ArrivalMode::kRecorded) return arrival_rate_of_episode(config, seed);
  const std::vector<Arrival>& recorded = config.workload->recorded_arrivals();
  return static_cast<double>(recorded.size() - 1) / static_cast<double>(recorded.back().time + 1);
}

}  // namespace

Arrivals::Arrivals(const EnvConfig& config, EpisodeSpec episode)
    : seed_(episode.seed), rate_(rate_of(config, seed_)) {
  if (episode.time_limit) {
    require_range(*episode.time_limit, 0, kNever, "time_limit");
    time_limit_ = *episode.time_limit;
  } else if (config.mean_time_limit) {
    time_limit_ = drawn_limit(config, seed_);
  }
  limit_is_imposed_ = episode.latest_limit < time_limit_;
  limit_is_drawn_ = config.mean_time_limit && !episode.time_limit && !limit_is_imposed_;
  time_limit_ = lesser(time_limit_, episode.latest_limit);

  if (episode.arrivals) {
    config.workload->check_arrivals(*episode.arrivals);
    given_ = std::move(*episode.arrivals);
    next_ = given_.front();
  } else if (config.arrivals == ArrivalMode::kPoisson && !config.job_arrival_cap && rate_ > 0 &&
             time_limit_ == kNever) {
    reject("an episode needs an end: set job_arrival_cap, mean_time_limit or time_limit");
  } else {
    find_callers(config);
    next_ = draw_next(config);
  }

  const auto has_deadline = [](const Arrival& given) { return given.terms.deadline.has_value(); };
  if (config.objective == Objective::kTardiness && !config.deadline_factor &&
      !config.workload->has_deadlines() && std::ranges::none_of(given_, has_deadline)) {
    reject("the objective tardiness needs deadlines: set deadline_factor, or give them to jobs");
  }
}

// It is empty if the arrivals are drawn.
const std::vector<Arrival>& Arrivals::listed(const EnvConfig& config) const {
  const bool is_recorded = given_.empty() && config.arrivals == ArrivalMode::kRecorded;
  return is_recorded ? config.workload->recorded_arrivals() : given_;
}

uint64_t Arrivals::seed_of(int32_t id) const {
  const auto later = std::ranges::upper_bound(forks_, id, {}, &Fork::first_job);
  return later == forks_.begin() ? seed_ : std::prev(later)->seed;
}

Terms Arrivals::terms_of(int32_t id, TemplateId dag, const EnvConfig& config) const {
  Terms terms = config.workload->terms(dag);
  const bool is_redrawn = !forks_.empty() && id >= forks_.front().first_job;
  if (is_redrawn || id >= std::ssize(listed(config))) return terms;
  const Terms& own = listed(config)[place_of(id)].terms;
  if (own.importance) terms.importance = own.importance;
  if (own.deadline) terms.deadline = own.deadline;
  return terms;
}

void Arrivals::advance(const EnvConfig& config) {
  ++num_arrived_;
  if (given_.empty() || !forks_.empty()) {
    next_ = draw_next(config);
  } else {
    next_ = num_arrived_ < std::ssize(given_) ? given_[num_arrived_] : kNoArrival;
  }
  apply_limit();
}

// Exponential times have no memory, so those from `now` on are drawn as if the episode began then.
void Arrivals::redraw(uint64_t seed, Time now, const EnvConfig& config) {
  if (!forks_.empty() && forks_.back().first_job == num_arrived_) forks_.pop_back();
  forks_.push_back({num_arrived_, seed});
  if (limit_is_drawn_ && now < time_limit_) time_limit_ = now + 1 + drawn_limit(config, seed);
  clock_ = static_cast<double>(now);
  next_ = draw_next(config);
  apply_limit();
}

void Arrivals::end_by(Time limit) {
  if (limit >= time_limit_) return;
  time_limit_ = limit;
  limit_is_drawn_ = false;
  apply_limit();
}

void Arrivals::find_callers(const EnvConfig& config) {
  const std::vector<Arrival>& recorded = config.workload->recorded_arrivals();
  const auto follows = [](const Arrival& arrival) { return arrival.follows != kNone; };
  if (!replays(config) || std::ranges::none_of(recorded, follows)) return;
  callers_ = std::make_unique<Callers>();
  const int64_t cap = config.job_arrival_cap.value_or(limits::kJobsInEpisode);
  for (int32_t place = 0; place < std::min(std::ssize(recorded), cap); ++place) {
    if (place < config.num_initial_jobs) {
      callers_->due.emplace(0, place);
    } else if (follows(recorded[place])) {
      callers_->followers.emplace(recorded[place].follows, place);
    } else {
      callers_->due.emplace(recorded[place].time, place);
    }
  }
}

Arrival Arrivals::take_earliest(const EnvConfig& config) {
  if (callers_->due.empty()) return kNoArrival;
  const auto [time, place] = callers_->due.extract(callers_->due.begin()).value();
  callers_->came.resize(num_arrived_);
  callers_->came.push_back(place);
  return {time, config.workload->recorded_arrivals()[place].dag};
}

void Arrivals::release_followers(int32_t id, Time now, const EnvConfig& config) {
  const auto [begin, end] = callers_->followers.equal_range(place_of(id));
  if (begin == end) return;
  for (auto at = begin; at != end; ++at) {
    callers_->due.emplace(now + config.workload->recorded_arrivals()[at->second].gap, at->second);
  }
  callers_->followers.erase(begin, end);
  if (next_.time != kNever) callers_->due.emplace(next_.time, callers_->came.back());
  next_ = take_earliest(config);
  apply_limit();
}

void Arrivals::apply_limit() {
  if (next_.time < time_limit_) return;
  is_cut_short_ = limit_is_imposed_ && next_.time != kNever;
  next_ = kNoArrival;
}

void Arrivals::save(StateWriter& out) const {
  out.write(seed_, time_limit_, clock_, num_arrived_, next_.time, next_.dag, given_.size());
  for (const Arrival& arrival : given_) out.write(arrival.time, arrival.dag);
  if (callers_) {
    out.section("callers", [&] {
      out.write(callers_->came.size(), callers_->due.size(), callers_->followers.size());
      for (const int32_t place : callers_->came) out.write(place);
      for (const auto& [time, place] : callers_->due) out.write(time, place);
      for (const auto& [leader, place] : callers_->followers) out.write(leader, place);
    });
  }
  if (!forks_.empty()) {
    out.section("forks", [&] {
      out.write(limit_is_drawn_, forks_.size());
      for (const Fork fork : forks_) out.write(fork.first_job, fork.seed);
    });
  }
  if (std::ranges::none_of(given_, &Terms::any, &Arrival::terms)) return;
  out.section("terms", [&] {
    for (const Arrival& arrival : given_) {
      out.write(arrival.terms.importance.value_or(kNone), arrival.terms.deadline.value_or(kNone));
    }
  });
}

void Arrivals::load(StateReader& in, const EnvConfig& config) {
  const Workload& workload = *config.workload;
  const auto arrival = [&] {
    return Arrival{in.next<Time>(), in.between(0, workload.num_templates() - 1)};
  };
  in.read(seed_, time_limit_, clock_, num_arrived_);
  next_ = arrival();
  given_.resize(in.count());
  for (Arrival& given : given_) given = arrival();
  rate_ = rate_of(config, seed_);
  limit_is_drawn_ = config.mean_time_limit && time_limit_ == drawn_limit(config, seed_);
  callers_ = in.has("callers") ? std::make_unique<Callers>() : nullptr;
  if (callers_) {
    in.section("callers", [&] {
      const auto place = [&] {
        return in.between(0, std::ssize(workload.recorded_arrivals()) - 1);
      };
      const std::array sizes{in.count(), in.count(), in.count()};
      for (int32_t at = 0; at < sizes[0]; ++at) callers_->came.push_back(place());
      for (int32_t at = 0; at < sizes[1]; ++at) callers_->due.insert({in.next<Time>(), place()});
      for (int32_t at = 0; at < sizes[2]; ++at) callers_->followers.insert({place(), place()});
    });
  }
  forks_.clear();
  if (in.has("forks")) {
    in.section("forks", [&] {
      in.read(limit_is_drawn_);
      forks_.resize(in.count());
      for (Fork& fork : forks_) in.read(fork.first_job, fork.seed);
    });
  }
  if (!in.has("terms")) return;
  in.section("terms", [&] {
    for (Arrival& given : given_) {
      if (const auto value = in.next<double>(); value != kNone) given.terms.importance = value;
      if (const auto value = in.next<Time>(); value != kNone) given.terms.deadline = value;
    }
  });
  workload.check_arrivals(given_);
}

Arrival Arrivals::draw_next(const EnvConfig& config) {
  if (callers_) return take_earliest(config);
  const std::vector<Arrival>& list = listed(config);
  const int32_t cap = config.job_arrival_cap.value_or(limits::kJobsInEpisode);
  if (given_.empty() && num_arrived_ >= cap) return kNoArrival;
  if (!list.empty() && num_arrived_ >= std::ssize(list)) return kNoArrival;
  if (!list.empty() && forks_.empty()) {
    const Arrival& arrival = list[num_arrived_];
    return {num_arrived_ < config.num_initial_jobs ? 0 : arrival.time, arrival.dag};
  }
  if (num_arrived_ >= config.num_initial_jobs || !forks_.empty()) {
    if (rate_ == 0) return kNoArrival;
    const double gap = exponential(draw(stream(future(), Use::kArrivalGaps), num_arrived_));
    clock_ += gap / rate_;
    if (clock_ > static_cast<double>(limits::kTime)) return kNoArrival;
  }
  const uint64_t bits = draw(stream(future(), Use::kTemplates), num_arrived_);
  return {static_cast<Time>(clock_), config.workload->draw_template(high_half(bits))};
}

}  // namespace dagpool
