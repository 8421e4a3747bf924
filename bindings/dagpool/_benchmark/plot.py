"""Draws a benchmark: how its rates scale, and where its time goes."""

import dataclasses
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from dagpool._base.figures import saved_figure
from dagpool._benchmark.results import PHASES, Benchmark, Result


def _lines_along(axis: str, results: list[Result]) -> list[list[Result]]:
    """Groups the results whose cases differ in nothing but this axis."""
    groups: dict[object, list[Result]] = {}
    for result in sorted(results, key=lambda result: getattr(result.case, axis) or 0):
        groups.setdefault(dataclasses.replace(result.case, **{axis: 0}), []).append(result)  # type: ignore[arg-type]
    return [group for group in groups.values() if len(group) > 1]


def _label(result: Result, among: list[Result], without: str = "") -> str:
    """Names a result by its work, and by what sets it apart from the others."""
    parts = [
        value if key == "device" else f"{value:,} {key}"
        for key, value in vars(result.case).items()
        if key not in ("work", without) and value is not None
        if len({getattr(other.case, key) for other in among} - {None}) > 1
    ]
    return ", ".join([result.case.work, *parts])


def _draw_scaling(axes: Axes, axis: str, lines: list[list[Result]]) -> None:
    results = [result for line in lines for result in line]
    for line in lines:
        medians = np.array([result.median for result in line])
        ends = np.array([(min(result.rates), max(result.rates)) for result in line]).T
        places = [getattr(result.case, axis) for result in line]
        label = _label(line[0], results, axis)
        axes.errorbar(places, medians, abs(ends - medians), marker="o", capsize=3, label=label)
    axes.set(xscale="log", yscale="log", xlabel=axis, ylabel="decisions a second")
    ticks = sorted({getattr(result.case, axis) for result in results})
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, fontsize="small")


def _draw_split(axes: Axes, results: list[Result]) -> None:
    labels = [f"{_label(each, results)}: {each.median:,.0f}/s" for each in results]
    start = np.zeros(len(results))
    for phase in (*PHASES, "not split"):
        shares = [100 * (each.time_split or {"not split": 1}).get(phase, 0) for each in results]
        if any(shares):
            axes.barh(labels, shares, left=start, label=phase)
            start += shares
    axes.set(xlabel="share of the time (%)", xlim=(0, 100))
    axes.invert_yaxis()
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=6, frameon=False, fontsize="small")


def plot_benchmark(benchmark: Benchmark, path: Path) -> None:
    """Draws each axis that was swept, above the time split of each work on each device."""
    results = benchmark.results
    swept = {axis: _lines_along(axis, results) for axis in ("environments", "threads", "executors")}
    swept = {axis: lines for axis, lines in swept.items() if lines}
    firsts: dict[tuple[str, str], Result] = {}
    for result in results:
        if result.time_split or not swept:
            firsts.setdefault((result.case.work, result.case.device), result)

    heights = [height for height, drawn in ((3.6, swept), (1.9, firsts)) if drawn]
    with saved_figure(path, 11, sum(heights) + 0.6) as figure:
        parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        if swept:
            charts = parts[0].subplots(1, len(swept), squeeze=False)[0]
            for axes, (axis, lines) in zip(charts, swept.items(), strict=True):
                _draw_scaling(axes, axis, lines)
        if firsts:
            _draw_split(parts[-1].subplots(), list(firsts.values()))
        figure.suptitle(f"{benchmark.workload} on {benchmark.machine['cpu']}")
