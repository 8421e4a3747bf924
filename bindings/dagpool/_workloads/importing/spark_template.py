"""Makes the stages that a query ran into a template."""

import heapq
import itertools
from collections.abc import Iterable, Iterator

from dagpool import _core
from dagpool._workloads import format
from dagpool._workloads.importing.spark_query import Query, Stage

# Of the stages that had ended when a job was submitted, it waits for no more than the latest so
# many. Otherwise a query of very many parallel jobs would have edges between all of them.
_MOST_WAITS = 32


class QueryDag:
    def __init__(self, query: Query) -> None:
        self._query, self._listed = query, sorted(query.stages.items())  # Parents have lower ids.
        self.stages: list[Stage] = []  # These ran.
        self._position: dict[int, int] = {}  # The keys are ids.
        # Under adaptive execution each job runs one stage, and lists the parents again under new
        # ids, as skipped. The last RDD shows which stage did their work.
        by_last_rdd: dict[int | None, int] = {}
        for id, stage in self._listed:
            if stage.durations:
                self._position[id] = by_last_rdd[stage.last_rdd] = len(self.stages)
                self.stages.append(stage)
            elif stage.last_rdd is not None and stage.last_rdd in by_last_rdd:
                self._position[id] = by_last_rdd[stage.last_rdd]

    def _awaited(self, ids: Iterable[int]) -> list[Stage]:
        return [stage for stage in self._query.stages_elsewhere(ids) if stage.kept_as]

    def template(self) -> format.Template:
        ends, stages = [stage.end() for stage in self.stages], []
        for stage, end, (parents, waits) in zip(self.stages, ends, self._edges(ends), strict=True):
            awaited = self._awaited(stage.parents)
            before = [*(ends[other] for other in parents + waits), *map(Stage.end, awaited)]
            start = max([self._query.arrival, *before])
            written = format.Stage(
                parents,
                tasks=sum(stage.counted),
                duration_ms={min(stage.level, _core.MAX_EXECUTORS): _waves(stage)},
                recorded_ms=_attempts(stage, end),
                waits_for=waits,
                delay_ms=min(stage.ready_time(start) - start, _core.MAX_DURATION) or None,
                spark_job=stage.job.number,
                awaits=[other.kept_as for other in awaited if other.kept_as],
                slots_per_task=stage.width,
                barrier=stage.is_barrier,
                broadcast=stage.job.is_broadcast,
                classes=[format.class_of_profile(stage.executor_profile)]
                * bool(stage.executor_profile),
                usage=stage.usage.shares(),
                spark_id=stage.id if 0 <= stage.id < 2**31 else None,
            )
            stages.append(written)
        tail = min(self._query.end - max(ends), _core.MAX_DURATION)
        return format.Template(stages=stages, tail_ms=max(tail, 0))

    def _edges(self, ends: list[int]) -> Iterator[tuple[list[int], list[int]]]:
        """Yields each stage's parents, and the others that had ended when its job was submitted.

        The latter join up broadcasts, subqueries and adaptive execution. They leave out those that
        the stage waits for anyway, through another.
        """
        above: list[list[int]] = []
        running: list[tuple[int, int]] = []  # This is a heap of ends and positions.
        ended: dict[int, None] = {}
        for index, stage in enumerate(self.stages):
            while running and running[0][0] <= stage.job.submission:
                _, done = heapq.heappop(running)
                for implied in above[done]:
                    ended.pop(implied, None)
                ended[done] = None
            parents = {self._position[id] for id in stage.parents if id in self._position}
            starts_job = all(self.stages[parent].job is not stage.job for parent in parents)
            latest = set(itertools.islice(reversed(ended), _MOST_WAITS if starts_job else 0))
            yield sorted(parents), sorted(latest - parents)
            above.append([*parents, *latest])
            heapq.heappush(running, (ends[index], index))

    def count_lost_parents(self) -> int:
        """Counts the stages that may have waited for a parent that the template lacks.

        A parent is harmless to leave out only if an earlier query had already done its work, or
        if the stage awaits it there.
        """
        harmless: set[int] = set()
        for id, stage in self._listed:
            cannot_be_matched = stage.last_rdd is None and id > self.stages[0].id
            doubtful = id in self._position or stage.ran_as() or cannot_be_matched
            if self._awaited([id]) or (not doubtful and harmless.issuperset(stage.parents)):
                harmless.add(id)
        known = harmless.union(self._position)
        return sum(not known.issuperset(stage.parents) for stage in self.stages)


def _waves(stage: Stage) -> format.Waves:
    waves = {wave: own.tolist() for wave, own in stage.durations.items()}
    if list(waves) == ["rest"]:  # The first attempt on each slot failed.
        return format.Waves(first=waves["rest"])
    return format.Waves(**waves)


def _attempts(stage: Stage, end: int) -> list[int]:
    """Returns how long each attempt held its slot before `end`, in the order of launches."""
    return [
        min(min(stage.releases[at], end) - stage.launches[at], _core.MAX_DURATION)
        for at in sorted(range(len(stage.launches)), key=stage.launches.__getitem__)
        if stage.counted[at] or stage.launches[at] < end
    ]
