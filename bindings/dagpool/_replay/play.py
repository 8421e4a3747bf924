"""Plays the parts of a recording once, with one scheduler."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base import schema
from dagpool._evaluation.runners import Episodes, NativeRunner, Runner, find_runner
from dagpool._replay.recording import Part, Recording
from dagpool._settings.agent import AgentSettings
from dagpool._settings.config import Change, with_values
from dagpool._settings.env import EnvSettings
from dagpool._settings.resolve import resolve_settings
from dagpool._settings.table import Settings
from dagpool._workloads.summary import template_work

Values = npt.NDArray[np.float64]

WHAT_IS_KNOWN = (
    "knowledge",
    "estimate_noise",
    "hide_estimates",
    "deadline_factor",
    "revise_estimates",
)
_CHANGEABLE = [f"env.{key}" for key in ("num_executors", "fixed_slots", "max_wait", *WHAT_IS_KNOWN)]
AS_LOGGED = "as-logged"  # This name stands for each part's own scheduler.
# Any scheduler but an order looks at every queued query for each decision, in quadratic time.
_MOST_QUEUED = 20_000


@dataclass(frozen=True)
class Prediction:
    """Its arrays have an entry for each query, in ms."""

    arrival: Values
    duration: Values
    driver: Values  # The query had no submitted stage.
    waiting: Values  # Its tasks waited for slots that it did not have.
    slot_hours: float

    @property
    def running(self) -> Values:
        return self.duration - self.driver - self.waiting


@dataclass(frozen=True)
class Cluster:
    """A part with the settings that it is played under."""

    part: Part
    env: EnvSettings
    agent: AgentSettings

    @staticmethod
    def of(part: Part, change: Change = lambda settings: settings) -> "Cluster":
        replaying = {"env": {"rules": "spark", "arrivals": "recorded"}}
        own = resolve_settings(
            lambda base: with_values(base, replaying), part.workload, training=False
        )
        changed = change(own)
        _check_changes(own, changed)
        changed.env.native(part.workload._native)
        return Cluster(part, changed.env, changed.agent)

    def resized(self, slots: float) -> "Cluster":
        count = min(max(round(slots), 1), _core.MAX_EXECUTORS)
        env = dataclasses.replace(self.env, num_executors=count, fixed_slots=True)
        return dataclasses.replace(self, env=env)

    def check_queue(self, num_followers: int) -> None:
        """Refuses a hopeless overload, going by all slots serving one query after another."""
        workload, slots = self.part.workload._native, self.env.num_executors
        if len(self.part.places) - num_followers <= _MOST_QUEUED:
            return
        arrivals = workload.recorded_arrivals()
        spans = template_work(workload)[arrivals["dag"]] / slots
        ends = spans.cumsum() + np.maximum.accumulate(arrivals["time"] - spans.cumsum() + spans)
        queued = (np.arange(len(ends)) - ends.searchsorted(arrivals["time"])).max() - num_followers
        if queued > _MOST_QUEUED:
            raise ValueError(
                f"on {slots:,} slot(s), about {queued:,} queries would wait at once, and the limit "
                f"is {_MOST_QUEUED:,} for a scheduler that looks at them all: raise "
                f"env.num_executors, lower --max-jobs, or play one of {', '.join(_core.ORDERS)}"
            )

    @property
    def has_changing_slots(self) -> bool:
        counts = [count for _, count in self.part.slots]
        return (
            len(counts) > 1 and max(counts) == self.env.num_executors and not self.env.fixed_slots
        )

    def slot_hours(self, until: float) -> float:
        """Adds up the slots, busy or not, for so many ms from the first arrival."""
        fixed = self.env.num_executors * until
        return (self.part.slot_time(until) if self.has_changing_slots else fixed) / 3.6e6


def _check_changes(own: Settings, changed: Settings) -> None:
    before = schema.values_of(own)
    for key, value in schema.values_of(changed).items():
        if value != before[key] and key not in _CHANGEABLE and not key.startswith("agent."):
            raise ValueError(
                f"a replay cannot change {key}, only {', '.join(_CHANGEABLE)}. For other "
                "settings, use `dagpool eval` with env.arrivals=recorded"
            )


class Player:
    """Stands for a scheduler that `eval` takes, or for `AS_LOGGED`."""

    def __init__(self, given: Any, seed: int) -> None:
        self._given, self._seed = given, seed
        self._runners: dict[tuple[str, int], Runner] = {}

    def runner(self, cluster: Cluster) -> Runner:
        key = own, slots = cluster.part.scheduler, cluster.env.num_executors
        if key not in self._runners:
            given = own if self._given == AS_LOGGED else self._given
            self._runners[key] = find_runner(given, cluster.agent, slots)
        return self._runners[key]

    def check_queues(self, recording: Recording, clusters: Sequence[Cluster]) -> None:
        for cluster in clusters:
            runner = self.runner(cluster)
            if not (isinstance(runner, NativeRunner) and runner.spec.heuristic in _core.ORDERS):
                cluster.check_queue(recording.num_followers)

    def play(self, recording: Recording, clusters: Sequence[Cluster]) -> Prediction:
        self.check_queues(recording, clusters)
        arrival, duration, driver, waiting = np.zeros((4, len(recording.names)))
        slot_hours, pool = 0.0, _core.ThreadPool(1)
        for cluster in clusters:
            part = cluster.part
            episodes = Episodes(cluster.env, part.workload._native, 1, self._seed, pool)
            jobs = self.runner(cluster).play(episodes).jobs
            places = part.places[jobs["place"]]
            arrival[places] = jobs["arrival"] + recording.arrivals[part.places[0]]
            duration[places] = jobs["completion"] - jobs["arrival"]
            driver[places], waiting[places] = jobs["driver_time"], jobs["waiting_time"]
            slot_hours += cluster.slot_hours(float(jobs["completion"].max()))
        return Prediction(arrival, duration, driver, waiting, slot_hours)
