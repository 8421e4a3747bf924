#include "host/learning/linear_critic.hpp"

#include <algorithm>
#include <numeric>

namespace dagpool {
namespace {

constexpr int kColumns = kNumGauges + 1;
constexpr double kMemory = 0.9;    // of the earlier iterations' equations, at each new one
constexpr int kStepsInSample = 4;  // neighbouring states are nearly alike
constexpr double kRidge = 1e-5;    // against the diagonal; some gauges nearly imply others
constexpr double kLeastLambda = 1e-30;

using Row = std::array<double, kColumns>;

// The gauges and the return at a time between step k and the next.
Row interpolate(const Experience& experience, const double* returns, int64_t k, double time) {
  const Step& step = experience.steps[k];
  const double share = (time - static_cast<double>(step.time)) / static_cast<double>(step.elapsed);
  Row row{};
  for (int at = 0; at < kNumGauges; ++at) {
    const double before = experience.gauges[k].values[at];
    row[at] = before + share * (experience.gauges[k + 1].values[at] - before);
  }
  row.back() = returns[k] + share * (returns[k + 1] - returns[k]);
  return row;
}

void add_deviations(std::span<Row> rows, LinearCritic::Products& products) {
  Row mean{};
  for (const Row& row : rows) {
    for (int at = 0; at < kColumns; ++at) mean[at] += row[at] / static_cast<double>(rows.size());
  }
  for (Row& row : rows) {
    for (int at = 0; at < kColumns; ++at) row[at] -= mean[at];
    for (int gauge = 0; gauge < kNumGauges; ++gauge) {
      for (int at = 0; at < kColumns; ++at) products[gauge * kColumns + at] += row[gauge] * row[at];
    }
  }
}

// Compares a sequence's rollouts with each other, at some of the times of the first one's steps.
LinearCritic::Products compare_rollouts(const Experience& experience, const double* returns,
                                        int sequence) {
  const int64_t* first = &experience.first_step[int64_t{sequence} * experience.num_rollouts];
  std::vector<int64_t> places(first, first + experience.num_rollouts);
  std::vector<Row> rows;
  LinearCritic::Products products{};
  for (int64_t sample = first[0]; sample < first[1]; sample += kStepsInSample) {
    const double time = static_cast<double>(experience.steps[sample].time) + 0.5;
    rows.clear();
    for (int rollout = 0; rollout < experience.num_rollouts; ++rollout) {
      int64_t& k = places[rollout];
      const int64_t last = first[rollout + 1] - 1;
      while (k < last && static_cast<double>(experience.steps[k + 1].time) < time) ++k;
      // Gauges jump at an arrival, so they cannot be interpolated across one.
      if (k < last && experience.gauges[k].num_arrived == experience.gauges[k + 1].num_arrived) {
        rows.push_back(interpolate(experience, returns, k, time));
      }
    }
    add_deviations(rows, products);
  }
  return products;
}

// Each arrival makes the value jump, by much the same in all rollouts. The time baseline would
// smear those jumps over the neighbouring steps, so their means are taken out beforehand.
class ArrivalJumps {
 public:
  // A step in which the jobs from `first` up to `end` came.
  void note(int32_t first, int32_t end, double jump) {
    if (end > std::ssize(by_job_)) by_job_.resize(end);
    for (int32_t job = first; job < end; ++job) {
      by_job_[job].sum += jump / (end - first);
      ++by_job_[job].count;
    }
  }
  [[nodiscard]] double mean(int32_t first, int32_t end) const {
    double jump = 0;
    for (int32_t job = first; job < end; ++job) jump += by_job_[job].sum / by_job_[job].count;
    return jump;
  }

 private:
  struct Jumps {
    double sum = 0;
    int32_t count = 0;
  };
  std::vector<Jumps> by_job_;
};

void take_differences(Experience& experience, int sequence, const ReturnRule& rule,
                      const LinearCritic::Weights& weights, double decay_rate) {
  const int64_t* first = &experience.first_step[int64_t{sequence} * experience.num_rollouts];
  const std::vector<Gauges>& gauges = experience.gauges;
  ArrivalJumps jumps;
  for (int rollout = 0; rollout < experience.num_rollouts; ++rollout) {
    double next_value = 0;
    for (int64_t k = first[rollout + 1]; k-- > first[rollout];) {
      Step& step = experience.steps[k];
      const double value =
          std::inner_product(weights.begin(), weights.end(), gauges[k].values.begin(), 0.0);
      step.reward = rule.gain(step) + rule.discount(step) * next_value - value;
      next_value = value;
      if (k + 1 == first[rollout + 1]) continue;
      jumps.note(gauges[k].num_arrived, gauges[k + 1].num_arrived, step.reward);
    }
  }
  for (int rollout = 0; rollout < experience.num_rollouts; ++rollout) {
    for (int64_t k = first[rollout]; k + 1 < first[rollout + 1]; ++k) {
      Step& step = experience.steps[k];
      step.reward -= jumps.mean(gauges[k].num_arrived, gauges[k + 1].num_arrived);
      // The difference has built up over the step, and its later parts decay like any others.
      const double decay = decay_rate * static_cast<double>(step.elapsed) / 1000;
      step.reward /= 1 + decay / 2;
    }
  }
}

}  // namespace

LinearCritic::LinearCritic(double lambda)
    : decay_rate_(-std::log(std::max(lambda, kLeastLambda))) {}

ReturnRule LinearCritic::reshape(Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                                 const SumOverRanks& sum_over_ranks) {
  compute_returns(experience, rule, pool, scratch_);
  std::vector<Products> by_sequence(experience.num_sequences());
  pool.run(experience.num_sequences(), [&](int sequence, int /*worker*/) {
    by_sequence[sequence] = compare_rollouts(experience, scratch_.returns.data(), sequence);
  });
  Products sum{};
  for (const Products& own : by_sequence)
    std::ranges::transform(sum, own, sum.begin(), std::plus());
  if (sum_over_ranks) sum_over_ranks(sum);
  for (size_t at = 0; at < sum.size(); ++at) products_[at] = kMemory * products_[at] + sum[at];

  const Weights fitted = weights();
  pool.run(experience.num_sequences(), [&](int sequence, int /*worker*/) {
    take_differences(experience, sequence, rule, fitted, decay_rate_);
  });
  return {.beta = rule.beta + decay_rate_};
}

// By Gauss and Jordan. The ridge keeps the matrix positive definite, so it needs no pivoting.
LinearCritic::Weights LinearCritic::weights() const {
  Products system = products_;
  const auto entry = [&](int row, int column) -> double& {
    return system[row * kColumns + column];
  };
  for (int row = 0; row < kNumGauges; ++row) entry(row, row) += kRidge * entry(row, row) + 1e-12;
  for (int pivot = 0; pivot < kNumGauges; ++pivot) {
    for (int row = 0; row < kNumGauges; ++row) {
      if (row == pivot) continue;
      const double factor = entry(row, pivot) / entry(pivot, pivot);
      for (int at = pivot; at < kColumns; ++at) entry(row, at) -= factor * entry(pivot, at);
    }
  }
  Weights solution{};
  for (int row = 0; row < kNumGauges; ++row)
    solution[row] = entry(row, kNumGauges) / entry(row, row);
  return solution;
}

void LinearCritic::save(StateWriter& out) const {
  for (const double product : products_) out.write(product);
}

void LinearCritic::load(StateReader& in) {
  for (double& product : products_) in.read(product);
}

}  // namespace dagpool
