// The Decima policy in plain libtorch operations. It takes any shape of network on any device, and
// it is the oracle for the kernels, with which it shares nothing but the unpacked observation.
#pragma once

#include <torch/nn/module.h>

#include <span>
#include <vector>

#include "host/network/architecture.hpp"
#include "host/observation/scheduler.hpp"

namespace dagpool {

template <class T>
torch::Tensor to_tensor(const std::vector<T>& values, torch::Device device) {
  return at::tensor(at::ArrayRef<T>(values), at::dtype<T>()).to(device);
}

// Some observations as one graph. Tensors of indices are int64.
struct GraphBatch {
  GraphBatch(const ClusterView& cluster, std::span<const Observation* const> observations,
             const Architecture& architecture, torch::Device device);

  // The rows at one height above the leaves, and the edges that lead down from them.
  struct Level {
    torch::Tensor rows;
    torch::Tensor edge_parent;  // positions in `rows`
    torch::Tensor edge_child;
  };

  int64_t num_samples;
  torch::Tensor x;  // [rows, features]
  torch::Tensor row_job;
  torch::Tensor job_sample;
  torch::Tensor sample_rows;
  torch::Tensor sample_executors;
  torch::Tensor candidate_row;
  torch::Tensor candidate_cap;
  torch::Tensor candidate_x;
  torch::Tensor sample_candidates;
  std::vector<Level> levels;  // from the leaves up
};

// The scores of each sample's options, one sample after another.
struct ScoredOptions {
  torch::Tensor scores;  // [options]
  torch::Tensor sample;  // [options]
  torch::Tensor first;   // [samples]

  [[nodiscard]] torch::Tensor log_softmax() const;
  [[nodiscard]] torch::Tensor entropy(const torch::Tensor& log_probs) const;
  // Each sample's first option whose cumulative probability exceeds its `uniform`, counted from 0.
  [[nodiscard]] torch::Tensor choose(const torch::Tensor& log_probs,
                                     const torch::Tensor& uniform) const;
  // See SignalFacts. `chosen` counts from 0 in each sample.
  [[nodiscard]] torch::Tensor preference(const torch::Tensor& chosen) const;
  // Each sample's first option with the highest score, counted from 0.
  [[nodiscard]] torch::Tensor best() const;
};

class DecimaPolicy : public torch::nn::Module {
 public:
  struct Embeddings {
    torch::Tensor h;  // [rows, embed_dim]
    torch::Tensor y;  // [jobs, embed_dim]
    torch::Tensor z;  // [samples, embed_dim]
  };

  DecimaPolicy(Architecture architecture, torch::Device device, at::ScalarType precision);

  [[nodiscard]] const Architecture& architecture() const { return architecture_; }
  // The one parameter: all weights, flat, as Architecture lays them out.
  [[nodiscard]] const torch::Tensor& weights() const { return weights_; }

  [[nodiscard]] Embeddings encode(const GraphBatch& graph) const;
  [[nodiscard]] ScoredOptions score_stages(const GraphBatch& graph,
                                           const Embeddings& embeddings) const;
  // `chosen` is each sample's stage, as an index into all of the batch's candidates.
  [[nodiscard]] ScoredOptions score_counts(const GraphBatch& graph, const Embeddings& embeddings,
                                           const torch::Tensor& chosen) const;

 private:
  [[nodiscard]] torch::Tensor mlp(Block block, torch::Tensor values) const;

  Architecture architecture_;
  torch::Tensor weights_;
};

}  // namespace dagpool
