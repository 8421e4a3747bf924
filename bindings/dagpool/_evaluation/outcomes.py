"""Statistics over the outcomes of rollouts, which are records of the engine's `Totals`.

They go by the counted times, which stop at a time limit and charge for a stall.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from dagpool._settings.env import ClusterSettings, EnvSettings

Outcomes = npt.NDArray[np.void]
Values = npt.NDArray[np.float64]


class Estimate(NamedTuple):
    """A mean with its standard error and its interval of 95% confidence.

    The last two are None for a single value.
    """

    mean: float
    stderr: float | None
    interval: list[float] | None

    @staticmethod
    def of(values: Values) -> "Estimate":
        if len(values) < 2:
            return Estimate(float(values[0]), None, None)
        mean, stderr = float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values))
        margin = _student_quantile(len(values) - 1) * stderr
        return Estimate(mean, stderr, [mean - margin, mean + margin])


def _student_quantile(freedom: int) -> float:
    """Returns the 97.5th percentile of Student's t to 0.1%, by a table or Fisher's expansion."""
    if freedom <= 4:
        return (12.706, 4.303, 3.182, 2.776)[freedom - 1]
    return (
        1.95996
        + 2.37227 / freedom
        + 2.82250 / freedom**2
        + 2.55585 / freedom**3
        + 1.58953 / freedom**4
    )


def pooled_duration(outcomes: Outcomes) -> float:
    """Returns the mean duration in seconds over all jobs, or NaN if none arrived."""
    jobs = int(outcomes["jobs_arrived"].sum())
    return float(outcomes["counted_job_time"].sum()) / jobs / 1000 if jobs else math.nan


@dataclass(frozen=True)
class Measure:
    """An objective's cost as people read it: in seconds, and for one job where it adds up."""

    name: str
    unit: str = " s"
    scale: float = 1e-3
    per_job: bool = True

    @staticmethod
    def of(env: ClusterSettings) -> "Measure":
        if getattr(env, "cost_function", None):
            return _OWN_COST
        is_shop = env.rules == "dispatch" and env.objective == "makespan"
        own = _SHOP_MAKESPAN if is_shop else _MEASURES[env.objective]
        more = " + signal" * bool(env.signal_weight) + " + slots" * bool(env.slot_weight)
        return replace(own, name=own.name + more)

    @property
    def title(self) -> str:
        return f"mean {self.name}" + f" ({self.unit.strip()})" * bool(self.unit)

    def of_episodes(self, outcomes: Outcomes) -> Values:
        count = outcomes["jobs_arrived"] if self.per_job else 1
        values: Values = outcomes["counted_cost"] / count * self.scale
        return values

    def pooled(self, outcomes: Outcomes) -> float:
        """Returns the mean over all jobs or episodes, or NaN if no job arrived."""
        count = int(outcomes["jobs_arrived"].sum()) if self.per_job else len(outcomes)
        return float(outcomes["counted_cost"].sum()) / count * self.scale if count else math.nan


DURATION = Measure("job duration")
_OWN_COST = Measure("cost", "", 1, per_job=False)
_SHOP_MAKESPAN = Measure("makespan", " ms", 1, per_job=False)  # That is an instance's own unit.
_MEASURES = {
    "duration": DURATION,
    "weighted": Measure("weighted duration"),
    "slowdown": Measure("slowdown", "", 1),
    "makespan": Measure("makespan", per_job=False),
    "tardiness": Measure("tardiness"),
    "squared": Measure("squared duration", " s^2", 1e-6),
}


def mean_cost(outcomes: Outcomes) -> float:
    return float(outcomes["counted_cost"].mean())


def episode_durations(outcomes: Outcomes) -> Values:
    """Returns each episode's mean job duration in seconds."""
    durations: Values = outcomes["counted_job_time"] / outcomes["jobs_arrived"] / 1000
    return durations


def signal_costs(outcomes: Outcomes, env: EnvSettings) -> Values:
    """Returns each episode's, in the unit of reports."""
    costs: Values = outcomes["counted_signal_cost"] * env.signal_unit.factor
    return costs


def mean_text(values: Values, sign: str = "") -> str:
    mean, _, interval = Estimate.of(values)
    spread = f" +/- {(interval[1] - interval[0]) / 2:.2f}" if interval else ""
    return f"{mean:{sign}.2f}{spread}"


def amount_text(value: float) -> str:
    """A signal's cost may have any size, so it gets four digits."""
    return np.format_float_positional(value, 4, fractional=False, trim="-")


def average_num_jobs(outcomes: Outcomes) -> float:
    return float(np.mean(outcomes["job_time"] / np.maximum(outcomes["elapsed"], 1)))
