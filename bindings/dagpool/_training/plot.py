"""Draws a run's learning curves."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import numpy.typing as npt
from matplotlib.ticker import LogLocator, MaxNLocator

from dagpool._base.figures import saved_figure

_MOST_NAMED = 8  # The legend names no more scenarios.


def _ticks(low: float, high: float) -> list[float]:
    """Returns round values on both sides of 1. A log axis alone has none between 1 and 2."""
    locator = MaxNLocator(8, steps=[1, 2, 5, 10]) if high < 5 * low else LogLocator(subs=(1, 2, 5))
    return [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]


def plot_learning(metrics: Mapping[str, npt.NDArray[np.float64]], path: Path) -> None:
    """Draws costs over fair's on the same episodes, which cancels the luck of the draw."""
    ending, label = ("cost", "cost") if "cost" in metrics else ("_s", "mean job duration")
    with saved_figure(path, 8, 4.5) as figure:
        axes = figure.subplots()
        for name in metrics:
            if f"fair_{name}" not in metrics or not name.endswith(ending):
                continue
            known = metrics[f"fair_{name}"] > 0
            places, ratios = (
                metrics["iteration"][known],
                metrics[name][known] / metrics[f"fair_{name}"][known],
            )
            if not name.startswith("validation"):
                axes.plot(places, ratios, color="0.75", linewidth=0.8, label="training")
            else:
                title = name.rpartition("_")[0].replace("_", ", ")
                is_named = len(axes.lines) <= _MOST_NAMED
                axes.plot(places, ratios, marker=".", label=title if is_named else None)
        axes.axhline(1, color="black", linewidth=0.8, label="fair")
        axes.set(xlabel="iteration", ylabel=f"{label}, over fair's", yscale="log")
        axes.set_yticks(ticks := _ticks(*axes.get_ylim()), [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
