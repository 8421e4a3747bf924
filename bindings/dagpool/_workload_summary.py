"""`dagpool workload show`: what a workload holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dagpool import _core
from dagpool._tables import aligned
from dagpool._workload_defaults import feature_scales

_ROWS = 12


@dataclass(frozen=True)
class Summary:
    workload: _core.Workload
    env: dict[str, float]  # the settings that its file brings

    def by_template(self) -> list[dict[str, Any]]:
        stages, count = self.workload.stages(), self.workload.num_templates
        dag = stages["dag"]
        columns = {
            "name": self.workload.template_names,
            "share": self.workload.shares().tolist(),
            "stages": np.bincount(dag).tolist(),
            "edges": np.bincount(dag[self.workload.edges()[:, 0]], minlength=count).tolist(),
            "tasks": np.bincount(dag, stages["num_tasks"]).astype(np.int64).tolist(),
            "work_s": (np.bincount(dag, stages["num_tasks"] * stages["estimate"]) / 1000).tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def examples(self) -> list[dict[str, Any]]:
        """A screenful of templates, at even steps from the most work to the least."""
        ranked = sorted(self.by_template(), key=lambda template: -template["work_s"])
        places = np.linspace(0, len(ranked) - 1, min(len(ranked), _ROWS)).round().astype(int)
        return [ranked[place] for place in places]

    def to_json(self) -> dict[str, Any]:
        templates = self.by_template()
        times = self.workload.recorded_arrivals()["time"]
        return {
            "workload": self.workload.name,
            "templates": len(templates),
            **{key: sum(each[key] for each in templates) for key in ("stages", "edges", "tasks")},
            "total_work_s": sum(each["work_s"] for each in templates),
            "mean_work_s": self.workload.mean_work / 1000,
            "arrivals": len(times),
            "last_arrival_s": int(times[-1]) / 1000 if len(times) else None,
            "env": self.env,
            "feature_scales": feature_scales(self.workload),
            "by_template": templates,
        }

    def to_text(self) -> str:
        own = self.to_json()
        totals = [[key, f"{own[key]:,}"] for key in ("templates", "stages", "edges", "tasks")]
        totals.append(["total work", f"{own['total_work_s']:,.1f} s"])
        totals.append(["work of a mean job", f"{own['mean_work_s']:,.1f} s"])
        if own["arrivals"]:
            totals.append(["recorded arrivals", f"{own['arrivals']:,}"])
            totals.append(["the last of them at", f"{own['last_arrival_s']:,.1f} s"])
        totals += [[f"env.{key}", f"{value:,}"] for key, value in self.env.items()]

        examples = self.examples()
        some = len(examples) < own["templates"]
        rows = [[f"{len(examples)} of the templates" if some else "template"]]
        rows[0] += ["stages", "edges", "tasks", "work (s)"]
        for each in examples:
            counts = (f"{each[key]:,}" for key in ("stages", "edges", "tasks"))
            rows.append([each["name"], *counts, f"{each['work_s']:,.1f}"])
        return "\n".join([f"Workload {own['workload']}", *aligned(totals), "", *aligned(rows)])
