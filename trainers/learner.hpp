// The part of an iteration that depends on the device: a network together with the store of what it
// played. Observations and advantages stay in the learner's own memory.
#pragma once

#include <memory>

#include "host/batch/rollouts.hpp"
#include "host/learning/advantages.hpp"
#include "host/network/network.hpp"

namespace dagpool {

// What a network makes of each step's action.
struct Evaluations {
  std::vector<float> log_probs;
  std::vector<float> entropies;
};

class Learner {
 public:
  virtual ~Learner() = default;

  virtual Network& network() = 0;
  // A learner with an empty store of its own, of up to `memory_budget` bytes. It shares this one's
  // network and working memory, so the two must take turns.
  virtual std::unique_ptr<Learner> sibling(size_t memory_budget) = 0;
  // A learner like this one, but with a network of its own, which can collect on another thread
  // while this one takes gradients. Siblings' twins are siblings. Null if both would need the CPU.
  virtual std::unique_ptr<Learner> twin() { return nullptr; }
  // Lets it and its siblings play on a further workload.
  virtual void add_workload(const std::shared_ptr<const Workload>& /*workload*/) {}
  // The GPU memory that it and its siblings take besides their stores, at ordinary loads.
  [[nodiscard]] virtual size_t gpu_working_bytes() const { return 0; }
  // Makes a GPU use at most so many blocks, so that even a small batch fills their tiles.
  virtual void limit_blocks(int /*count*/) {}
  // The host memory from which it reads an Experience's steps fastest.
  virtual std::pmr::memory_resource* step_memory() { return std::pmr::get_default_resource(); }

  // Empties the store, then plays rollouts that have begun and stores their observations.
  virtual void collect(Rollouts& rollouts, int64_t max_steps) = 0;
  // The same to the end, into `experience`, which revise() may change while it is on the host.
  virtual void collect_and_revise(Rollouts& rollouts, Experience& experience,
                                  const std::function<void()>& revise) = 0;
  // As collect(), without storing anything.
  virtual void play(Rollouts& rollouts, int64_t max_steps) = 0;
  // Stores a copy of an observation that was decided elsewhere, for a Step to point to.
  virtual const Observation* store(const Observation& observation) = 0;

  // `experience` points into the store, and must outlive the calls to gradient().
  virtual void estimate_advantages(const Experience& experience, const ReturnRule& rule) = 0;
  // Copies them to the host.
  virtual Estimates estimates() = 0;
  // The sums of the advantages, about 0, in each of `count` parts of `steps`.
  virtual std::vector<Moments> moments(const Batch& steps, int64_t count) = 0;

  // As Network::gradient, on that experience. `evaluations` may be null.
  virtual LossTerms gradient(const ClusterView& cluster, const Batch& batch, const LossSpec& loss,
                             std::span<float> gradient, Evaluations* evaluations) = 0;
};

// For a network that reads host memory. Each thread plays its environments to the end, network and
// all, with no barrier in between.
std::unique_ptr<Learner> make_host_learner(std::unique_ptr<Network> network, ThreadPool& pool,
                                           size_t memory_budget);

// For the CUDA kernels, in builds that have them. The environments step in two groups: the host
// threads simulate one while the GPU decides for the other, in one launch of a CUDA graph.
std::unique_ptr<Learner> make_cuda_learner(const Architecture& architecture,
                                           std::shared_ptr<const Workload> workload, int device,
                                           ThreadPool& pool, size_t memory_budget);

}  // namespace dagpool
