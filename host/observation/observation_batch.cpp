#include "host/observation/observation_batch.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "host/support/random.hpp"

namespace dagpool {
namespace {

struct Choice {
  int32_t index;
  float log_prob;
  float preference;  // see SignalFacts
};

// From the softmax of the scores, in which minus infinity rules an option out.
Choice choose(std::span<const float> scores, uint32_t bits, bool greedy, const char* options) {
  for (const float score : scores) {
    if (!(score < INFINITY)) reject("a score of the ", options, " is ", score);
  }
  const auto best = std::ranges::max_element(scores);
  if (*best == -INFINITY) reject("the scores of all the legal ", options, " are -inf");

  thread_local std::vector<double> running;
  running.clear();
  double total = 0;
  for (const float score : scores) running.push_back(total += std::exp(score - *best));
  const auto index =
      greedy ? best - scores.begin()
             : std::ranges::upper_bound(running, uniform_float(bits) * total) - running.begin();
  return {static_cast<int32_t>(index), static_cast<float>(scores[index] - *best - std::log(total)),
          std::exp(scores[index] - *best)};
}

void require_size(size_t size, int64_t expected, const char* what) {
  if (std::cmp_not_equal(size, expected)) reject(what, " has ", size, " entries, not ", expected);
}

}  // namespace

ObservationBatch::ObservationBatch(const ClusterView& cluster,
                                   std::span<const Observation* const> observations,
                                   std::span<const uint64_t> draws)
    : cluster_(cluster), draws_(draws) {
  cluster.require_work();
  frames_.reserve(observations.size());
  for (const Observation* observation : observations) {
    size_.add(GraphSize::of(frames_.emplace_back(Frame::of(*observation, cluster.dags))));
  }
}

void ObservationBatch::write(const GraphArrays& arrays) const {
  arrays.job_ptr[0] = arrays.env_ptr[0] = 0;
  GraphSize at;
  for (const Frame& frame : frames_) {
    write_packed(frame, cluster_, arrays, size_, at);
    at.add(GraphSize::of(frame));
  }
}

// Whoever gave the draws has asked for decisions, and so gave observations that can be written.
Observation& ObservationBatch::awaiting(size_t index) {
  if (index >= draws_.size()) throw std::logic_error("these observations await no decision");
  return *const_cast<Observation*>(frames_[index].observation);  // NOLINT(*-const-cast)
}

void ObservationBatch::choose_stages(std::span<const float> scores, int64_t width, bool greedy) {
  if (width != 1) require_size(width, cluster_.num_classes, "a row of the stages' scores");
  require_size(scores.size(), size_.rows * width, "the array of the stages' scores");
  std::vector<float> legal;
  const float* score = scores.data();
  for (size_t index = 0; index < frames_.size(); ++index) {
    Observation& observation = awaiting(index);
    legal.clear();
    const Pair* pair = observation.pairs();
    const Pair* end = pair + (observation.has_classes() ? observation.num_schedulable : 0);
    for (int32_t slot = 0; slot < observation.num_stages; ++slot) {
      const PackedStage stage = observation.stages()[slot];
      if (stage.schedulable() && !observation.has_classes()) legal.push_back(*score);
      for (; pair < end && pair->slot == slot; ++pair)
        legal.push_back(score[pair->of_class % width]);
      score += stage.finished() ? 0 : width;
    }
    const Choice choice = choose(legal, high_half(draws_[index]), greedy, "stages");
    observation.decision = {choice.index, 1};
    observation.log_prob = choice.log_prob;
    if (observation.has_signal()) observation.signal().preference = choice.preference;
  }
}

void ObservationBatch::choose_counts(std::span<const float> scores, int64_t width, bool greedy) {
  require_size(scores.size(), size_.envs * width, "the array of the counts' scores");
  for (size_t index = 0; index < frames_.size(); ++index) {
    Observation& observation = awaiting(index);
    const int32_t cap = cap_of_decision(observation, cluster_.dags);
    if (cap > width) reject("there are scores for ", width, " counts, but ", cap, " are legal");
    const Choice choice =
        choose(scores.subspan(index * width, cap), low_half(draws_[index]), greedy, "counts");
    observation.decision.count = choice.index + 1;
    observation.log_prob += choice.log_prob;
  }
}

void ObservationBatch::set_values(std::span<const float> values) {
  require_size(values.size(), size_.envs, "the array of values");
  for (size_t index = 0; index < frames_.size(); ++index) {
    if (!std::isfinite(values[index])) reject("a value is ", values[index]);
    awaiting(index).cluster_facts().value = values[index];
  }
}

void ObservationBatch::set_actions(std::span<const int64_t> stage_idx,
                                   std::span<const int64_t> num_exec,
                                   std::span<const int64_t> class_idx) {
  if (!class_idx.empty()) require_size(class_idx.size(), size_.envs, "class_idx");
  require_size(stage_idx.size(), size_.envs, "stage_idx");
  require_size(num_exec.size(), size_.envs, "num_exec");
  for (size_t index = 0; index < frames_.size(); ++index) {
    Observation& observation = awaiting(index);
    const auto decision = [&] {
      return cluster_.actions.from_action(observation, stage_idx[index], num_exec[index],
                                          class_idx.empty() ? kNone : class_idx[index]);
    };
    observation.decision = within(decision, "environment ", index, ": ");
  }
}

void ObservationBatch::set_column(int32_t column, std::span<const float> values) {
  const bool by_row = std::cmp_equal(values.size(), size_.rows);
  if (!by_row && std::cmp_not_equal(values.size(), size_.jobs)) {
    reject("it has ", values.size(), " values, where there are ", size_.rows, " stages and ",
           size_.jobs, " jobs");
  }
  const auto wrong =
      std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (wrong != values.end()) reject("it has the value ", *wrong);

  const float* next = values.data();
  for (const Frame& frame : frames_) {
    auto& observation = const_cast<Observation&>(*frame.observation);  // NOLINT(*-const-cast)
    const ptrdiff_t width = observation.num_columns;
    require_range(column, 0, width - 1, "the column");
    float* out = observation.columns() + column;
    if (by_row) {
      // A finished stage gets its neighbour's value, which is never read.
      for (const PackedStage stage : std::span(observation.stages(), observation.num_stages)) {
        *std::exchange(out, out + width) = *std::min(next, &values.back());
        next += stage.finished() ? 0 : 1;
      }
      continue;
    }
    for (const PackedJob job : std::span(observation.jobs(), observation.num_jobs)) {
      const float value = *next++;
      for (int32_t left = job.dag(cluster_.dags).num_stages; left > 0; --left) {
        *std::exchange(out, out + width) = value;
      }
    }
  }
}

std::vector<int64_t> ObservationBatch::chosen_rows() const {
  std::vector<int64_t> rows;
  rows.reserve(frames_.size());
  int64_t first = 0;
  for (const Frame& frame : frames_) {
    const Observation& seen = *frame.observation;
    const bool has_stage = seen.decision.kind == Decision::kAssign;
    rows.push_back(has_stage ? first + row_of_candidate(seen, seen.decision.stage) : kNone);
    first += frame.num_rows;
  }
  return rows;
}

}  // namespace dagpool
