"""Puts trials in one order, which the ranking, the search and the plot all follow."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from dagpool._sweep.workflow import MAX_VALUE, Objective

_STALLED = "stalled"
_MOST_STALLS = 10**9


class Score(NamedTuple):
    """What trials are ranked by. Less is better, and no loss makes up for a stall."""

    stalls: float
    loss: float

    @staticmethod
    def of(objective: Objective, value: float, stalls: int) -> "Score":
        """Scores a value. An objective that is itself the count of stalls is taken at its word."""
        return Score(0 if objective.metric == _STALLED else stalls, objective.sign * value)

    def as_number(self) -> float:
        """Returns one number in the same order, which is all that Optuna's samplers look at."""
        if not self.stalls:
            return self.loss
        # A loss is smaller than MAX_VALUE, whose asinh is 691, so this is between 0 and 1.
        tie_break = 0.5 + math.asinh(self.loss) / 1400
        return MAX_VALUE * (1 + math.log(self.stalls + tie_break))


WORST = Score(math.inf, math.inf)  # A trial without a value has this score.


def stalls_in(result: Mapping[str, Any]) -> int | None:
    """Returns how many episodes stalled, or None if a task's result does not say."""
    count = result.get(_STALLED)
    return min(max(math.ceil(count), 0), _MOST_STALLS) if isinstance(count, int | float) else None
