// A cluster's classes of executors, and the one thing that the rules need of them: for a stage and
// a class, the factor on the stage's durations there, if it fits at all.
#pragma once

#include <vector>

#include "dagpool/settings.hpp"
#include "host/workload/workload.hpp"

namespace dagpool {

// Settings without classes have one, which every stage fits. `stage` is its number in the workload.
class Classes {
 public:
  struct Entry {
    ExecutorId first;  // a class's executors follow each other
    int32_t size;
    float memory;  // infinite if it is not given
    double slowness;
    double draw;  // what a signal is multiplied by: its kW, its price, or 1
  };

  // Throws std::invalid_argument if the classes are at odds, or a stage fits none of them.
  explicit Classes(const EnvConfig& config);

  [[nodiscard]] int32_t size() const { return static_cast<int32_t>(entries_.size()); }
  const Entry& operator[](ClassId id) const { return entries_[id]; }
  // The class of that name, as Needs numbers it, or kNone.
  [[nodiscard]] ClassId named(int32_t name) const { return by_name_[name]; }
  [[nodiscard]] float most_memory() const { return most_memory_; }
  // Over the executors, or 1 if none draws anything.
  [[nodiscard]] double mean_draw() const { return mean_draw_; }
  // Whether any factor is not 1, and a bound on them all that is at least 1.
  [[nodiscard]] bool scale_durations() const { return scale_durations_; }
  [[nodiscard]] double largest_factor() const { return largest_factor_; }
  // The most that can pass from an event's creation to its time.
  [[nodiscard]] Time longest_delay() const { return longest_delay_; }

  // What each task of a job's stage needs. `index` is the stage's in the job.
  [[nodiscard]] float memory_of(int32_t stage, uint64_t seed, int32_t job, int32_t index) const;

  // Calls visit(class, factor) for the classes that fit, in any order.
  template <class Visit>
  void for_each_fit(int32_t stage, float memory, const Visit& visit) const {
    const auto consider = [&](ClassId id, double factor) {
      if (id != kNone && entries_[id].memory >= memory) visit(id, factor * entries_[id].slowness);
    };
    const std::span<const Needs::Fit> fits = workload_.needs().fits(stage);
    for (const Needs::Fit fit : fits) consider(named(fit.name), fit.factor);
    for (ClassId id = 0; fits.empty() && id < size(); ++id) consider(id, 1);
  }
  // 0 if it does not fit.
  [[nodiscard]] double factor(int32_t stage, float memory, ClassId id) const;
  // How many executors of speed 1 would get through its tasks as fast as all that it fits.
  [[nodiscard]] double capacity(int32_t stage, float memory) const {
    double sum = 0;
    for_each_fit(stage, memory, [&](ClassId id, double own) { sum += entries_[id].size / own; });
    return sum;
  }

  // As ideal_duration, with each stage on the classes that it fits.
  [[nodiscard]] double ideal_duration(TemplateId dag, uint64_t seed, int32_t job) const;

 private:
  void add(const ExecutorClass& given, double draw);
  void survey_stage(const EnvConfig& config, int32_t stage);

  const Workload& workload_;
  float drawn_memory_;
  std::vector<Entry> entries_;
  std::vector<ClassId> by_name_;
  float most_memory_ = 0;
  double mean_draw_ = 0;
  bool scale_durations_ = false;
  double largest_factor_ = 1;
  Time longest_delay_;
};

}  // namespace dagpool
