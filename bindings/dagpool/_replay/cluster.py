"""A part of a recording, with the settings that it is played under."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base import schema
from dagpool._base.spark_conf import DYNAMIC, INSTANCES, MASTER, MODE, MOST, TOTAL_CORES, Conf
from dagpool._replay.executors import is_dynamic, settings_for
from dagpool._replay.recording import Integers, Part
from dagpool._settings import defaults
from dagpool._settings.agent import AgentSettings
from dagpool._settings.config import with_given
from dagpool._settings.env import ALLOCATION_KEYS, EnvSettings
from dagpool._settings.options import WhatIfOptions
from dagpool._settings.resolve import resolve_settings
from dagpool._settings.table import Settings
from dagpool._workloads.format import Timeline
from dagpool._workloads.summary import template_work

_ESTIMATES = ("estimate_noise", "hide_estimates", "deadline_factor", "revise_estimates")
WHAT_IS_KNOWN = ("knowledge", *_ESTIMATES)
_OF_ALLOCATION = {*ALLOCATION_KEYS, "warmup_delay", "machine_cores", "machines"} - {"slot_weight"}
_CHANGEABLE = ["num_executors", "classes", "fixed_slots", "max_wait", *WHAT_IS_KNOWN]


def with_machine(given: schema.Given, options: WhatIfOptions) -> schema.Given:
    """Adds the settings that --cores and --startup stand for."""
    if options.cores is not None:
        given = given | {"env.machine_cores": None if options.cores == "own" else options.cores}
    return given if options.startup is None else given | {"env.startup_delay": options.startup}


def most_possible_slots(machine_cores: float | None, machines: int) -> int:
    sharing = machines * _core.MAX_SLOTS_SHARING_CORES
    return min(sharing, _core.MAX_EXECUTORS) if machine_cores else _core.MAX_EXECUTORS


@dataclass(frozen=True)
class Cluster:
    part: Part
    env: EnvSettings
    agent: AgentSettings
    max_wait_of_plugin: int | None  # It has a default, which Spark's own orders lack.
    scheduler: str  # Spark is set to this one of its own orders.

    @staticmethod
    def of(part: Part, given: schema.Given | None = None, conf: Conf | None = None) -> "Cluster":
        given, conf, application = given or {}, conf or {}, part.application
        replaying = {"env.rules": "spark", "env.arrivals": "recorded"}
        own = resolve_settings(replaying, part.workload, training=False)
        implied = {f"env.{key}": value for key, value in _implied(part, given, conf).items()}
        changed = with_given(own, implied, given)
        _check_changes(own, changed)
        if changed.env.dynamic_allocation and changed.env.startup_delay is None:
            raise ValueError(
                f"{application.name} does not show how long an executor takes to start: give that "
                "with --startup, such as --startup 30s"
            )
        changed.env.native(part.workload._native)
        usual = application.plugin.max_wait if application.plugin else defaults.MAX_WAIT_MS
        by_mode = {"FIFO": "fifo", "FAIR": application.in_fair_mode}
        scheduler = by_mode.get(conf.get(MODE, ""), application.scheduler)
        max_wait = given.get("env.max_wait", usual)
        return Cluster(part, changed.env, changed.agent, max_wait, scheduler)

    def resized(self, slots: float) -> "Cluster":
        env = self.env
        fewest, size = self.part.workload._native.largest_gang, env.num_executors
        if env.classes:  # The smallest class may have to hold that gang.
            smallest = min(own["count"] for own in env.classes)
            fewest = min(math.ceil(fewest * size / smallest), size)
        unit = env.executor_slots
        count = max(round(slots / unit), math.ceil(fewest / unit))
        count = min(count, most_possible_slots(env.machine_cores, env.machines) // unit) * unit
        floors: dict[str, Any] = {
            key: min(getattr(env, key), count) for key in ("min_slots", "initial_slots")
        }
        return replace(self, env=replace(env, num_executors=count, fixed_slots=True, **floors))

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
        env, classes = self.env, self.part.workload._env.get("classes")
        if env.fixed_slots or env.dynamic_allocation or env.machine_cores:
            return False
        return (
            list(env.classes) == classes if classes else self.part.most_slots == env.num_executors
        )

    @property
    def has_changing_slots(self) -> bool:
        return self.env.dynamic_allocation or (
            len(self.part.slots) > 1 and self._has_recorded_slots
        )

    def paid_slots(self, simulated: npt.NDArray[np.void] | None = None) -> Timeline:
        """`simulated` is what a play under dynamic allocation has paid for."""
        if simulated is not None and len(simulated):
            return list(simulated.tolist())
        paid = self.part.paid_slots if self._has_recorded_slots else []
        return paid or [(0, self.env.num_executors)]

    def slot_hours(self, until: float, simulated: npt.NDArray[np.void] | None = None) -> float:
        """Adds up the slots, busy or not, for so many ms from the first arrival, gaps and all."""
        times, counts = zip(*self.paid_slots(simulated), strict=True)
        return float(np.diff(np.clip([*times, until], 0, until)) @ counts) / 3.6e6


def _implied(part: Part, given: schema.Given, conf: Conf) -> dict[str, Any]:
    """Returns the `env` settings that follow from the log's executors, and from `conf`."""
    named = {key.removeprefix("env.") for key in given}
    if "num_executors" in named and (sizes := conf.keys() & {INSTANCES, TOTAL_CORES, MASTER, MOST}):
        raise ValueError(f"give env.num_executors or {min(sizes)}, not both")
    executors, implied = part.application.executors, {}
    if executors and given.get("env.machine_cores"):
        implied["machines"] = executors.machines
    if executors and given.get("env.dynamic_allocation"):
        conf = {DYNAMIC: True} | conf
    is_fixed = (
        named & {"num_executors", "fixed_slots"} or given.get("env.dynamic_allocation") is False
    )
    tunes_allocation = (
        is_dynamic(part)
        and not is_fixed
        and any(given.get(f"env.{key}") is not None for key in _OF_ALLOCATION)
    )
    if conf.keys() - {MODE} or tunes_allocation:
        implied |= settings_for(part, conf)
    if (slots := given.get("env.num_executors")) and "initial_slots" in implied:
        implied["initial_slots"] = min(implied["initial_slots"], slots)
    return implied


def _check_changes(own: Settings, changed: Settings) -> None:
    before, allowed = schema.values_of(own), {*_CHANGEABLE, *_OF_ALLOCATION}
    for key, value in schema.values_of(changed).items():
        is_allowed = key.removeprefix("env.") in allowed or key.startswith("agent.")
        if value != before[key] and not is_allowed:
            raise ValueError(
                f"a replay cannot change {key}, only env.{', env.'.join(_CHANGEABLE)}, and the "
                "settings of Spark's executors. For others, use `dagpool eval` with "
                "env.arrivals=recorded"
            )
