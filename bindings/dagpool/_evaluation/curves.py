"""Draws the learning curves of a study's variants, with bands across their seeds."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from dagpool._base.figures import saved_figure
from dagpool._evaluation.outcomes import Estimate
from dagpool._evaluation.study import Study

_MOST_CURVES = 10  # There are no more colours.
_LABELS = {"validation_cost": "cost in validation", "validation_s": "job duration in validation, s"}


def plot_curves(study: Study, path: Path) -> None:
    """Draws the first variants that have runs. Without any, it removes an earlier figure."""
    trained: dict[tuple[Path, ...], list[Sequence[str]]] = {}
    for own in study.variants:
        if runs := tuple(dict.fromkeys(run / "metrics.csv" for run in own.runs)):
            trained.setdefault(runs, []).append(own.labels)
    shown = [runs for runs in trained if all(map(Path.is_file, runs))][:_MOST_CURVES]
    if not shown:
        return path.unlink(missing_ok=True)
    with saved_figure(path, 8, 4.5) as figure:
        axes, lines, names = figure.subplots(), [], []
        for runs in shown:
            column, curves = _validations(runs)
            iterations = sorted(set.intersection(*map(set, curves)))
            points = [Estimate.of(np.array([own[at] for own in curves])) for at in iterations]
            lines += axes.plot(iterations, [own.mean for own in points], marker=".")
            if len(runs) > 1 and points:
                low, high = np.array([own.interval for own in points]).T
                axes.fill_between(iterations, low, high, color=lines[-1].get_color(), alpha=0.2)
            names.append(_name(study.columns, trained[runs]))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="iteration", ylabel=_LABELS[column])
        axes.grid(alpha=0.3)
        axes.legend(lines, names, frameon=False)
    return None


def _validations(files: Sequence[Path]) -> tuple[str, list[dict[int, float]]]:
    """Returns the name of the column that counts, and its values by iteration for each run."""
    column, curves = "validation_s", []
    for file in files:
        rows = csv.DictReader(file.read_text().splitlines())
        column = next((name for name in _LABELS if name in (rows.fieldnames or ())), column)
        curves.append(
            {int(row["iteration"]): float(row[column]) for row in rows if row.get(column)}
        )
    return column, curves


def _name(columns: Sequence[str], labels: Sequence[Sequence[str]]) -> str:
    """Names some runs by the labels that all their variants share."""
    by_column = zip(columns, zip(*labels, strict=True), strict=True)
    shared = [(key, own[0]) for key, own in by_column if len(set(own)) == 1]
    return ", ".join(own if key == "scheduler" else f"{key}={own}" for key, own in shared)
