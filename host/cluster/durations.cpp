#include "host/cluster/durations.hpp"

#include <algorithm>
#include <cmath>

namespace dagpool {

std::vector<RungChoice> rung_choices(const EnvConfig& config) {
  std::vector<RungChoice> choices;
  const std::vector<int32_t>& ladder = config.workload->ladder();
  for (int32_t attached = 0; attached <= config.num_executors; ++attached) {
    const auto upper = std::lower_bound(ladder.begin(), ladder.end() - 1, attached);
    uint64_t lower_below = 0;
    if (config.workload->level_rule() == LevelRule::kDecima && upper != ladder.begin() &&
        attached < *upper) {
      // (hi * span) >> 32 < past  holds exactly when  hi < ceil(past * 2^32 / span). That leans to
      // the farther level, as Decima's simulator does; published results rest on it.
      const uint64_t span = *upper - *(upper - 1);
      const uint64_t past = attached - *(upper - 1);
      lower_below = ((past << 32) + span - 1) / span;
    }
    choices.push_back(
        {static_cast<int32_t>(upper - ladder.begin()), static_cast<uint32_t>(lower_below)});
  }
  return choices;
}

DurationSampler::DurationSampler(const EnvConfig& config, const RungChoice* rung_choices,
                                 const Classes* classes)
    : durations(config.workload->durations()),
      lists(config.workload->lists()),
      choices(rung_choices),
      num_rungs(static_cast<int32_t>(config.workload->ladder().size())),
      warmup_delay(config.warmup_delay),
      replayed(replays(config) ? config.workload->timings() : nullptr),
      scaling(classes != nullptr && classes->scale_durations() ? classes : nullptr),
      depends_on_executor(scaling != nullptr || takes_hindrances_out(config)) {}

bool DurationSampler::is_certain(int32_t stage, int32_t attached, Warmth warmth) const {
  for (const uint64_t bits : {uint64_t{0}, UINT64_MAX}) {  // these choose the two rungs
    const DurationList list = list_of(lists_of(stage)[choices[attached].rung(bits)], warmth);
    for (int32_t at = 1; at < list.length; ++at) {
      if (durations[list.offset + at] != durations[list.offset]) return false;
    }
  }
  return sample(stage, attached, warmth, 0) == sample(stage, attached, warmth, UINT64_MAX);
}

Duration DurationSampler::scaled(Duration duration, int32_t stage, ClassId of_class) const {
  const double exact = duration * scaling->factor(stage, 0, of_class);
  return static_cast<Duration>(std::llround(std::min<double>(exact, limits::kDuration)));
}

}  // namespace dagpool
