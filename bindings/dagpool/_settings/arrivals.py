"""A scenario's arrivals, knowledge and signal, as reports state them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dagpool import _core
from dagpool._settings.env import ClusterSettings, EnvSettings
from dagpool._workloads.summary import template_work


def describe_knowledge(env: ClusterSettings) -> list[str]:
    """Returns a line under Spark's rules, and none under Decima's."""
    if env.is_bound:
        return [
            f"This is a bound: with env.knowledge={env.known}, schedulers are told each query's "
            "size."
        ]
    return ["Schedulers know what the plug-in does without a history."] * env.follows_spark


def describe_signal(env: EnvSettings) -> list[str]:
    """Returns a line if there is one."""
    if (series := env.series()) is None:
        return []
    speed = f", {env.signal_speed:g} times as fast as the simulator" * (env.signal_speed != 1)
    least = f"drawn from {env.min_signal_weight} to " * (env.min_signal_weight is not None)
    return [
        f"The signal is {series.describe()}{speed}. Its weight is {least}{env.signal_weight:g}."
    ]


def describe_arrivals(env: ClusterSettings, workload: _core.Workload) -> str:
    ranges = [
        f"its {what} from {low:g} to {high:g}"
        for what, low, high in (
            ("executors", env.min_executors, env.num_executors),
            ("load", env.min_load, env.load),
        )
        if low is not None
    ]
    text = Arrivals.of(env, workload).to_text()
    return (
        f"Each episode draws {' and '.join(ranges)}. At the top of that: {text}" if ranges else text
    )


@dataclass(frozen=True)
class Arrivals:
    """The rate and the load. One of them is given, and the other follows from it."""

    job_arrival_rate: float
    load: float
    given: Literal["job_arrival_rate", "load", "recorded"]

    @staticmethod
    def of(env: ClusterSettings, workload: _core.Workload) -> "Arrivals":
        if env.arrivals == "recorded":
            return Arrivals._recorded(env, workload)
        rate = env.arrival_rate(workload)
        if env.job_arrival_cap == env.num_initial_jobs or rate == 0:
            return Arrivals(0, 0, "job_arrival_rate")
        if env.load is not None:
            return Arrivals(rate, env.load, "load")
        capacity = sum(own["count"] * own["speed"] for own in env.classes) or env.num_executors
        return Arrivals(rate, rate * workload.mean_work / capacity, "job_arrival_rate")

    @staticmethod
    def _recorded(env: ClusterSettings, workload: _core.Workload) -> "Arrivals":
        recorded = workload.recorded_arrivals()[: env.job_arrival_cap]
        later = recorded[env.num_initial_jobs :]
        if len(later) == 0 or later["time"][-1] == 0:
            return Arrivals(0, 0, "recorded")
        work = template_work(workload)
        rate = len(later) / int(later["time"][-1])
        load = rate * float(work[recorded["dag"]].mean()) / env.num_executors
        return Arrivals(rate, load, "recorded")

    def to_text(self) -> str:
        if self.job_arrival_rate == 0:
            return "All jobs arrive at time 0."
        gap = np.format_float_positional(
            1 / self.job_arrival_rate / 1000, 3, fractional=False, trim="-"
        )
        facts = f"A job arrives every {gap} s on average (rate {self.job_arrival_rate:.3g} per ms)"
        load = f"a load of {self.load:.3g}"
        if self.given == "recorded":
            return f"{facts}, as recorded, which makes {load}."
        return f"{facts}, which makes {load}."
