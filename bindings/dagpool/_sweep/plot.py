"""Draws the progress of a sweep's search."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

from matplotlib.ticker import MaxNLocator

from dagpool._base.figures import saved_figure
from dagpool._sweep.plan import Trial


def plot_search(trials: Sequence[Trial], metric: str, path: Path) -> None:
    """Draws each trial's value, and that of the best so far."""
    valued = [trial for trial in trials if trial.value is not None]
    leaders = itertools.accumulate(valued, functools.partial(min, key=lambda trial: trial.score))
    with saved_figure(path, 8, 4.5) as figure:
        axes = figure.subplots()
        for stalled, marker, label in ((False, "o", "trial"), (True, "x", "trial that stalled")):
            own = [(each.number, each.value) for each in valued if bool(each.stalls) == stalled]
            if own:
                axes.plot(*zip(*own, strict=True), marker, color="0.6", markersize=4, label=label)
        numbers, values = [each.number for each in valued], [each.value or 0 for each in leaders]
        axes.step(numbers, values, where="post", label="best so far")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="trial", ylabel=metric)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
