"""An episode's jobs as users get them: in `ended_jobs`, and in a cost function of their own."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.code import Code, call, find_code, name_of

Records = npt.NDArray[np.void]


def job_arrays(records: Records) -> dict[str, npt.NDArray[Any]]:
    return {
        "template": records["dag"].copy(),
        "arrival": records["arrival"].copy(),
        "completion": records["completion"].copy(),
        "importance": records["importance"].copy(),
        "deadline": np.minimum(records["deadline"], _core.NO_DEADLINE),
        "ideal": records["ideal"].copy(),
    }


def engine_cost(given: Code) -> Callable[[Records, int], float]:
    """Wraps a user's cost function for the engine, which gives it records and the episode's end."""
    function, name = find_code(given), f"the cost function {name_of(given)}"

    def cost(records: Records, end: int) -> float:
        jobs = job_arrays(records)
        jobs["finished"] = jobs["completion"] <= end
        jobs["completion"] = np.minimum(jobs["completion"], end)
        value = call(name, function, jobs)
        if not (isinstance(value, numbers.Real) and math.isfinite(value)):
            raise ValueError(f"{name} must return one finite number, not {value!r}")
        return float(value)

    return cost
