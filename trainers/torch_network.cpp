#include "trainers/torch_network.hpp"

#include <torch/csrc/autograd/autograd.h>

#include "host/learning/gradient_slices.hpp"
#include "host/network/built_in_network.hpp"
#include "host/support/errors.hpp"
#include "trainers/torch_policy.hpp"

namespace dagpool {
namespace {

using torch::Tensor;

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  const Tensor values =
      tensor.detach().to(at::kCPU, c10::CppTypeToScalarType<T>::value).contiguous();
  return {values.const_data_ptr<T>(), values.const_data_ptr<T>() + values.numel()};
}

class TorchNetwork final : public BuiltInNetwork {
 public:
  TorchNetwork(const Architecture& architecture, ThreadPool& pool, torch::Device device,
               at::ScalarType precision)
      : BuiltInNetwork(architecture),
        device_(device),
        pool_(pool),
        policy_(architecture, device, precision),
        slices_(architecture.num_weights(), device.is_cpu() ? 512 : 16384),
        rows_in_chunk_(rows_in_chunk(architecture, device, pool.size())) {}

  [[nodiscard]] std::string description() const override {
    return concat("plain libtorch (", device_.str(), ")");
  }

  // Each operation has a fixed cost, so the more the better.
  [[nodiscard]] int preferred_batch() const override { return 1024; }

  void set_weights(std::span<const float> weights) override {
    if (std::ssize(weights) != policy_.weights().numel()) {
      reject("the network has ", policy_.weights().numel(), " parameters, not ", weights.size());
    }
    const at::NoGradGuard no_grad;
    policy_.weights().copy_(at::tensor(at::ArrayRef<float>(weights.data(), weights.size())));
  }

  void decide_filled(const ClusterView& cluster, std::span<Observation* const> observations,
                     std::span<const uint64_t> draws, int /*worker*/) override {
    if (observations.empty()) return;
    const at::NoGradGuard no_grad;
    std::vector<float> stage_uniforms;
    std::vector<float> count_uniforms;
    for (const uint64_t bits : draws) {
      stage_uniforms.push_back(uniform_float(high_half(bits)));
      count_uniforms.push_back(uniform_float(low_half(bits)));
    }
    const GraphBatch graph(cluster, observations, policy_.architecture(), device_);
    const auto embeddings = policy_.encode(graph);

    const ScoredOptions stages = policy_.score_stages(graph, embeddings);
    const Tensor stage_log_probs = stages.log_softmax();
    const Tensor stage = choose(stages, stage_log_probs, stage_uniforms);
    const ScoredOptions counts = policy_.score_counts(graph, embeddings, stages.first + stage);
    const Tensor count_log_probs = counts.log_softmax();
    const Tensor count = choose(counts, count_log_probs, count_uniforms);

    const auto stage_idx = to_vector<int32_t>(stage);
    const auto num_exec = to_vector<int32_t>(count + 1);
    const auto log_prob = to_vector<float>(stage_log_probs.index_select(0, stages.first + stage) +
                                           count_log_probs.index_select(0, counts.first + count));
    for (size_t index = 0; index < observations.size(); ++index) {
      observations[index]->choose(stage_idx[index], num_exec[index]);
      observations[index]->log_prob = log_prob[index];
    }
    if (!cluster.has_signal()) return;
    const auto preference = to_vector<float>(stages.preference(stage));
    for (size_t index = 0; index < observations.size(); ++index)
      observations[index]->signal().preference = preference[index];
  }

  Scores scores_filled(const ClusterView& cluster, const Observation& observation) override {
    const at::NoGradGuard no_grad;
    const GraphBatch graph(cluster, std::array{&observation}, policy_.architecture(), device_);
    const auto embeddings = policy_.encode(graph);
    const ScoredOptions stages = policy_.score_stages(graph, embeddings);
    const Tensor chosen = stages.first + observation.chosen_candidate();
    return {to_vector<float>(stages.scores),
            to_vector<float>(policy_.score_counts(graph, embeddings, chosen).scores)};
  }

  LossTerms gradient(const ClusterView& cluster, const Samples& samples, const Batch& batch,
                     const LossSpec& loss, std::span<float> gradient) override {
    const Normaliser normaliser = normaliser_of(samples.advantages, batch, loss);
    const auto add_slice = [&](const Batch& slice, float* sum, LossTerms& terms, int worker) {
      for (int64_t at = slice.begin; at < slice.end && !pool_.abandoned(worker);) {
        const Chunk chunk = take_chunk(samples, slice, at, normaliser);
        at += std::ssize(chunk.steps);
        const at::AutoGradMode grad_mode(true);
        const Tensor mean = chunk_loss(cluster, samples, chunk, loss, terms) / batch.size();
        const auto part = to_vector<float>(torch::autograd::grad({mean}, {policy_.weights()})[0]);
        std::transform(part.begin(), part.end(), sum, sum, std::plus());
      }
    };
    const LossTerms means = slices_.sum(pool_, batch, add_slice);
    std::copy(slices_.total().begin(), slices_.total().end(), gradient.begin());
    return means;
  }

