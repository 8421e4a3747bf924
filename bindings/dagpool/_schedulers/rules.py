"""Lets the engine ask a rule that is written in Python, for many observations at once.

bindings/extensions/python_network.hpp calls the methods of these policies.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dagpool import _core
from dagpool._base.actions import action_columns, parse_action
from dagpool._base.arrays import Observation, graph_observation
from dagpool._base.code import call
from dagpool._base.text import errors_from
from dagpool._settings.agent import NetworkSettings

DECIMA_SCALES = NetworkSettings().scales()


class RulePolicy:
    """Plays a function from a packed observation of NumPy arrays to each environment's action."""

    rows_at_once = 1 << 20

    def __init__(self, rule: Callable[[Observation], Any]) -> None:
        self._rule = rule
        self.description = getattr(rule, "__name__", type(rule).__name__)

    def decide(self, pending: _core.ObservationBatch, _greedy: bool) -> None:
        obs = pending.observe(DECIMA_SCALES)
        answer = call(self.description, self._rule, obs)
        with errors_from(self.description):
            if not isinstance(answer, Mapping | np.ndarray):
                raise ValueError("it must return a dict of the arrays stage_idx and num_exec")
            try:
                pending.set_actions(*action_columns(answer, len(obs["committable"])))
            except TypeError as error:
                raise ValueError(str(error)) from None


class SchedulePolicy:
    """Plays an object whose method `schedule` takes one observation at a time."""

    rows_at_once = 1 << 12

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self.description = type(scheduler).__name__
        if getattr(scheduler, "env_wrapper_cls", None):
            raise ValueError(
                f"{self.description} has an env_wrapper_cls, so it can only be "
                "evaluated: it can neither teach, follow a signal nor have its trajectories saved"
            )

    def decide(self, pending: _core.ObservationBatch, _greedy: bool) -> None:
        name, actions = self.description, []
        for arrays in pending.observe_graphs():
            answer = call(f"{name}.schedule", self._scheduler.schedule, graph_observation(arrays))
            actions.append(answer[0] if isinstance(answer, tuple) else answer)
        with errors_from(name):
            pending.set_actions(*np.array([parse_action(action) for action in actions]).T)
