"""A query becomes one template. It is the jobs of a SQL execution, or one job outside SQL."""

from array import array
from dataclasses import dataclass, field
from typing import Any

from dagpool import _core
from dagpool._workloads.importing.spark_events import StageInfo, TaskEnd

_WAVES = ("fresh", "first", "rest")


@dataclass(eq=False)
class Stage:
    query: "Query"
    id: int
    size: int  # It would have this many tasks if all had run.
    parents: list[int]
    last_rdd: int | None
    profile: int  # This is the id of its resource profile.
    abandoned: bool = False  # A job that lists it did not succeed.
    # If another running query has its tasks, this is that one's stage and how many were done then.
    shared: tuple["Stage", int] | None = None
    done: set[tuple[int, int]] = field(default_factory=set)
    level: int = 1
    durations: dict[str, "array[int]"] = field(default_factory=dict)  # The keys are the waves.

    @property
    def ran_elsewhere(self) -> bool:
        """Says whether its query waited for tasks of it that count for another query."""
        return self.shared is not None and len(self.shared[0].done) > self.shared[1]

    def counts(self, end: TaskEnd) -> bool:
        """Says whether this success is its task's first.

        A task runs again if its output is lost.
        """
        task = end.task
        key = (-1, task.partition) if task.partition >= 0 else (end.stage_attempt, task.index)
        # Before Spark 3.3, only the stage's size shows that a later attempt repeats tasks.
        if key in self.done or len(self.done) >= self.size:
            return False
        self.done.add(key)
        return True

    def add(self, wave: str, duration: int) -> None:
        if 0 <= duration <= _core.MAX_DURATION:
            self.durations.setdefault(wave, array("i")).append(duration)
        else:
            self.query.spoil("a task's duration is negative or over the limit")

    def by_level(self) -> dict[int, dict[str, list[int]]]:
        waves = {wave: self.durations[wave].tolist() for wave in _WAVES if wave in self.durations}
        if list(waves) == ["rest"]:  # The first attempt on each slot failed.
            waves = {"first": waves["rest"]}
        return {min(self.level, _core.MAX_EXECUTORS): waves}


@dataclass(eq=False)
class Query:
    name: str
    execution: int | None
    arrival: int
    end: int = 0
    active_jobs: int = 0
    execution_ended: bool = False
    execution_succeeded: bool = False
    has_failed_job: bool = False
    problem: str | None = None
    # These are all that its jobs list, skipped ones too.
    stages: dict[int, Stage] = field(default_factory=dict)

    def spoil(self, problem: str) -> None:
        self.problem = self.problem or problem

    def list_stage(self, info: StageInfo) -> Stage:
        last_rdd = max((rdd.id for rdd in info.rdds), default=None)
        return self.stages.setdefault(
            info.id,
            Stage(self, info.id, info.num_tasks, info.parents or [], last_rdd, info.profile),
        )

    def stages_that_ran(self) -> list[Stage]:
        return [self.stages[id] for id in sorted(self.stages) if self.stages[id].durations]

    def template_stages(self) -> list[dict[str, Any]]:
        """Returns the stages that ran, in the workload format."""
        position = self._positions()
        return [
            {
                "parents": sorted({position[id] for id in stage.parents if id in position}),
                "tasks": len(stage.done),
                "duration_ms": stage.by_level(),
            }
            for stage in self.stages_that_ran()
        ]

    def count_lost_parents(self) -> int:
        """Counts the stages that may have waited for a parent that the template lacks.

        A parent is harmless to leave out only if an earlier query had already done its work.
        """
        position = self._positions()
        first_that_ran = min(position, default=0)
        harmless: set[int] = set()
        for id, stage in sorted(self.stages.items()):  # Parents have lower ids.
            cannot_be_matched = stage.last_rdd is None and id > first_that_ran
            doubtful = id in position or stage.ran_elsewhere or cannot_be_matched
            if not doubtful and harmless.issuperset(stage.parents):
                harmless.add(id)
        return sum(
            any(id not in position and id not in harmless for id in stage.parents)
            for stage in self.stages_that_ran()
        )

    def _positions(self) -> dict[int, int]:
        """Maps the ids of stages to positions in the template.

        Under adaptive execution each job runs one stage, and lists the parents again under new
        ids, as skipped. The last RDD shows which stage did their work.
        """
        position = {stage.id: index for index, stage in enumerate(self.stages_that_ran())}
        by_last_rdd: dict[int | None, int] = {}
        for id, stage in sorted(self.stages.items()):
            if stage.durations:
                by_last_rdd[stage.last_rdd] = position[id]
            elif stage.last_rdd is not None and stage.last_rdd in by_last_rdd:
                position[id] = by_last_rdd[stage.last_rdd]
        return position
