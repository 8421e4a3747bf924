"""Draws the progress of a sweep's search."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from dagpool._base.figures import saved_figure


def plot_search(values: Mapping[int, float], sign: int, metric: str, path: Path) -> None:
    """Draws each trial's value, and the best so far. With a `sign` of 1, less is better."""
    trials, points = list(values), np.array(list(values.values()))
    with saved_figure(path, 8, 4.5) as figure:
        axes = figure.subplots()
        axes.plot(trials, points, "o", color="0.6", markersize=4, label="trial")
        axes.step(
            trials, sign * np.minimum.accumulate(sign * points), where="post", label="best so far"
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="trial", ylabel=metric)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
