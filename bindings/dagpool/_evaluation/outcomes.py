"""Statistics over the outcomes of rollouts, which are records of the engine's `Totals`."""

import math
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

Outcomes = npt.NDArray[np.void]
Values = npt.NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A mean with its standard error and its interval of 95% confidence.

    The mean is None without any value, and the others are None with fewer than two.
    """

    mean: float | None
    stderr: float | None
    interval: list[float] | None

    @staticmethod
    def of(values: Values) -> "Estimate":
        """Estimates the mean of the values, leaving out NaN, which marks a stalled episode."""
        values = values[~np.isnan(values)]
        if len(values) < 2:
            return Estimate(float(values[0]) if len(values) else None, None, None)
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


def episode_durations(outcomes: Outcomes) -> Values:
    """Returns each episode's mean job duration in seconds, or NaN if a stall cut it short."""
    durations = outcomes["job_time"] / outcomes["jobs_arrived"] / 1000
    return np.where(outcomes["stalls"] > 0, np.nan, durations)


def pooled_duration(outcomes: Outcomes) -> float:
    """Returns the mean duration in seconds over all jobs of rollouts that did not stall, or NaN."""
    whole = outcomes[outcomes["stalls"] == 0]
    jobs = int(whole["jobs_arrived"].sum())
    return float(whole["job_time"].sum()) / jobs / 1000 if jobs else math.nan


def average_num_jobs(outcomes: Outcomes) -> float:
    return float(np.mean(outcomes["job_time"] / np.maximum(outcomes["elapsed"], 1)))
