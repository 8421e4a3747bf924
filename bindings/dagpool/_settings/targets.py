"""The targets that `dagpool size` has to meet."""

import re
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from dagpool._base.parsers import parse_time, wrong_value

_MEASURE = re.compile(r"mean|max|total|p(100|[0-9]{1,2}(\.[0-9]+)?)")


class Target(NamedTuple):
    measure: str
    seconds: float

    def of(self, durations: npt.NDArray[Any], longest_span: float) -> float:
        """Returns seconds. A span lasts from an application's first arrival to its last end."""
        if self.measure == "total":
            return longest_span / 1000
        if self.measure == "mean":
            return float(durations.mean()) / 1000
        rank = 100 if self.measure == "max" else float(self.measure[1:])
        return float(np.percentile(durations, rank)) / 1000


def parse_targets(given: Any, key: str) -> tuple[Target, ...]:
    """Takes one text like p95=30s, or several."""
    targets = {}
    for text in given if isinstance(given, list | tuple) else [given]:
        measure, _, time = (part.strip() for part in str(text).lower().partition("="))
        if not (_MEASURE.fullmatch(measure) and time):
            raise wrong_value(key, "like p95=30s, mean=5s, max=2m or total=1h", text)
        targets[measure] = Target(measure, max(parse_time(time, f"{key} {measure}"), 1) / 1000)
    if not targets:
        raise ValueError(f"give a {key}, such as p95=30s")
    return tuple(targets.values())
