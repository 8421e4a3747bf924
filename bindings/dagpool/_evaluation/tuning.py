"""Fits a heuristic's or a wrapper's parameters to a scenario."""

import dataclasses
import functools

from dagpool import _core
from dagpool._evaluation.episodes import Episodes
from dagpool._evaluation.outcomes import Measure
from dagpool._schedulers.spec import SchedulerSpec

# All candidates play a few episodes, and fewer and fewer of the best play more.
_ROUNDS = ((16, 16), (64, 5), (256, 1))  # A round has its episodes, and how many candidates go on.


def tuned(spec: SchedulerSpec, evaluation: Episodes) -> SchedulerSpec:
    """Returns it with its best parameters, on other episodes than the evaluation's.

    The scheduler inside a search is tuned by itself.
    """
    measure = Measure.of(evaluation.env)

    def cost(candidate: SchedulerSpec, count: int) -> tuple[int, float]:
        own = dataclasses.replace(evaluation, count=count, seed=_core.tuning_seed(evaluation.seed))
        outcomes = own.play(dataclasses.replace(candidate, search=None)).outcomes
        return int(outcomes["stalls"].sum()), float(measure.of_episodes(outcomes).mean())

    candidates = [spec, *spec.alternatives(evaluation.env.native(evaluation.workload))]
    for episodes, survivors in _ROUNDS if candidates[1:] else ():
        candidates = sorted(candidates, key=functools.partial(cost, count=episodes))[:survivors]
    return candidates[0]
