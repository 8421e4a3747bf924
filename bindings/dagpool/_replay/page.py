"""Writes a result as one web page, which loads nothing and runs no script."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.axes import Axes

from dagpool._base.figures import plain_figure, plain_log_ticks
from dagpool._base.files import PAGE_MARK, write_file
from dagpool._replay.blame import Blame, Trace

_MOST_STEPS = 1500  # The chart of slots has no more.
Points = Sequence[tuple[float, float]]  # Each is a cost and a duration in seconds.


class TradeOff(NamedTuple):
    cost: str
    duration: str
    clouds: Mapping[str, Points]
    marked: Mapping[str, tuple[float, float]]
    target: float | None = None


def write_page(path: Path, title: str, text: str, trade_off: TradeOff, blame: Blame) -> None:
    pages = jinja2.Environment(loader=jinja2.PackageLoader("dagpool", "_replay"), autoescape=True)
    page = pages.get_template("page.html").render(
        mark=PAGE_MARK,
        title=title,
        text=text,
        trade_off=_picture(lambda axes: _draw_trade_off(axes, trade_off)),
        slots=_picture(lambda axes: _draw_slots(axes, blame.trace)),
        blame=blame,
    )
    write_file(path, page.encode(errors="replace"))


def _picture(draw: Callable[[Axes], None]) -> str:
    with plain_figure(9, 4) as figure:
        draw(axes := figure.subplots())
        axes.grid(alpha=0.3)
        figure.legend(loc="outside right upper", frameon=False)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _draw_trade_off(axes: Axes, chart: TradeOff) -> None:
    for name, points in chart.clouds.items():
        axes.plot(*np.maximum(points, 1e-6).T, ".", alpha=0.6, label=name)
    for marker, (name, point) in zip("*Ds^", chart.marked.items(), strict=False):
        axes.plot(*point, marker, color="black", fillstyle="none", markersize=11, label=name)
    if chart.target:
        axes.axhline(chart.target, color="firebrick", linewidth=1, label="target")
    axes.set(xscale="log", yscale="log", xlabel=chart.cost, ylabel=f"{chart.duration} (s)")
    plain_log_ticks(axes.xaxis)
    plain_log_ticks(axes.yaxis)


def _draw_slots(axes: Axes, trace: Trace) -> None:
    """Each step is a mean over its stretch of time."""
    end = max(int(trace.jobs["completion"].max()), 1)
    bounds = np.linspace(0, end, _MOST_STEPS + 1)
    times, counts = np.array(trace.cluster.paid_slots(trace.paid)).T
    busy = np.concatenate([trace.starts, trace.ends]), np.repeat([1, -1], len(trace.starts))
    paid = times, np.diff(counts, prepend=0)
    for (at, changes), label, colour in (paid, "paid for", "0.8"), (busy, "busy", "C0"):
        order = np.argsort(at := np.clip(at, 0, end), kind="stable")
        knots = np.append(at[order], end)
        slot_ms = np.append(0, (changes[order].cumsum() * np.diff(knots)).cumsum())
        means = np.diff(np.interp(bounds, knots, slot_ms)) / np.diff(bounds)
        axes.stairs(means, bounds / 1000, fill=True, color=colour, label=label)
    axes.set(xlabel="seconds from the first query", ylabel="slots", xlim=(0, end / 1000))
