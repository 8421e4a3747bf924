"""A stage of a Spark log, with the attempts at its tasks."""

from array import array
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from dagpool import _core
from dagpool._workloads.importing.spark_events import TaskEnd

if TYPE_CHECKING:
    from dagpool._workloads.importing.spark_query import Query

_WAVES = ("fresh", "first", "rest")


class SparkJob(NamedTuple):
    number: int  # It counts the jobs of one query.
    submission: int


@dataclass(eq=False)
class Stage:
    query: "Query"
    job: SparkJob  # This is the first that lists it.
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
    submission: int | None = None
    first_slot_free: int = 0  # The slot of its first attempt had been free since then.
    # These have an entry for each attempt: when it took its slot, when it left, and if it counts.
    launches: "array[int]" = field(default_factory=lambda: array("q"))
    releases: "array[int]" = field(default_factory=lambda: array("q"))
    counted: bytearray = field(default_factory=bytearray)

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

    def add_attempt(self, launch: int, finish: int, wave: str | None, slot_free: int) -> int:
        """Returns the attempt's number. One that does not count has no wave."""
        if not self.launches:
            self.first_slot_free = slot_free
        self.launches.append(launch)
        self.releases.append(max(finish, launch))
        self.counted.append(wave is not None)
        if wave and 0 <= finish - launch <= _core.MAX_DURATION:
            self.durations.setdefault(wave, array("i")).append(finish - launch)
        elif wave:
            self.query.spoil("a task's duration is negative or over the limit")
        return len(self.launches) - 1

    def release(self, attempt: int, time: int) -> None:
        """Notes that the attempt's slot went to another, which may be before its end is stamped."""
        self.releases[attempt] = max(min(self.releases[attempt], time), self.launches[attempt])

    def slot_time(self) -> int:
        return sum(self.releases) - sum(self.launches)

    def end(self) -> int:
        return max(time for time, counts in zip(self.releases, self.counted, strict=True) if counts)

    def ready_time(self, parents_end: int) -> int:
        """Returns when the scheduler could first launch its tasks.

        Spark stamps the submission before it has prepared them. So if a slot stood free then, the
        first launch is the better witness.
        """
        stamped = max(self.submission or self.job.submission, parents_end)
        return max(min(self.launches), parents_end) if self.first_slot_free <= stamped else stamped

    def attempts(self, end: int) -> list[int]:
        """Returns how long each attempt held its slot before `end`, in the order of launches."""
        order = sorted(range(len(self.launches)), key=self.launches.__getitem__)
        return [
            min(min(self.releases[at], end) - self.launches[at], _core.MAX_DURATION)
            for at in order
            if self.counted[at] or self.launches[at] < end
        ]

    def by_level(self) -> dict[int, dict[str, list[int]]]:
        waves = {wave: self.durations[wave].tolist() for wave in _WAVES if wave in self.durations}
        if list(waves) == ["rest"]:  # The first attempt on each slot failed.
            waves = {"first": waves["rest"]}
        return {min(self.level, _core.MAX_EXECUTORS): waves}
