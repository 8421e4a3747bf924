// What a set of rules adds to a Cluster: how time passes, and what a decision does. host/rules/ has
// the sets and their table. A simulator calls its set for a step, and never for an event.
//
// To add a set, write it beside dispatch.hpp, which is the smallest. Add a row to kRuleSets, and
// name it last in Rules and in the choices of `rules` (dagpool/settings.hpp). Test it against the
// same rules in plain Python, as tests/host/reference.py does for Decima's.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "dagpool/settings.hpp"
#include "host/cluster/tables.hpp"
#include "host/observation/action_space.hpp"
#include "host/support/saved_state.hpp"

namespace dagpool {

class Cluster;

// [active job]: the templates that it could have, for all that a scheduler has seen of it.
using LookAlikes = std::vector<std::vector<TemplateId>>;

class RuleSet {
 public:
  virtual ~RuleSet() = default;

  // The environment has been cleared, and its executors rest in the common pool. This leads it to
  // its first round.
  virtual void start(Env& env) = 0;
  // Takes a legal decision, whose stage is in the row `stage`. If that ends the round, it goes on
  // to the next, or to the episode's end.
  virtual Status take(Env& env, Decision decision, StageRow stage) = 0;

  // What a scheduler may know. show() fills in an observation of that size, after its header.
  [[nodiscard]] virtual Shown shown(const Env& env) const = 0;
  virtual void show(const Env& env, Observation& observation) const = 0;
  // See SignalFacts::engaged.
  [[nodiscard]] virtual int32_t num_engaged(const Env& env) const = 0;

  // load() is given a cleared environment. With `guesses`, the active jobs get those templates.
  virtual void save(const Env& env, StateWriter& out) const = 0;
  virtual void load(Env& env, StateReader& in, std::span<const TemplateId> guesses) = 0;

  // These two are for forks. The first is empty if schedulers see whole jobs, and the second draws
  // anew when the running tasks end, unless schedulers see that.
  [[nodiscard]] virtual LookAlikes look_alikes(const Env& /*env*/) const { return {}; }
  virtual void redraw_tasks(Env& /*env*/) {}
};

// A row of the table of rules.
struct RuleSetRow {
  std::unique_ptr<RuleSet> (*make)(Cluster& cluster);
  std::span<const Decision> stageless;  // see ActionSpace
  const char* section;                  // of a saved state
  // Whether a stage waits for a driver to submit it. A job without executors then need not be
  // schedulable, and the time that it waits is recorded.
  bool has_driver;
  bool offers_pairs;  // even with one class: see pairs.hpp
};

const RuleSetRow& row_of(Rules rules);

inline ActionSpace actions_of(Rules rules, bool has_signal = false) {
  return ActionSpace(row_of(rules).stageless, has_signal);
}

}  // namespace dagpool
