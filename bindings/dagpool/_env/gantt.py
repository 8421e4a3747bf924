"""Draws Gantt charts, which show executors against time with a colour for each job."""

import time
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
import numpy.typing as npt
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dagpool import _core
from dagpool._base.classes import Classes
from dagpool._env.timeline import Timeline

_MOVING = (0.78, 0.78, 0.78, 1)
# Neighbours in this order differ in hue. Greys are left for moves.
_JOB_COLOURS = matplotlib.colormaps["tab20"](
    [0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9, 11, 13, 17, 19]
)
_MOST_VECTOR_BARS = 20_000  # More bars would make an SVG or a PDF too slow to open.
_MOST_NAMED_CLASSES = 20
_SIGNAL_POINTS = 4000
_SIZE = (9.6, 4.8)


def job_colours(jobs: npt.NDArray[np.int64]) -> npt.NDArray[np.float64]:
    colours: npt.NDArray[np.float64] = _JOB_COLOURS[jobs % len(_JOB_COLOURS)]
    return colours


def draw_gantt(axes: Axes, timeline: Timeline, ms_in_unit: int = 1000, end: int = 0) -> None:
    """The chart reaches to `end`, if that is later than the timeline's present."""
    end = max(end, timeline.now, 1)
    marks, ends = timeline.spans()
    left, right, row = marks["time"] / ms_in_unit, ends / ms_in_unit, marks["executor"]
    corners = [(left, row - 0.5), (right, row - 0.5), (right, row + 0.5), (left, row + 0.5)]
    colours = np.where(
        (marks["activity"] == _core.MOVING)[:, None], _MOVING, job_colours(marks["job"])
    )
    bars = PolyCollection(
        list(np.transpose(corners, (2, 0, 1))), facecolors=colours, linewidths=0, antialiased=False
    )
    bars.set_rasterized(len(marks) > _MOST_VECTOR_BARS)
    axes.add_collection(bars)

    done = np.flatnonzero(timeline.jobs["completion"] != _core.NEVER)
    axes.scatter(
        timeline.jobs["completion"][done] / ms_in_unit,
        np.full(len(done), 1.025),
        c=job_colours(done),
        marker="v",
        s=22,
        transform=axes.get_xaxis_transform(),
        clip_on=False,
    )
    axes.set_xlim(0, end / ms_in_unit)
    axes.set_ylim(timeline.num_executors - 0.5, -0.5)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_ylabel("executor")
    if len(timeline.classes) > 1:
        _name_classes(axes, timeline.classes)
    if timeline.signal:
        times, over = np.linspace(0, end, _SIGNAL_POINTS).astype(np.int64), axes.twinx()
        halo = [patheffects.withStroke(linewidth=3, foreground="white")]
        over.step(
            times / ms_in_unit, timeline.signal(times), "k", where="post", lw=1.2, path_effects=halo
        )
        over.set_ylabel("signal")


def _name_classes(axes: Axes, classes: Classes) -> None:
    counts = np.array([own["count"] for own in classes])
    ends = counts.cumsum() - 0.5
    step = -(-len(classes) // _MOST_NAMED_CLASSES)
    names = [own["name"][:12] for own in classes[::step]]
    axes.set_yticks((ends - counts / 2)[::step], names, parse_math=False, fontsize="small")
    axes.hlines(ends[:-1], 0, 1, "white", lw=1, transform=axes.get_yaxis_transform())
    axes.set_ylabel("")


def legend_entries() -> list[Any]:
    return [
        Patch(color=_JOB_COLOURS[0], label="running a job's tasks"),
        Patch(color=_MOVING, label="moving to a job"),
        Line2D([], [], color=_JOB_COLOURS[0], marker="v", linestyle="", label="job completed"),
    ]


def _draw_alone(figure: Figure, timeline: Timeline) -> None:
    figure.clear()
    left = 0.11 if len(timeline.classes) > 1 else 0.07  # The classes' names need room.
    axes = figure.add_axes((left, 0.17, (0.92 if timeline.signal else 0.97) - left, 0.72))
    draw_gantt(axes, timeline)
    axes.set_xlabel("time (s)")
    completed = int((timeline.jobs["completion"] != _core.NEVER).sum())
    figure.suptitle(f"{completed} of {len(timeline.jobs)} jobs completed")
    figure.legend(handles=legend_entries(), loc="lower center", ncols=3, frameon=False)


def picture(timeline: Timeline) -> npt.NDArray[np.uint8]:
    """Draws the chart into an array of shape [480, 960, RGB]."""
    canvas = FigureCanvasAgg(Figure(_SIZE, dpi=100))
    _draw_alone(canvas.figure, timeline)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()  # type: ignore[no-untyped-call]


class Screen:
    """A window that follows the episode of one environment."""

    def __init__(self) -> None:
        from matplotlib import pyplot  # Importing pyplot picks a window system.

        self._pyplot = pyplot
        self._figure = pyplot.figure("dagpool", figsize=_SIZE)
        self._due = 0.0
        pyplot.show(block=False)

    def show(self, timeline: Callable[[], Timeline], last: bool) -> None:
        """Redraws the window.

        Most calls are skipped, because a picture takes far longer than a step.
        """
        if not last and time.monotonic() < self._due:
            return
        _draw_alone(self._figure, timeline())
        self._figure.canvas.draw_idle()
        self._figure.canvas.flush_events()
        self._due = time.monotonic() + 0.002

    def close(self) -> None:
        self._pyplot.close(self._figure)
