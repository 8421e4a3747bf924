// What the versions of a built-in network share: each observation gets the user's own features, if
// the architecture has any, before the network reads it.
#pragma once

#include <cstring>

#include "host/network/network.hpp"

namespace dagpool {

// Copies of some observations, with room for columns.
class WidenedCopies {
 public:
  WidenedCopies(std::span<const Observation* const> originals, int32_t num_columns) {
    size_t bytes = 0;
    for (const Observation* original : originals) bytes += original->bytes_with(num_columns);
    memory_.resize(bytes);
    std::byte* next = memory_.data();
    for (const Observation* original : originals) {
      auto* copy = static_cast<Observation*>(std::memcpy(next, original, original->bytes_with(0)));
      copy->num_columns = static_cast<uint8_t>(num_columns);
      copies_.push_back(copy);
      next += copy->bytes();
    }
  }

  [[nodiscard]] std::span<Observation* const> all() const { return copies_; }

 private:
  std::vector<std::byte> memory_;
  std::vector<Observation*> copies_;
};

class BuiltInNetwork : public Network {
 public:
  explicit BuiltInNetwork(const Architecture& architecture)
      : variant_(architecture.variant()),
        waits_(architecture.waits()),
        own_(architecture.own_features()) {}

  [[nodiscard]] bool may_wait() const final { return waits_; }
  [[nodiscard]] bool needs_facts() const final {
    return dagpool::needs_facts(variant_) || waits_ || own_.count > 0;
  }
  [[nodiscard]] int32_t num_columns() const final { return own_.count; }
  [[nodiscard]] bool decides_in_lockstep() const final { return own_.count > 0; }

  void decide(const ClusterView& cluster, std::span<Observation* const> observations,
              std::span<const uint64_t> draws, int worker) final;
  Scores scores(const ClusterView& cluster, const Observation& observation) final;

  // Learning then finds them there.
  void fill_columns(const ClusterView& cluster, std::span<Observation* const> observations) final;
  void decide_filled(const ClusterView& cluster, std::span<Observation* const> observations,
                     std::span<const uint64_t> draws, int worker) override = 0;

 private:
  virtual Scores scores_filled(const ClusterView& cluster, const Observation& observation) = 0;

  Variant variant_;
  bool waits_;
  OwnFeatures own_;
};

}  // namespace dagpool
