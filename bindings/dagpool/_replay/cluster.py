"""A part of a recording, with the settings that it is played under."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dagpool import _core
from dagpool._base import schema
from dagpool._replay.recording import Integers, Part
from dagpool._settings import defaults
from dagpool._settings.agent import AgentSettings
from dagpool._settings.config import with_given
from dagpool._settings.env import EnvSettings
from dagpool._settings.resolve import resolve_settings
from dagpool._settings.table import Settings
from dagpool._workloads.summary import template_work

_ESTIMATES = ("estimate_noise", "hide_estimates", "deadline_factor", "revise_estimates")
WHAT_IS_KNOWN = ("knowledge", *_ESTIMATES)
_CHANGEABLE = [
    f"env.{key}" for key in ("num_executors", "classes", "fixed_slots", "max_wait", *WHAT_IS_KNOWN)
]


@dataclass(frozen=True)
class Cluster:
    part: Part
    env: EnvSettings
    agent: AgentSettings
    max_wait_of_plugin: int | None  # It has a default, which Spark's own orders lack.

    @staticmethod
    def of(part: Part, given: schema.Given | None = None) -> "Cluster":
        given, replaying = given or {}, {"env.rules": "spark", "env.arrivals": "recorded"}
        own = resolve_settings(replaying, part.workload, training=False)
        changed = with_given(own, given)
        _check_changes(own, changed)
        changed.env.native(part.workload._native)
        logged = part.application.plugin
        usual = logged.max_wait if logged else defaults.MAX_WAIT_MS
        return Cluster(part, changed.env, changed.agent, given.get("env.max_wait", usual))

    def resized(self, slots: float) -> "Cluster":
        fewest, size = self.part.workload._native.largest_gang, self.env.num_executors
        if self.env.classes:  # The smallest class may have to hold that gang.
            smallest = min(own["count"] for own in self.env.classes)
            fewest = min(math.ceil(fewest * size / smallest), size)
        count = min(max(round(slots), fewest), _core.MAX_EXECUTORS)
        env = replace(self.env, num_executors=count, fixed_slots=True)
        return replace(self, env=env)

    def queue_lengths(self, num_followers: int) -> Integers:
        """Estimates how many queries each one meets, if all slots serve one after another."""
        workload = self.part.workload._native
        arrivals = workload.recorded_arrivals()
        spans = template_work(workload)[arrivals["dag"]] / self.env.num_executors
        ends = spans.cumsum() + np.maximum.accumulate(arrivals["time"] - spans.cumsum() + spans)
        ahead: Integers = np.arange(len(ends)) - ends.searchsorted(arrivals["time"])
        return np.maximum(ahead - num_followers, 0)

    @property
    def _has_recorded_slots(self) -> bool:
        usual = self.part.workload._env.get("num_executors")
        if classes := self.part.workload._env.get("classes"):
            return list(self.env.classes) == classes and not self.env.fixed_slots
        most = max((count for _, count in self.part.slots), default=usual)
        return most == self.env.num_executors and not self.env.fixed_slots

    @property
    def has_changing_slots(self) -> bool:
        return len(self.part.slots) > 1 and self._has_recorded_slots

    def slot_hours(self, until: float) -> float:
        """Adds up the slots, busy or not, for so many ms from the first arrival, gaps and all."""
        paid = self.part.paid_slots if self._has_recorded_slots else []
        times, counts = zip(*(paid or [(0, self.env.num_executors)]), strict=True)
        return float(np.diff(np.clip([*times, until], 0, until)) @ counts) / 3.6e6


def _check_changes(own: Settings, changed: Settings) -> None:
    before = schema.values_of(own)
    for key, value in schema.values_of(changed).items():
        if value != before[key] and key not in _CHANGEABLE and not key.startswith("agent."):
            raise ValueError(
                f"a replay cannot change {key}, only {', '.join(_CHANGEABLE)}. For other "
                "settings, use `dagpool eval` with env.arrivals=recorded"
            )
