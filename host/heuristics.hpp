// The hand-written schedulers. docs/simulator.md states their rules.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/job_view.hpp"
#include "host/scheduler.hpp"

namespace dagpool {

class LiveJobs;

class Heuristic : public Scheduler {
 public:
  // What decide() would choose in an observation of these jobs.
  virtual Pick pick(const ClusterView& cluster, LiveJobs& jobs, uint64_t draw) const = 0;

  // Larger shards spread the cache misses on their own fields over more steps.
  [[nodiscard]] int preferred_batch() const final { return 64; }
  [[nodiscard]] const Heuristic* as_heuristic() const final { return this; }
};

using Parameters = std::map<std::string, double>;

// Each heuristic's name, with its parameters at their defaults.
std::vector<std::pair<std::string, Parameters>> list_heuristics();

std::unique_ptr<Scheduler> make_heuristic(const std::string& name, const Parameters& given = {});

}  // namespace dagpool
