"""Fits a heuristic's parameters to a scenario."""

import dataclasses
import math

import numpy as np

from dagpool import _core
from dagpool._evaluation.outcomes import episode_durations
from dagpool._evaluation.runners import Episodes, NativeRunner
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._settings.env import EnvSettings

# All candidates play a few episodes, and fewer and fewer of the best play more.
_ROUNDS = ((16, 16), (64, 5), (256, 1))  # A round has its episodes, and how many candidates go on.


def _grid(heuristic: str | None, env: EnvSettings, kiloseconds: float) -> list[dict[str, float]]:
    if heuristic == "weighted-fair":
        return [{"alpha": quarters / 4} for quarters in range(-8, 9)]
    # Each share is the part of the cluster that caps a job with the workload's mean work.
    shares = (0.05, 0.08, 0.12, 0.16, 0.2, 0.25, 0.3, 0.4, 0.5, 0.65, 0.8, 1)
    return [
        {"c": float(f"{share * env.num_executors / kiloseconds**p:.3g}"), "p": p}
        for share in shares
        for p in (0, 0.25, 0.5, 0.75, 1)
    ]


def tuned(spec: SchedulerSpec, evaluation: Episodes) -> SchedulerSpec:
    """Returns the heuristic with its best parameters, on other episodes than the evaluation's."""

    def cost(candidate: SchedulerSpec, count: int) -> float:
        own = dataclasses.replace(evaluation, count=count, seed=_core.tuning_seed(evaluation.seed))
        outcomes = NativeRunner(candidate).play(own).outcomes
        return float(np.nan_to_num(episode_durations(outcomes).mean(), nan=math.inf))

    grid = _grid(spec.heuristic, evaluation.env, max(evaluation.workload.mean_work, 1) / 1e6)
    candidates = [spec, *(dataclasses.replace(spec, parameters=each) for each in grid)]
    for episodes, survivors in _ROUNDS:
        costs = [cost(candidate, episodes) for candidate in candidates]
        candidates = [candidates[index] for index in np.argsort(costs, kind="stable")[:survivors]]
    return candidates[0]
