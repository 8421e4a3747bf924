"""Lets the engine ask a rule that is written in Python, for many observations at once.

bindings/extensions/python_network.hpp calls the methods of these policies.
"""

from collections.abc import Callable, Mapping
from typing import Any

from dagpool import _core
from dagpool._base.arrays import Observation, fresh_array, integers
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
        obs = pending.observe(DECIMA_SCALES, fresh_array)
        shape = obs["committable"].shape
        answer = call(self.description, self._rule, obs)
        if isinstance(answer, Mapping):
            answer = answer.get("stage_idx"), answer.get("num_exec")
        with errors_from(self.description):
            if not (isinstance(answer, tuple) and len(answer) == 2):
                raise ValueError("it must return two arrays: stage_idx and num_exec")
            try:
                stage_idx = integers(answer[0], "stage_idx", shape)
                num_exec = integers(answer[1], "num_exec", shape)
            except TypeError as error:
                raise ValueError(str(error)) from None
            pending.set_actions(stage_idx, num_exec)
