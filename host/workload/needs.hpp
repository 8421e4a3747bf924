// What a workload's stages need of their executors. It knows classes only by name:
// host/cluster/classes.hpp joins this to a cluster's.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "host/support/types.hpp"

namespace dagpool {

// A task of no duration has this factor, because 0 means that it does not fit.
inline constexpr double kInstantly = 1e-12;

struct NeedSpec {
  float memory = 0;
  // The only classes that can run it, each with the factor on its durations there. Empty for all.
  std::vector<std::pair<std::string, double>> classes = {};
};

class Needs {
 public:
  struct Fit {
    int32_t name;  // into names()
    double factor;
  };

  // Those of the workload's next stage.
  void add(const NeedSpec& need);
  // The position of a class's name, which is added if it is new.
  int32_t number_of(const std::string& name);
  // The same, or kNone. Letter case is ignored.
  [[nodiscard]] int32_t find(const std::string& name) const;

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] float memory(int32_t stage) const { return memory_[stage]; }
  [[nodiscard]] std::span<const Fit> fits(int32_t stage) const {
    return {fits_.data() + first_fit_[stage], fits_.data() + first_fit_[stage + 1]};
  }
  // It is `hash` itself if no stage needs anything, as saved files hold it.
  [[nodiscard]] uint64_t added_to(uint64_t hash) const;

 private:
  std::vector<std::string> names_;  // in lower case
  std::vector<float> memory_;
  std::vector<int32_t> first_fit_{0};
  std::vector<Fit> fits_;
};

}  // namespace dagpool
