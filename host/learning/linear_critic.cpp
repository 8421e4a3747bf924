#include "host/learning/linear_critic.hpp"

#include <algorithm>
#include <numeric>

namespace dagpool {
namespace {

constexpr int kColumns = kNumCriticFeatures + 1;
constexpr size_t kNumSaved = size_t{kNumCriticFeatures} * kColumns;
constexpr double kMemory = 0.9;    // of the earlier iterations' equations, at each new one
constexpr int kStepsInSample = 4;  // neighbouring states are nearly alike
constexpr double kRidge = 1e-5;    // against the diagonal; some features nearly imply others
constexpr double kLeastLambda = 1e-30;

using Row = std::array<double, kColumns>;

// The features and the return at a time between step k and the next.
Row interpolate(const Experience& experience, const double* returns, int64_t k, double time) {
  const Step& step = experience.steps[k];
  const double share = (time - static_cast<double>(step.time)) / static_cast<double>(step.elapsed);
  Row row{};
  for (int at = 0; at < kNumCriticFeatures; ++at) {
    const double before = experience.features[k].values[at];
    row[at] = before + share * (experience.features[k + 1].values[at] - before);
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
    for (int feature = 0; feature < kNumCriticFeatures; ++feature) {
      for (int at = 0; at < kColumns; ++at)
        products[feature * kColumns + at] += row[feature] * row[at];
    }
    products.back() += row.back() * row.back();
  }
}

double variance_explained(const LinearCritic::Products& products,
                          const LinearCritic::Weights& weights) {
  double explained = 0;
  for (int feature = 0; feature < kNumCriticFeatures; ++feature) {
    const double* row = &products[ptrdiff_t{feature} * kColumns];
    const double with_value = std::inner_product(weights.begin(), weights.end(), row, 0.0);
    explained += weights[feature] * (2 * row[kNumCriticFeatures] - with_value);
  }
  return explained / products.back();
}

// Compares a sequence's rollouts with each other, at some of the times of the first one's steps.
LinearCritic::Products compare_rollouts(const Experience& experience, const double* returns,
                                        int sequence, int stretch) {
  const int64_t* first = experience.first_steps_of(sequence);
  const auto start_of = [&](int index) {
    const int64_t num_samples = (first[1] - first[0] + kStepsInSample - 1) / kStepsInSample;
    return first[0] + num_samples * index / experience.stretches_in_sequence() * kStepsInSample;
  };
  std::vector<int64_t> places(experience.num_rollouts);
  for (int rollout = 0; rollout < experience.num_rollouts; ++rollout) {
    const Time start = experience.steps[start_of(stretch)].time;
    places[rollout] = std::max(experience.step_at(first, rollout, start) - 1, first[rollout]);
  }
  std::vector<Row> rows;
  LinearCritic::Products products{};
  for (int64_t sample = start_of(stretch); sample < start_of(stretch + 1);
       sample += kStepsInSample) {
    const double time = static_cast<double>(experience.steps[sample].time) + 0.5;
    rows.clear();
    for (int rollout = 0; rollout < experience.num_rollouts; ++rollout) {
      int64_t& k = places[rollout];
      const int64_t last = first[rollout + 1] - 1;
      while (k < last && static_cast<double>(experience.steps[k + 1].time) < time) ++k;
      // The features jump at an arrival, so they cannot be interpolated across one.
      if (k < last &&
          experience.features[k].num_arrived == experience.features[k + 1].num_arrived) {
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
  void add(const ArrivalJumps& other) {
    by_job_.resize(std::max(by_job_.size(), other.by_job_.size()));
    for (size_t job = 0; job < other.by_job_.size(); ++job) {
      by_job_[job].sum += other.by_job_[job].sum;
      by_job_[job].count += other.by_job_[job].count;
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

// Replaces one rollout's rewards by temporal differences.
ArrivalJumps take_differences(Experience& experience, int rollout, const ReturnRule& rule,
                              const LinearCritic::Weights& weights) {
  const std::vector<CriticFeatures>& features = experience.features;
  const int64_t end = experience.first_step[rollout + 1];
  ArrivalJumps jumps;
  double next_value = 0;
  for (int64_t k = end; k-- > experience.first_step[rollout];) {
    Step& step = experience.steps[k];
    const double value =
        std::inner_product(weights.begin(), weights.end(), features[k].values.begin(), 0.0);
    step.reward = rule.gain(step) + rule.discount(step) * next_value - value;
    next_value = value;
    if (k + 1 < end) jumps.note(features[k].num_arrived, features[k + 1].num_arrived, step.reward);
  }
  return jumps;
}

void remove_jumps(Experience& experience, int rollout, const ArrivalJumps& of_sequence,
                  double decay_rate) {
  const std::vector<CriticFeatures>& features = experience.features;
  for (int64_t k = experience.first_step[rollout]; k + 1 < experience.first_step[rollout + 1];
       ++k) {
    Step& step = experience.steps[k];
    step.reward -= of_sequence.mean(features[k].num_arrived, features[k + 1].num_arrived);
    // The difference has built up over the step, and its later parts decay like any others.
    const double decay = decay_rate * static_cast<double>(step.elapsed) / 1000;
    step.reward /= 1 + decay / 2;
  }
}

}  // namespace

LinearCritic::LinearCritic(double lambda)
    : decay_rate_(-std::log(std::max(lambda, kLeastLambda))) {}

ReturnRule LinearCritic::reshape(Experience& experience, const ReturnRule& rule, ThreadPool& pool,
                                 const SumOverRanks& sum_over_ranks) {
  compute_returns(experience, rule, pool, scratch_);
  const int stretches = experience.stretches_in_sequence();
  std::vector<Products> parts(size_t{1} * experience.num_sequences() * stretches);
  pool.run(static_cast<int>(parts.size()), [&](int index, int /*worker*/) {
    parts[index] =
        compare_rollouts(experience, scratch_.returns.data(), index / stretches, index % stretches);
  });
  Products sum{};
  for (const Products& own : parts) std::ranges::transform(sum, own, sum.begin(), std::plus());
  if (sum_over_ranks) sum_over_ranks(sum);
  for (size_t at = 0; at < sum.size(); ++at) products_[at] = kMemory * products_[at] + sum[at];

  const Weights fitted = weights();
  explained_variance_ = variance_explained(sum, fitted);
  std::vector<ArrivalJumps> by_rollout(experience.total_rollouts());
  pool.run(experience.total_rollouts(), [&](int rollout, int /*worker*/) {
    by_rollout[rollout] = take_differences(experience, rollout, rule, fitted);
  });
  std::vector<ArrivalJumps> by_sequence(experience.num_sequences());
  for (int rollout = 0; rollout < experience.total_rollouts(); ++rollout) {
    by_sequence[rollout / experience.num_rollouts].add(by_rollout[rollout]);
  }
  pool.run(experience.total_rollouts(), [&](int rollout, int /*worker*/) {
    remove_jumps(experience, rollout, by_sequence[rollout / experience.num_rollouts], decay_rate_);
  });
  return {.beta = rule.beta + decay_rate_};
}

// It leaves out the feature with the wrong sign that counts most, until none is left.
LinearCritic::Weights LinearCritic::monotone_weights() const {
  LeftOut left_out;
  for (int at = kFirstExecutorFeature; at < kNumCriticFeatures; ++at) left_out.set(at);
  for (;;) {
    const Weights fitted = solve(left_out);
    Weights sizes{};
    for (int at = 0; at < kNumCriticFeatures; ++at) {
      sizes[at] = fitted[at] * std::sqrt(products_[at * kColumns + at]);
    }
    const auto worst = std::ranges::max_element(sizes) - sizes.begin();
    if (!(sizes[worst] > 0)) return fitted;
    left_out.set(worst);
  }
}

// By Gauss and Jordan. The ridge keeps the matrix positive definite, so it needs no pivoting.
LinearCritic::Weights LinearCritic::solve(LeftOut left_out) const {
  Products system = products_;
  const auto entry = [&](int row, int column) -> double& {
    return system[row * kColumns + column];
  };
  for (int row = 0; row < kNumCriticFeatures; ++row) {
    if (left_out[row]) std::fill_n(&entry(row, 0), kColumns, 0.0);
    entry(row, row) += kRidge * entry(row, row) + 1e-12;
  }
  for (int pivot = 0; pivot < kNumCriticFeatures; ++pivot) {
    for (int row = 0; row < kNumCriticFeatures; ++row) {
      if (row == pivot) continue;
      const double factor = entry(row, pivot) / entry(pivot, pivot);
      for (int at = pivot; at < kColumns; ++at) entry(row, at) -= factor * entry(pivot, at);
    }
  }
  Weights solution{};
  for (int row = 0; row < kNumCriticFeatures; ++row)
    solution[row] = entry(row, kNumCriticFeatures) / entry(row, row);
  return solution;
}

void LinearCritic::save(StateWriter& out) const {
  out.section("linear critic", [&] {
    for (const double product : std::span(products_).first(kNumSaved)) out.write(product);
  });
}

void LinearCritic::load(StateReader& in) {
  in.section("linear critic", [&] {
    for (double& product : std::span(products_).first(kNumSaved)) in.read(product);
  });
}

}  // namespace dagpool
