"""The figures that the commands draw."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
import numpy.typing as npt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from dagpool import _core
from dagpool._benchmark_results import PHASES, Benchmark, Result
from dagpool._comparison import Comparison
from dagpool._dag_drawing import draw_dag
from dagpool._files import replacing
from dagpool._gantt import Timeline, draw_gantt, legend_entries


@contextlib.contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    # Names are the user's text, not TeX.
    with matplotlib.rc_context({"text.parse_math": False}), replacing(path) as partial:
        figure = Figure((width, height), layout="constrained")
        yield figure
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=110)


def _draw_distributions(axes: Axes, comparison: Comparison) -> None:
    shares = np.linspace(0, 1, 501)
    lines, labels = [], []
    for name, result in comparison.results.items():
        durations = result.job_durations()
        if durations.size:
            lines += axes.plot(np.maximum(np.quantile(durations, shares), 1e-3), shares)
            labels.append(f"{name}: mean {durations.mean():.1f} s")
    axes.set(xscale="log", xlabel="job duration (s)", ylabel="share of jobs", ylim=(0, 1))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    axes.legend(lines, labels, loc="upper left", frameon=False)
    axes.set_title(f"Job durations over {comparison.episodes} episodes", loc="left")


def plot_comparison(comparison: Comparison, timelines: Mapping[str, Timeline], path: Path) -> None:
    heights = [2.8, *[1.9] * len(timelines)]
    with _figure(path, 10, sum(heights) + 0.7) as figure:
        top, *charts = figure.subplots(len(heights), height_ratios=heights)
        _draw_distributions(top, comparison)

        end = max(timeline.now for timeline in timelines.values())
        for axes, (name, timeline) in zip(charts, timelines.items(), strict=True):
            draw_gantt(axes, timeline)
            axes.set_xlim(0, max(end, 1) / 1000)
            axes.set_title(f"{name}, in the first episode", loc="left", pad=12)
        charts[-1].set_xlabel("time (s)")
        figure.legend(handles=legend_entries(), loc="outside lower center", ncols=3, frameon=False)


def _lines_along(axis: str, results: list[Result]) -> list[list[Result]]:
    """The groups of results whose cases differ in nothing else."""
    groups: dict[object, list[Result]] = {}
    for result in sorted(results, key=lambda result: getattr(result.case, axis) or 0):
        groups.setdefault(dataclasses.replace(result.case, **{axis: 0}), []).append(result)  # type: ignore[arg-type]
    return [group for group in groups.values() if len(group) > 1]


def _label(result: Result, among: list[Result], without: str = "") -> str:
    """Its work, and what sets it apart."""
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
    """A chart for each axis that was swept, above the first case of each work on each device."""
    results = benchmark.results
    swept = {axis: _lines_along(axis, results) for axis in ("environments", "threads", "executors")}
    swept = {axis: lines for axis, lines in swept.items() if lines}
    firsts: dict[tuple[str, str], Result] = {}
    for result in results:
        if result.time_split or not swept:
            firsts.setdefault((result.case.work, result.case.device), result)

    heights = [height for height, drawn in ((3.6, swept), (1.9, firsts)) if drawn]
    with _figure(path, 11, sum(heights) + 0.6) as figure:
        parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        if swept:
            charts = parts[0].subplots(1, len(swept), squeeze=False)[0]
            for axes, (axis, lines) in zip(charts, swept.items(), strict=True):
                _draw_scaling(axes, axis, lines)
        if firsts:
            _draw_split(parts[-1].subplots(), list(firsts.values()))
        figure.suptitle(f"{benchmark.workload} on {benchmark.machine['cpu']}")


def plot_learning(metrics: Mapping[str, npt.NDArray[np.float64]], path: Path) -> None:
    """Over fair's on the same episodes, which takes the luck of the draw out of the curve."""
    with _figure(path, 8, 4.5) as figure:
        axes = figure.subplots()
        for name in metrics:
            if f"fair_{name}" not in metrics:
                continue
            known = metrics[f"fair_{name}"] > 0
            places, ratios = (
                metrics["iteration"][known],
                metrics[name][known] / metrics[f"fair_{name}"][known],
            )
            if name == "job_duration_s":
                axes.plot(places, ratios, color="0.75", linewidth=0.8, label="training")
            else:
                axes.plot(
                    places, ratios, marker=".", label=name.removesuffix("_s").replace("_", ", ")
                )
        axes.axhline(1, color="black", linewidth=0.8, label="fair")
        axes.set(xlabel="iteration", ylabel="mean job duration, over fair's", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("{x:g}")
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)


def plot_dags(workload: _core.Workload, names: Sequence[str], path: Path) -> None:
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    with _figure(path, max(3.2 * columns, 6), 3.2 * rows + 0.4) as figure:
        for place, name in enumerate(names, 1):
            draw_dag(figure.add_subplot(rows, columns, place), workload, name)
        figure.supxlabel("Stages run from the top down. Numbers are tasks, and area is work.")


def plot_search(values: Mapping[int, float], sign: int, metric: str, path: Path) -> None:
    """`values` by trial. With a `sign` of 1, less is better."""
    trials, points = list(values), np.array(list(values.values()))
    with _figure(path, 8, 4.5) as figure:
        axes = figure.subplots()
        axes.plot(trials, points, "o", color="0.6", markersize=4, label="trial")
        axes.step(
            trials, sign * np.minimum.accumulate(sign * points), where="post", label="best so far"
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="trial", ylabel=metric)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
