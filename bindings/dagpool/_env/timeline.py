"""What the executors and the jobs of an episode have done so far."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.classes import Classes


@dataclass(frozen=True)
class Timeline:
    marks: npt.NDArray[np.void]
    jobs: npt.NDArray[np.void]
    now: int
    num_executors: int
    classes: Classes = ()
    # It gives the signal's values at these times.
    signal: Callable[[npt.NDArray[np.int64]], npt.NDArray[np.float64]] | None = None

    def spans(self) -> tuple[npt.NDArray[np.void], npt.NDArray[np.int64]]:
        """Returns the marks at which an executor starts to work or to move, and when each ends."""
        marks = self.marks[np.argsort(self.marks["executor"], kind="stable")]
        ends = np.full(len(marks), self.now)
        same_executor = marks["executor"][1:] == marks["executor"][:-1]
        ends[:-1][same_executor] = marks["time"][1:][same_executor]
        shown = np.isin(marks["activity"], (_core.BUSY, _core.MOVING)) & (ends > marks["time"])
        return marks[shown], ends[shown]
