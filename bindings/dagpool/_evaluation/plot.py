"""Draws a comparison: any trade-off, the distributions of durations, and Gantt charts."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from dagpool import _core
from dagpool._base.figures import plain_log_ticks, saved_figure
from dagpool._env.gantt import draw_gantt, legend_entries
from dagpool._evaluation.comparison import Comparison
from dagpool._evaluation.episodes import make_env, play_in
from dagpool._evaluation.outcomes import episode_durations


def _draw_distributions(axes: Axes, comparison: Comparison) -> None:
    shares = np.linspace(0, 1, 501)
    lines, labels = [], []
    for name, result in comparison.results.items():
        durations = result.job_durations()
        lines += axes.plot(np.maximum(np.quantile(durations, shares), 1e-3), shares)
        labels.append(f"{name}: mean {episode_durations(result.outcomes).mean():.1f} s")
    axes.set(xscale="log", xlabel="job duration (s)", ylabel="share of jobs", ylim=(0, 1))
    plain_log_ticks(axes.xaxis)
    axes.grid(alpha=0.3)
    axes.legend(lines, labels, loc="best", frameon=False)
    axes.set_title(f"Job durations over {comparison.episodes} episodes", loc="left")


def _draw_trade_offs(axes: Axes, comparison: Comparison) -> None:
    marks = []
    for own in comparison.to_json()["schedulers"].values():
        marks += axes.plot(own["mean_job_duration_s"], own["signal_cost"], "o", zorder=3)
        front = (
            [point[key] for point in own["trade_off"]]
            for key in ("mean_job_duration_s", "signal_cost")
        )
        axes.plot(*front, ".-", color=marks[-1].get_color(), lw=1)
    axes.set(
        xscale="log",
        xlabel="mean job duration (s)",
        ylabel=f"signal ({comparison.env.signal_unit.name})",
    )
    plain_log_ticks(axes.xaxis)
    axes.grid(alpha=0.3)
    axes.legend(marks, list(comparison.results), frameon=False)
    axes.set_title("Each scheduler as it ran, and the best of its range of settings", loc="left")


def plot_comparison(comparison: Comparison, path: Path) -> None:
    timelines = {}
    for name, result in comparison.results.items():
        env = make_env(comparison.env, render_mode="rgb_array")
        play_in(env, result.spec, _core.episode_seed(comparison.seed, 0, 0))
        timelines[name] = env._engine.timeline(0)

    heights = [*[4.0] * bool(comparison.env.signal), 2.8, *[1.9] * len(timelines)]
    with saved_figure(path, 10, sum(heights) + 0.7) as figure:
        charts = list(figure.subplots(len(heights), height_ratios=heights))
        if comparison.env.signal:
            _draw_trade_offs(charts.pop(0), comparison)
        _draw_distributions(charts.pop(0), comparison)

        end = max(timeline.now for timeline in timelines.values())
        for axes, (name, timeline) in zip(charts, timelines.items(), strict=True):
            draw_gantt(axes, timeline, end=end)
            axes.set_title(f"{name}, in the first episode", loc="left", pad=12)
        charts[-1].set_xlabel("time (s)")
        figure.legend(handles=legend_entries(), loc="outside lower center", ncols=3, frameon=False)
