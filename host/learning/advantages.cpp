#include "host/learning/advantages.hpp"

#include <algorithm>

namespace dagpool {
namespace {

// A sum of piecewise linear functions is piecewise linear, and bends where any of them does. So one
// sweep over the sequence's steps in order of time gives the baseline at all of them; evaluating
// each rollout at every other's times would be quadratic in the number of rollouts.
void subtract_baseline(const Experience& experience, int sequence, Estimates& estimates) {
  struct Bend {
    Time time;
    int64_t step;
    double slope_change;
  };
  const int first_rollout = sequence * experience.num_rollouts;
  const int end_rollout = first_rollout + experience.num_rollouts;
  std::vector<Bend> bends;
  bends.reserve(experience.first_step[end_rollout] - experience.first_step[first_rollout]);

  double sum = 0;  // of the rollouts' functions; each starts at time 0
  for (int rollout = first_rollout; rollout < end_rollout; ++rollout) {
    const int64_t begin = experience.first_step[rollout];
    const int64_t end = experience.first_step[rollout + 1];
    sum += estimates.returns[begin];
    for (int64_t step = begin; step < end; ++step) {
      bends.push_back(
          {experience.steps[step].time, step,
           slope_change(experience.steps.data(), estimates.returns.data(), begin, end, step)});
    }
  }
  std::stable_sort(bends.begin(), bends.end(),
                   [](const Bend& a, const Bend& b) { return a.time < b.time; });

  Time time = 0;
  double slope = 0;
  for (const Bend& bend : bends) {
    sum += slope * static_cast<double>(bend.time - time);
    time = bend.time;
    slope += bend.slope_change;
    estimates.advantages[bend.step] =
        advantage(estimates.returns[bend.step], sum, experience.num_rollouts);
  }
}

}  // namespace

void compute_returns(const Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                     Estimates& estimates) {
  estimates.returns.resize(experience.steps.size());
  pool.run(experience.total_rollouts(), [&](int rollout, int /*worker*/) {
    double later = 0;
    for (int64_t k = experience.first_step[rollout + 1]; k-- > experience.first_step[rollout];) {
      const Step& step = experience.steps[k];
      estimates.returns[k] = later = rule.gain(step) + rule.discount(step) * later;
    }
  });
}

void subtract_baselines(const Experience& experience, ThreadPool& pool, Estimates& estimates) {
  estimates.advantages.resize(experience.steps.size());
  pool.run(experience.num_sequences(), [&](int sequence, int /*worker*/) {
    subtract_baseline(experience, sequence, estimates);
  });
}

void estimate_advantages(const Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                         Estimates& estimates) {
  compute_returns(experience, rule, pool, estimates);
  subtract_baselines(experience, pool, estimates);
}

void JobCountWindow::add(const Experience& experience) {
  // Of millions of steps only the last few may matter, so find where those begin.
  auto first = experience.steps.end();
  for (size_t count = 0; count < capacity_ && first != experience.steps.begin();) {
    if ((--first)->elapsed > 0) ++count;
  }
  for (auto step = first; step != experience.steps.end(); ++step) {
    if (step->elapsed == 0) continue;
    if (entries_.size() == capacity_) entries_.pop_front();
    entries_.push_back({-step->reward, static_cast<double>(step->elapsed)});
  }
}

double JobCountWindow::average() const {
  Entry total{0, 0};
  for (const Entry& entry : entries_) {
    total.job_time += entry.job_time;
    total.elapsed += entry.elapsed;
  }
  return entries_.empty() ? 0 : total.job_time / total.elapsed;
}

}  // namespace dagpool
