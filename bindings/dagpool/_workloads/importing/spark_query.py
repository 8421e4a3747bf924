"""A query becomes one template. It is the jobs of a SQL execution, or one job outside SQL."""

import heapq
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from dagpool import _core
from dagpool._workloads.importing.fingerprints import Fingerprints
from dagpool._workloads.importing.spark_events import StageInfo
from dagpool._workloads.importing.spark_stage import SparkJob, Stage

# Of the stages that had ended when a job was submitted, it waits for no more than the latest so
# many. Otherwise a query of very many parallel jobs would have edges between all of them.
_MOST_WAITS = 32


@dataclass(eq=False)
class Query:
    name: str
    execution: int | None
    arrival: int  # It is 0 until that is known.
    pool: str | None = None
    first_job: int = 0
    end: int = 0
    num_jobs: int = 0
    active_jobs: int = 0
    execution_end: int | None = None
    execution_succeeded: bool = False
    has_failed_job: bool = False
    problem: str | None = None
    fingerprints: Fingerprints | None = None
    is_handed_on: bool = False
    # These have read its stages' output, so their templates can only be made after its own.
    readers: list["Query"] = field(default_factory=list)
    # These are all that its jobs list, skipped ones too.
    stages: dict[int, Stage] = field(default_factory=dict)

    def spoil(self, problem: str) -> None:
        self.problem = self.problem or problem

    def list_stage(self, info: StageInfo, job: SparkJob) -> Stage:
        last_rdd = max((rdd.id for rdd in info.rdds), default=None)
        is_barrier = any(rdd.is_barrier for rdd in info.rdds)
        shape = info.num_tasks, info.parents or [], last_rdd, info.profile, is_barrier
        return self.stages.setdefault(info.id, Stage(self, job, info.id, *shape))

    @property
    def order(self) -> tuple[int, int]:
        return self.arrival, self.first_job

    def shares_data(self, listed: list[StageInfo]) -> bool:
        own = {stage.last_rdd for stage in self.stages.values()}
        return any(rdd.id in own for info in listed for rdd in info.rdds)

    def stages_elsewhere(self, ids: Iterable[int]) -> list[Stage]:
        """Returns the stages of earlier queries that ran these, while it waited for them."""
        shared = (
            own.shared[0]
            for id in ids
            if (own := self.stages.get(id)) and own.shared and own.ran_elsewhere
        )
        return [stage for stage in shared if stage.query.order < self.order]

    def _awaited(self, ids: Iterable[int]) -> list[Stage]:
        return [stage for stage in self.stages_elsewhere(ids) if stage.kept_as]

    def stages_that_ran(self) -> list[Stage]:
        return [self.stages[id] for id in sorted(self.stages) if self.stages[id].durations]

    def template(self) -> dict[str, Any]:
        """Returns the stages that ran and the tail, in the workload format."""
        ran, position = self.stages_that_ran(), self._positions()
        parents = [sorted({position[id] for id in own.parents if id in position}) for own in ran]
        ends = [stage.end() for stage in ran]
        stages = []
        for stage, end, above, waits in zip(
            ran, ends, parents, _waits(ran, parents, ends), strict=True
        ):
            awaited = self._awaited(stage.parents)
            start = max(
                [self.arrival, *(ends[other] for other in above + waits), *map(Stage.end, awaited)]
            )
            optional = {
                "waits_for": waits,
                "delay_ms": min(stage.ready_time(start) - start, _core.MAX_DURATION),
                "spark_job": stage.job.number,
                "awaits": [other.kept_as for other in awaited],
                "slots_per_task": stage.width if stage.width > 1 else None,
                "barrier": stage.is_barrier,
                "broadcast": stage.job.is_broadcast,
            }
            stages.append(
                {
                    "parents": above,
                    "tasks": sum(stage.counted),
                    "duration_ms": stage.by_level(),
                    "recorded_ms": stage.attempts(end),
                    **{key: value for key, value in optional.items() if value},
                }
            )
        tail = min(self.end - max(ends), _core.MAX_DURATION)
        return {"stages": stages, **({"tail_ms": tail} if tail > 0 else {})}

    def count_lost_parents(self) -> int:
        """Counts the stages that may have waited for a parent that the template lacks.

        A parent is harmless to leave out only if an earlier query had already done its work, or
        if the stage awaits it there.
        """
        position = self._positions()
        first_that_ran = min(position, default=0)
        harmless: set[int] = set()
        for id, stage in sorted(self.stages.items()):  # Parents have lower ids.
            cannot_be_matched = stage.last_rdd is None and id > first_that_ran
            doubtful = id in position or stage.ran_elsewhere or cannot_be_matched
            if self._awaited([id]) or (not doubtful and harmless.issuperset(stage.parents)):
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


def _waits(stages: list[Stage], parents: list[list[int]], ends: list[int]) -> list[list[int]]:
    """Lists, for each stage, the others that had ended when its Spark job was submitted.

    That joins up broadcasts, subqueries and adaptive execution. It leaves out those that the stage
    waits for anyway, through another.
    """
    waits: list[list[int]] = []
    running: list[tuple[int, int]] = []  # This is a heap of ends and positions.
    ended: dict[int, None] = {}
    for index, stage in enumerate(stages):
        while running and running[0][0] <= stage.job.submission:
            _, done = heapq.heappop(running)
            for implied in parents[done] + waits[done]:
                ended.pop(implied, None)
            ended[done] = None
        starts_job = all(stages[parent].job is not stage.job for parent in parents[index])
        latest = itertools.islice(reversed(ended), _MOST_WAITS if starts_job else 0)
        waits.append(sorted(set(latest).difference(parents[index])))
        heapq.heappush(running, (ends[index], index))
    return waits
