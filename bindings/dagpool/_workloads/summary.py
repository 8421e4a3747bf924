"""Counts what a workload holds, for `dagpool workload show` and for the features' scales."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.text import aligned

_ROWS = 12


def stage_work(stages: npt.NDArray[np.void]) -> npt.NDArray[Any]:
    """Returns each stage's estimated work, in ms."""
    work: npt.NDArray[Any] = stages["num_tasks"] * stages["estimate"]
    return work


def template_work(workload: _core.Workload) -> npt.NDArray[Any]:
    """Returns each template's estimated work, in ms."""
    stages = workload.stages()
    return np.bincount(stages["dag"], stage_work(stages))


class Summary:
    def __init__(self, workload: _core.Workload, env: dict[str, Any]) -> None:
        """`env` has the settings that the workload's file brings."""
        self.workload, self.env = workload, env
        stages, count = workload.stages(), workload.num_templates
        dag = stages["dag"]
        self._columns: dict[str, npt.NDArray[Any]] = {  # Each has an entry for each template.
            "share": workload.shares(),
            "stages": np.bincount(dag),
            "edges": np.bincount(dag[workload.edges()[:, 0]], minlength=count),
            "tasks": np.bincount(dag, stages["num_tasks"] // stages["width"]).astype(np.int64),
            "work_s": template_work(workload) / 1000,
        }

    def _records(self, templates: Iterable[int]) -> list[dict[str, Any]]:
        names, columns = self.workload.template_names, self._columns.items()
        return [
            {"name": names[template], **{key: column.item(template) for key, column in columns}}
            for template in templates
        ]

    def examples(self) -> list[dict[str, Any]]:
        """Picks a screenful of templates, at even steps from the most work to the least."""
        ranked = np.argsort(-self._columns["work_s"], kind="stable")
        places = np.linspace(0, len(ranked) - 1, min(len(ranked), _ROWS)).round().astype(int)
        return self._records(ranked[places])

    def totals(self) -> dict[str, Any]:
        times = self.workload.recorded_arrivals()["time"]
        return {
            "workload": self.workload.name,
            "templates": self.workload.num_templates,
            **{key: int(self._columns[key].sum()) for key in ("stages", "edges", "tasks")},
            "total_work_s": sum(self._columns["work_s"].tolist()),
            "mean_work_s": self.workload.mean_work / 1000,
            "arrivals": len(times),
            "last_arrival_s": int(times[-1]) / 1000 if len(times) else None,
            "env": self.env,
        }

    def to_json(self) -> dict[str, Any]:
        return {
            **self.totals(),
            "feature_scales": feature_scales(self.workload),
            "by_template": self._records(range(self.workload.num_templates)),
        }

    def to_text(self) -> str:
        own = self.totals()
        totals = [[key, f"{own[key]:,}"] for key in ("templates", "stages", "edges", "tasks")]
        totals.append(["total work", f"{own['total_work_s']:,.1f} s"])
        totals.append(["work of a mean job", f"{own['mean_work_s']:,.1f} s"])
        if own["arrivals"]:
            totals.append(["recorded arrivals", f"{own['arrivals']:,}"])
            totals.append(["the last of them at", f"{own['last_arrival_s']:,.1f} s"])
        totals += [[f"env.{key}", _setting_text(value)] for key, value in self.env.items()]

        examples = self.examples()
        some = len(examples) < own["templates"]
        rows = [[f"{len(examples)} of the templates" if some else "template"]]
        rows[0] += ["stages", "edges", "tasks", "work (s)"]
        for each in examples:
            counts = (f"{each[key]:,}" for key in ("stages", "edges", "tasks"))
            rows.append([each["name"], *counts, f"{each['work_s']:,.1f}"])
        return "\n".join([f"Workload {own['workload']}", *aligned(totals), "", *aligned(rows)])


def _setting_text(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    classes = [f"{own['count']} x {own['name']}" for own in value]
    return ", ".join(classes) if len(classes) <= 4 else f"{classes[0]}, ..., {classes[-1]}"


def feature_scales(workload: _core.Workload) -> dict[str, float]:
    """Returns a typical stage's tasks and work.

    They are root mean squares over the stages of drawn jobs, which a few huge ones cannot outgrow.
    """
    stages = workload.stages()
    weights = workload.shares()[stages["dag"]]

    def scale(values: Any) -> float:
        return max(two_digits(np.sqrt(np.average(values**2, weights=weights))), 1.0)

    tasks = stages["num_tasks"].astype(np.float64)
    return {"num_tasks_scale": scale(tasks), "work_scale": scale(stage_work(stages))}


def two_digits(value: float) -> float:
    """Rounds to two digits, which read well and are the same on every machine."""
    return float(f"{value:.2g}")
