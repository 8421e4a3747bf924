// A scheduler that is written in Python, behind the interface of the engine's own networks. The
// Python object is a policy from rules.py or module_policy.py of dagpool._schedulers.
#pragma once

#include "bindings/extensions/arrays.hpp"
#include "host/network/network.hpp"
#include "host/observation/observation_batch.hpp"

namespace dagpool {

// Its methods take the GIL. It must be made and destroyed with the GIL held.
class PythonNetwork final : public Network {
 public:
  explicit PythonNetwork(py::object policy)
      : policy_(std::move(policy)),
        description_(policy_.attr("description").cast<std::string>()),
        rows_at_once_(policy_.attr("rows_at_once").cast<int64_t>()) {}

  [[nodiscard]] std::string description() const override { return description_; }
  [[nodiscard]] bool needs_facts() const override { return true; }
  [[nodiscard]] bool gives_values() const override { return true; }
  [[nodiscard]] bool decides_in_lockstep() const override { return true; }
  [[nodiscard]] int preferred_batch() const override { return 64; }

  void set_weights(std::span<const float> weights) override {
    const py::gil_scoped_acquire gil;
    policy_.attr("set_weights")(array_of(weights));
  }

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int /*worker*/) override {
    const py::gil_scoped_acquire gil;
    for_each_chunk(cluster, observations, [&](size_t first, size_t count) {
      ObservationBatch batch(cluster, observations.subspan(first, count),
                             draws.subspan(first, count));
      policy_.attr("decide")(&batch, greedy());
    });
  }

  Scores scores(const ClusterView& cluster, const Observation& observation) override {
    const py::gil_scoped_acquire gil;
    ObservationBatch batch(cluster, std::array{&observation});
    auto [stages, counts] =
        policy_.attr("scores")(&batch).cast<std::pair<std::vector<float>, std::vector<float>>>();
    return {std::move(stages), std::move(counts)};
  }

  LossTerms gradient(const ClusterView& cluster, const Samples& samples, const Batch& batch,
                     const LossSpec& loss, std::span<float> gradient) override {
    const Normaliser normaliser = normaliser_of(samples.advantages, batch, loss);
    std::vector<const Observation*> observations;
    std::vector<float> advantages;
    std::vector<float> targets;
    batch.for_each_run([&](std::span<const int64_t> steps) {
      for (const int64_t step : steps) {
        observations.push_back(samples.steps[step].observation);
        advantages.push_back(normaliser(samples.advantages[step]));
        if (samples.value_targets != nullptr) targets.push_back(samples.value_targets[step]);
      }
    });

    const py::gil_scoped_acquire gil;
    LossTerms means;
    for_each_chunk(cluster, observations, [&](size_t first, size_t count) {
      const auto part = [&](const std::vector<float>& values) -> py::object {
        if (values.empty()) return py::none();
        return array_of(std::span(values).subspan(first, count));
      };
      ObservationBatch chunk(cluster, std::span(observations).subspan(first, count));
      const double share = static_cast<double>(count) / static_cast<double>(batch.size());
      const auto terms =
          policy_.attr("add_gradient")(&chunk, part(advantages), part(targets), loss, share)
              .cast<std::array<double, 4>>();
      means.add({terms[0], terms[1], terms[2], terms[3]}, share);
    });
    const auto sum = policy_.attr("take_gradient")().cast<Array<float>>();
    if (sum.size() != std::ssize(gradient))
      reject("the module's parameters have changed in number");
    std::ranges::copy(span_of(sum), gradient.begin());
    return means;
  }

 private:
  // Calls visit(first, count) for runs of observations, which bounds the memory of a call. The
  // arrays with an entry for each count weigh too.
  template <class Visit>
  void for_each_chunk(const ClusterView& cluster, std::span<const Observation* const> observations,
                      const Visit& visit) const {
    for (size_t first = 0, end = 0; first < observations.size(); first = end) {
      for (int64_t rows = 0; end < observations.size() && rows < rows_at_once_; ++end) {
        rows += observations[end]->num_stages * (1 + int64_t{cluster.num_executors} / 512);
      }
      visit(first, end - first);
    }
  }

  py::object policy_;
  std::string description_;
  int64_t rows_at_once_;
};

}  // namespace dagpool
