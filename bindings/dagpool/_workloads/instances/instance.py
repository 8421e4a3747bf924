"""An instance, and the workload that plays it."""

from dataclasses import dataclass
from typing import Any

from dagpool import _core

Stages = list[dict[str, Any]]  # They are as a workload file has them.
Operation = dict[int, int]  # It has a duration for each machine that can do it.
WORKFLOW = "a workflow"


@dataclass(frozen=True)
class Instance:
    kind: str
    jobs: list[Stages]
    classes: list[dict[str, Any]]
    notes: tuple[str, ...] = ()
    drawn: int | None = None  # An episode draws so many of the jobs, instead of having them all.

    @staticmethod
    def of_shop(
        kind: str, jobs: list[list[Operation]], machines: range, drawn: int | None = None
    ) -> "Instance":
        """Each machine is a class of one executor, and each job a chain."""
        chains = [
            [
                {
                    "tasks": 1,
                    "parents": [index - 1] * (index > 0),
                    "classes": {f"m{machine}": time for machine, time in operation.items()},
                }
                for index, operation in enumerate(job)
            ]
            for job in jobs
        ]
        classes = [{"name": f"m{machine}", "count": 1} for machine in machines]
        return Instance(kind, chains, classes, drawn=drawn)

    @property
    def is_workflow(self) -> bool:
        return self.kind == WORKFLOW

    def content(self) -> dict[str, Any]:
        env: dict[str, Any] = {
            "rules": "dispatch",
            "objective": "makespan",
            "classes": self.classes,
        }
        content = {"format": _core.WORKLOAD_FORMAT, "env": env}
        content["templates"] = [{"stages": stages} for stages in self.jobs]
        if self.drawn:
            env |= {"num_initial_jobs": self.drawn, "job_arrival_cap": self.drawn}
        else:
            env["arrivals"] = "recorded"
            content["arrivals"] = [[0, job] for job in range(len(self.jobs))]
        return content

    def to_json(self) -> dict[str, Any]:
        return {
            "kept": len(self.jobs),
            "dropped": 0,
            "tasks": sum(map(len, self.jobs)),
            "executors": sum(own["count"] for own in self.classes),
            "notes": list(self.notes),
        }

    def to_text(self) -> str:
        own = self.to_json()
        size = f"{own['kept']:,} job(s) with {own['tasks']:,} task(s)"
        cluster = f" on {own['executors']:,} executor(s)" * bool(self.classes)
        return "\n".join([f"Read {self.kind}: {size}{cluster}.", *self.notes])
