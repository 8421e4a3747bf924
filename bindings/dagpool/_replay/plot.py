"""Draws a replay: recorded beside predicted durations, and the effect of the cluster's size."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dagpool._base.figures import plain_log_ticks, saved_figure
from dagpool._replay.blame import Blame
from dagpool._replay.cluster import Cluster
from dagpool._replay.executors import doubt_about_cores
from dagpool._replay.page import TradeOff, write_page
from dagpool._replay.play import Player, Prediction, Values
from dagpool._replay.report import Report, describe

_SIZES = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)  # Each application's slots are scaled alike.


def _draw_fidelity(axes: Axes, report: Report) -> None:
    axes.set_title(f"Each query, replayed under {report.fidelity.scheduler}", loc="left")
    if report.recording.durations is None:
        axes.text(0.5, 0.5, "The workload has no recorded durations.", ha="center")
        axes.set_axis_off()
        return
    pairs = np.maximum([report.recording.durations, report.fidelity.replayed.duration], 1) / 1000
    ends = pairs.min() / 1.3, pairs.max() * 1.3
    axes.plot(ends, ends, color="0.7", linewidth=1)
    axes.plot(*pairs, ".", color="black", alpha=0.6, rasterized=pairs.size > 10_000)
    axes.set(xscale="log", yscale="log", xlabel="recorded (s)", ylabel="replayed (s)")
    plain_log_ticks(axes.xaxis)
    plain_log_ticks(axes.yaxis)


def _draw_distributions(axes: Axes, report: Report) -> None:
    shares, labels = np.linspace(0, 1, 501), []

    def draw(name: str, durations: Values, **style: Any) -> None:
        axes.plot(np.maximum(np.quantile(durations, shares), 1) / 1000, shares, **style)
        labels.append(f"{name}: mean {durations.mean() / 1000:,.2f} s")

    for name, own in report.predictions.items():
        draw(name, own.duration[report.places])
    if (recorded := report.recording.durations) is not None:
        draw("recorded", recorded[report.places], color="black", linestyle="--")
    axes.set(xscale="log", xlabel="duration (s)", ylabel="share of queries", ylim=(0, 1))
    plain_log_ticks(axes.xaxis)
    axes.legend(axes.lines, labels, loc="lower right")
    axes.set_title(f"Predicted {describe(report.asked)}", loc="left")


def _point(report: Report, own: Prediction) -> tuple[float, float]:
    return own.slot_hours, own.duration[report.places].mean() / 1000


def _curve(report: Report, player: Player) -> dict[int, tuple[float, float]]:
    """Returns the slot-hours and the mean seconds, by the slots of the largest application."""

    def scaled(own: Cluster, by: float) -> Cluster:
        is_unlimited = (
            own.env.dynamic_allocation and own.env.num_executors > 4 * own.part.most_slots
        )
        return own.resized(by * (own.part.most_slots if is_unlimited else own.env.num_executors))

    resized = [[scaled(own, by) for own in report.asked] for by in _SIZES]
    by_size = {max(own.env.num_executors for own in clusters): clusters for clusters in resized}
    return {size: _point(report, player.play(clusters)) for size, clusters in by_size.items()}


def _assumption(report: Report) -> str:
    """Names what the other sizes take for granted."""
    doubts = (doubt_about_cores(own.part, own.part.most_slots + 1) for own in report.asked)
    return ", if each slot brings a core" * (any(doubts) and not report.asked[0].env.machine_cores)


def _draw_sizes(of_duration: Axes, of_cost: Axes, report: Report, players: list[Player]) -> None:
    for player in players:
        sizes = list(curve := _curve(report, player))
        costs, durations = zip(*curve.values(), strict=True)
        of_duration.plot(sizes, durations, ".-")
        of_cost.plot(sizes, costs, ".-")
    recorded = report.recorded_record(report.places)
    size = max(cluster.env.num_executors for cluster in report.fidelity.clusters)
    for axes, key, title in (
        (of_duration, "mean_job_duration_s", "Mean duration (s)"),
        (of_cost, "slot_hours", "Slot-hours"),
    ):
        if recorded[key] is not None:
            axes.plot(size, recorded[key], "*", color="black", markersize=11, label="recorded")
            axes.legend()
        whose = " of the largest application" * (len(report.asked) > 1)
        axes.set(xscale="log", xlabel=f"slots{whose}{_assumption(report)}")
        axes.set_ylim(bottom=0)
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.set_xticks([], minor=True)
        axes.set_title(f"{title} against the cluster's size", loc="left")


def plot_replay(report: Report, players: list[Player], path: Path) -> None:
    with saved_figure(path, 11, 8) as figure:
        if not report.predictions:
            _draw_fidelity(figure.subplots(), report)
            return
        fidelity, distributions, of_duration, of_cost = figure.subplots(2, 2).flat
        _draw_fidelity(fidelity, report)
        _draw_distributions(distributions, report)
        _draw_sizes(of_duration, of_cost, report, players)
        for axes in figure.axes:
            axes.grid(alpha=0.3)


def write_replay_page(report: Report, players: list[Player], path: Path) -> None:
    """The slots and the critical paths are those of the first scheduler."""
    if not report.predictions:
        raise ValueError(f"{path} is not written, because nothing is predicted: replay without it")
    clouds = {
        f"{name}, by size": list(_curve(report, player).values())
        for name, player in zip(report.predictions, players, strict=True)
    }
    first = next(iter(report.predictions.values()))
    marked = {"as asked": _point(report, first)}
    if (recorded := report.recorded_record(report.places))["slot_hours"] is not None:
        marked["recorded"] = recorded["slot_hours"], recorded["mean_job_duration_s"]
    chart = TradeOff(f"slot-hours{_assumption(report)}", "mean duration", clouds, marked)
    blame = Blame(report.recording, players[0], report.asked, first, report.places)
    write_page(path, "A replay", report.to_text(names_ids=False), chart, blame)
