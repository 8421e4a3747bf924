#include "host/observation/action_space.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "host/support/errors.hpp"

namespace dagpool {
namespace {

// The index of the schedulable stage that is nearest to `row`.
int32_t stage_near_row(const Observation& observation, int64_t row) {
  int32_t nearest = 0;
  int64_t least_distance = INT64_MAX;
  int32_t own_row = 0;
  int32_t stage_idx = 0;
  for (const PackedStage stage : std::span(observation.stages(), observation.num_stages)) {
    if (stage.schedulable()) {
      if (std::abs(own_row - row) < least_distance) {
        least_distance = std::abs(own_row - row);
        nearest = stage_idx;
      }
      ++stage_idx;
    }
    own_row += stage.finished() ? 0 : 1;
  }
  return nearest;
}

int32_t row_of_stage(const Observation& observation, int32_t stage_idx) {
  int32_t to_pass = stage_idx;
  int32_t row = 0;
  for (const PackedStage* at = observation.stages(); !at->schedulable() || to_pass-- > 0; ++at) {
    row += at->finished() ? 0 : 1;
  }
  return row;
}

}  // namespace

Decision ActionSpace::from_action(const Observation& seen, int64_t stage_idx, int64_t num_exec,
                                  int64_t class_idx) const {
  if (stage_idx == kWait && has(Decision::kWaiting)) {
    if (num_exec < 1 && !options_.clips) reject("num_exec must be at least 1, not ", num_exec);
    return Decision::wait(static_cast<int32_t>(std::clamp<int64_t>(num_exec, 1, seen.committable)));
  }
  if (stage_idx == kWait && !options_.clips)
    reject("stage_idx ", kWait, " waits, which needs a signal");
  const int64_t lowest = -num_stageless();
  const int32_t last = seen.num_schedulable - 1;
  const int32_t highest = seen.has_classes() ? seen.pairs()[last].stage_idx : last;
  const int32_t last_class = std::max(seen.num_classes - 1, 0);
  if (options_.clips) {
    stage_idx = std::clamp<int64_t>(stage_idx, lowest, highest);
    num_exec = std::clamp<int64_t>(num_exec, 1, seen.committable);
    class_idx = std::clamp<int64_t>(class_idx, kNone, last_class);
  }
  if (stage_idx < lowest && stage_idx >= -num_known_) {
    reject("stage_idx ", stage_idx, " declines, which needs allow_decline=True");
  }
  require_range(stage_idx, lowest, highest, "stage_idx");
  require_range(class_idx, kNone, last_class, "class_idx");
  if (stage_idx >= 0) {
    const bool names_pair = seen.has_classes() && class_idx != kNone;
    if (!names_pair) require_range(num_exec, 1, seen.committable, "num_exec");
    const auto stage = static_cast<int32_t>(stage_idx);
    if (seen.has_classes()) return with_class(seen, stage, num_exec, class_idx);
    return {stage, static_cast<int32_t>(num_exec)};
  }

  Decision decision = stageless_[-1 - stage_idx];
  if (!seen.has_classes() || class_idx == kNone) return decision;
  if (seen.class_facts()[class_idx].committable > 0) {
    decision.stage = static_cast<ClassId>(class_idx);
  } else if (!options_.clips) {
    reject("class_idx ", class_idx, " has no committable executor to decline");
  }
  return decision;
}

// An action that names no class cannot know how many executors that has, so its count is cut.
Decision ActionSpace::with_class(const Observation& seen, int32_t stage_idx, int64_t num_exec,
                                 int64_t class_idx) const {
  const std::span<const Pair> own = pairs_of(seen, stage_idx);
  const auto named = std::ranges::find(own, class_idx, &Pair::of_class);
  const bool is_exact = class_idx != kNone && !options_.clips;
  if (named == own.end() && is_exact) {
    reject("class_idx ", class_idx, " is not in the class_mask of stage_idx ", stage_idx);
  }
  const auto pair = named == own.end() ? usual_pair(seen, stage_idx) : &*named - seen.pairs();
  const int32_t most = seen.class_facts()[seen.pairs()[pair].of_class].most_executors();
  if (is_exact) require_range(num_exec, 1, most, "num_exec, for class_idx ", class_idx, ",");
  return {static_cast<int32_t>(pair), std::min(static_cast<int32_t>(num_exec), most)};
}

Decision ActionSpace::from_flat(const Observation& seen, int64_t action) const {
  if (options_.clips) action = std::clamp<int64_t>(action, 0, num_flat() - 1);
  require_range(action, 0, num_flat() - 1, "the action");
  if (action == first_stageless() + num_stageless()) return Decision::wait(seen.committable);
  if (action >= first_stageless()) return stageless_[action - first_stageless()];

  const int64_t row = action / options_.num_executors;
  int64_t num_exec = action % options_.num_executors + 1;
  ClassId of_class = 0;
  while (seen.has_classes() && num_exec > seen.class_facts()[of_class].size) {
    num_exec -= seen.class_facts()[of_class++].size;
  }
  const int32_t stage = stage_near_row(seen, row);
  if (!options_.clips && (row_of_stage(seen, stage) != row || num_exec > seen.committable)) {
    reject("action ", action, " (", num_exec, " executors to row ", row, ") is not in action_mask");
  }
  return from_action(seen, stage, num_exec, of_class);
}

Action ActionSpace::to_action(const Observation& seen, Decision decision) const {
  if (decision.kind == Decision::kWaiting) return {kWait, decision.count};
  if (decision.kind != Decision::kAssign) {
    return {-1 - place_of(decision), decision.count, decision.stage};
  }
  if (!seen.has_classes()) return {decision.stage, decision.count};
  const Pair& pair = seen.pairs()[decision.stage];
  return {pair.stage_idx, decision.count, pair.of_class};
}

int64_t ActionSpace::to_flat(const Observation& seen, Decision decision) const {
  if (decision.kind == Decision::kWaiting) {
    if (std::cmp_equal(decision.count, seen.committable)) return num_flat() - 1;
    reject("this scheduler keeps only some executors waiting, which a padded action cannot say");
  }
  if (decision.kind != Decision::kAssign) return first_stageless() + place_of(decision);
  const int64_t row = row_of_candidate(seen, decision.stage);
  const ExecutorId first =
      seen.has_classes() ? seen.class_facts()[seen.pairs()[decision.stage].of_class].first : 0;
  return row * options_.num_executors + first + decision.count - 1;
}

int32_t ActionSpace::place_of(Decision stageless) const {
  stageless.stage = kNone;
  stageless.count = 1;
  return static_cast<int32_t>(std::find(stageless_, stageless_ + num_known_, stageless) -
                              stageless_);
}

// Clang 14 cannot compile libstdc++'s ranges::equal_range.
std::span<const Pair> pairs_of(const Observation& observation, int32_t stage, int32_t Pair::*key) {
  const std::span<const Pair> all(observation.pairs(), observation.num_schedulable);
  return {std::ranges::lower_bound(all, stage, {}, key),
          std::ranges::upper_bound(all, stage, {}, key)};
}

int32_t row_of_candidate(const Observation& observation, int32_t candidate) {
  const bool is_pair = observation.has_classes();
  return row_of_stage(observation, is_pair ? observation.pairs()[candidate].stage_idx : candidate);
}

int32_t usual_pair(const Observation& observation, int32_t stage_idx) {
  const auto best =
      std::ranges::min_element(pairs_of(observation, stage_idx), {}, [](const Pair& own) {
        return std::tuple(own.measures.wait, own.measures.factor, own.measures.class_memory);
      });
  return static_cast<int32_t>(&*best - observation.pairs());
}

}  // namespace dagpool
