"""Saves figures. Import this module late, because matplotlib is slow to load."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from dagpool._base.files import PLOT_MARK, replacing


@contextlib.contextmanager
def plain_figure(width: float, height: float) -> Iterator[Figure]:
    # Math is off because labels hold the user's names, which are not TeX.
    with matplotlib.rc_context({"text.parse_math": False}):
        yield Figure((width, height), layout="constrained")


@contextlib.contextmanager
def saved_figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    with plain_figure(width, height) as figure, replacing(path) as partial:
        yield figure
        figure.savefig(
            partial, format=path.suffix[1:].lower(), dpi=110, metadata={"Creator": PLOT_MARK}
        )


def plain_log_ticks(axis: Axis) -> None:
    """Labels a logarithmic axis with plain numbers, because its own labels are TeX."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 3000 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