 private:
  // As many samples as go through the network at once.
  struct Chunk {
    std::vector<int64_t> steps;
    std::vector<const Observation*> observations;
    std::vector<int64_t> stage;
    std::vector<int64_t> count;  // from 0
    std::vector<float> old_log_prob;
    std::vector<float> advantage;  // normalised
  };

  [[nodiscard]] Tensor choose(const ScoredOptions& options, const Tensor& log_probs,
                              const std::vector<float>& uniforms) const {
    return greedy() ? options.best() : options.choose(log_probs, to_tensor(uniforms, device_));
  }

  // Bounds the activations that autograd keeps, which grow with the network's widths. The threads
  // share one GPU's memory.
  static int64_t rows_in_chunk(const Architecture& architecture, torch::Device device,
                               int num_threads) {
    int64_t floats_in_row = 0;
    for (int block = 0; block < kNumBlocks; ++block) {
      for (const LinearSpec& layer : architecture.layers(static_cast<Block>(block))) {
        floats_in_row += layer.outputs;
      }
    }
    return (device.is_cpu() ? 1 << 23 : (1 << 28) / num_threads) / floats_in_row;
  }

  [[nodiscard]] Chunk take_chunk(const Samples& samples, const Batch& slice, int64_t at,
                                 Normaliser normaliser) const {
    Chunk chunk;
    for (int64_t rows = 0; at < slice.end && rows <= rows_in_chunk_; ++at) {
      const int64_t step = slice.order(at);
      const Observation* observation = samples.steps[step].observation;
      rows += observation->num_stages + observation->committable;
      chunk.steps.push_back(step);
      chunk.observations.push_back(observation);
      chunk.stage.push_back(observation->chosen_candidate());
      chunk.count.push_back(observation->chosen_count() - 1);
      chunk.old_log_prob.push_back(observation->log_prob);
      chunk.advantage.push_back(normaliser(samples.advantages[step]));
    }
    return chunk;
  }

  // The sum of the chunk's losses.
  Tensor chunk_loss(const ClusterView& cluster, const Samples& samples, const Chunk& chunk,
                    const LossSpec& loss, LossTerms& terms) const {
    const GraphBatch graph(cluster, chunk.observations, policy_.architecture(), device_);
    const auto embeddings = policy_.encode(graph);
    const ScoredOptions stages = policy_.score_stages(graph, embeddings);
    const Tensor stage = stages.first + to_tensor(chunk.stage, device_);
    const ScoredOptions counts = policy_.score_counts(graph, embeddings, stage);
    const Tensor count = counts.first + to_tensor(chunk.count, device_);

    const Tensor stage_log_probs = stages.log_softmax();
    const Tensor count_log_probs = counts.log_softmax();
    const Tensor log_prob =
        stage_log_probs.index_select(0, stage) + count_log_probs.index_select(0, count);
    const Tensor most_entropy = (graph.sample_rows * graph.sample_executors).to(at::kFloat).log();
    const Tensor entropy = (stages.entropy(stage_log_probs) + counts.entropy(count_log_probs)) *
                           at::where(most_entropy > 0, most_entropy.reciprocal(), 0);

    const Tensor advantage = to_tensor(chunk.advantage, device_);
    const bool imitates = loss.algorithm == Algorithm::kImitation;
    const Tensor log_ratio =
        imitates ? at::zeros_like(log_prob) : log_prob - to_tensor(chunk.old_log_prob, device_);
    const Tensor ratio = log_ratio.exp();
    const Tensor clipped = ratio.clamp(1 - loss.clip_range, 1 + loss.clip_range);
    const Tensor policy_loss = loss.algorithm == Algorithm::kPpo
                                   ? -at::minimum(advantage * ratio, advantage * clipped)
                               : imitates ? -log_prob
                                          : -advantage * log_prob;

    const auto total = [](const Tensor& values) {
      return values.detach().sum(at::kDouble).item<double>();
    };
    terms.add({total(policy_loss), total(entropy), total(log_ratio.expm1() - log_ratio),
               loss.algorithm == Algorithm::kPpo ? total(ratio != clipped) : 0});
    scatter(log_prob, chunk.steps, samples.log_probs);
    scatter(entropy, chunk.steps, samples.entropies);
    return (policy_loss - loss.entropy_coeff * entropy).sum();
  }

  static void scatter(const Tensor& tensor, const std::vector<int64_t>& steps, float* out) {
    if (out == nullptr) return;
    const auto values = to_vector<float>(tensor);
    for (size_t index = 0; index < steps.size(); ++index) out[steps[index]] = values[index];
  }

  torch::Device device_;
  ThreadPool& pool_;
  DecimaPolicy policy_;
  GradientSlices slices_;
  int64_t rows_in_chunk_;
};

}  // namespace

std::unique_ptr<Network> make_torch_network(const Architecture& architecture, ThreadPool& pool,
                                            const std::string& device, bool in_doubles) {
  return std::make_unique<TorchNetwork>(architecture, pool, torch::Device(device),
                                        in_doubles ? at::kDouble : at::kFloat);
}

}  // namespace dagpool
