"""The defaults that follow a workload file, so that a new one needs no tuning.

They lie under all that the user sets. The built-in workload and folders of traces keep Decima's.
"""

from typing import Any

import numpy as np

from dagpool import _core
from dagpool._settings import EnvSettings
from dagpool._workload_file import Workload

LOAD = 0.8
_HORIZON = 10  # in job durations


def env_defaults(workload: Workload, arrivals: str = "poisson") -> dict[str, Any]:
    how_many = {"job_arrival_cap": None} if arrivals == "recorded" else {}
    return {"load": LOAD, "moving_delay": 0, "warmup_delay": 0, **how_many, **workload._env}


def feature_scales(workload: _core.Workload) -> dict[str, float]:
    """Root mean squares over the stages of drawn jobs, which a few huge ones cannot outgrow."""
    stages = workload.stages()
    weights = workload.shares()[stages["dag"]]
    tasks = stages["num_tasks"].astype(np.float64)

    def scale(values: Any) -> float:
        return max(_rounded(np.sqrt(np.average(values**2, weights=weights))), 1.0)

    return {"num_tasks_scale": scale(tasks), "work_scale": scale(tasks * stages["estimate"])}


def beta_discount(workload: _core.Workload, env: EnvSettings) -> float:
    """From the least that a job can take alone, by its work or by its longest path."""
    stages = workload.stages()
    work = np.bincount(stages["dag"], stages["num_tasks"] * stages["estimate"])
    least = work / env.num_executors
    np.maximum.at(least, stages["dag"], stages["path"])
    return _rounded(1000 / (_HORIZON * max(float(least @ workload.shares()), 1)))


def _rounded(value: float) -> float:
    """To what reads well in a configuration, and is the same on every machine."""
    return float(f"{value:.2g}")
