"""The defaults that follow a workload file, so that a new one needs no tuning.

They lie under all that the user sets. The built-in workload and folders of traces keep Decima's.
"""

from typing import Any

import numpy as np

from dagpool import _core
from dagpool._settings.table import EnvSettings
from dagpool._workloads.file import Workload
from dagpool._workloads.summary import two_digits

DEFAULT_MAX_JOBS = 100_000  # of an import
LOAD = 0.8
_HORIZON = 10  # in job durations


def env_defaults(workload: Workload, arrivals: str = "poisson") -> dict[str, Any]:
    how_many = {"job_arrival_cap": None} if arrivals == "recorded" else {}
    return {"load": LOAD, "moving_delay": 0, "warmup_delay": 0, **how_many, **workload._env}


def beta_discount(workload: _core.Workload, env: EnvSettings) -> float:
    """From the least that a job can take alone, by its work or by its longest path."""
    stages = workload.stages()
    work = np.bincount(stages["dag"], stages["num_tasks"] * stages["estimate"])
    least = work / env.num_executors
    np.maximum.at(least, stages["dag"], stages["path"])
    return two_digits(1000 / (_HORIZON * max(float(least @ workload.shares()), 1)))


# Used where the settings leave them open. A GPU needs thousands of environments to be busy.
CPU_ITERATION = {"num_sequences": 4, "num_rollouts": 6, "num_batches": 64}
GPU_ITERATION = {"num_sequences": 256, "num_rollouts": 8, "num_batches": 256}
