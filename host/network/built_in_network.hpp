// What the versions of a built-in network share: each observation gets the user's own features, if
// the architecture has any, before the network reads it.
#pragma once

#include "host/network/network.hpp"

namespace dagpool {

class BuiltInNetwork : public Network {
 public:
  explicit BuiltInNetwork(const Architecture& architecture)
      : variant_(architecture.variant()), own_(architecture.own_features()) {}

  [[nodiscard]] bool needs_facts() const final {
    return dagpool::needs_facts(variant_) || own_.count > 0;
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
  OwnFeatures own_;
};

}  // namespace dagpool
