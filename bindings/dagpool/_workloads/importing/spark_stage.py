"""A stage of a Spark log, with the attempts at its tasks."""

from array import array
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dagpool import _core
from dagpool._workloads.importing.spark_events import TaskEnd

if TYPE_CHECKING:
    from dagpool._workloads.importing.spark_query import Query

_WAVES = ("fresh", "first", "rest")


TaskKey = tuple[int, int]  # The attempts at one task share it.


def key_of(end: TaskEnd) -> TaskKey:
    task = end.task
    return (-1, task.partition) if task.partition >= 0 else (end.stage_attempt, task.index)


@dataclass(eq=False)
class SparkJob:
    number: int  # It counts the jobs of one query.
    submission: int
    execution: int | None
    is_broadcast: bool
    is_left_behind: bool = False  # Its query has ended without it.


@dataclass(eq=False)
class Stage:
    query: "Query"
    job: SparkJob  # This is the first that lists it.
    id: int
    size: int  # It would have this many tasks if all had run.
    parents: list[int]
    last_rdd: int | None
    profile: int  # This is the id of its resource profile.
    is_barrier: bool
    width: int = 1  # One of its tasks takes this many slots.
    executor_profile: int = 0  # Its tasks ran on executors of this profile.
    fits_slots: bool = True  # With that width, as many tasks run at once as did on Spark.
    kept_as: tuple[str, int] | None = None  # This is its template's name and its position there.
    num_launched: int | None = None  # Its tasks were this many, says the event of its end.
    abandoned: bool = False  # A job that lists it did not succeed.
    # If another running query has its tasks, this is that one's stage and how many were done then.
    shared: tuple["Stage", int] | None = None
    done: set[TaskKey] = field(default_factory=set)
    # These are the launches of the tasks that did not succeed themselves, as when a copy has won.
    beaten: dict[TaskKey, int] = field(default_factory=dict)
    level: int = 1
    durations: dict[str, "array[int]"] = field(default_factory=dict)  # The keys are the waves.
    submission: int | None = None
    first_slot_free: int = 0  # The slots that it began with had been free since then.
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
        key = key_of(end)
        # Before Spark 3.3, only the stage's size shows that a later attempt repeats tasks.
        if key in self.done or len(self.done) >= self.size:
            return False
        self.done.add(key)
        return True

    def add_attempt(
        self,
        launch: int,
        finish: int,
        wave: str | None,
        slot_free: int,
        copy_of: TaskKey | None = None,
    ) -> int:
        """Returns the attempt's number. One that does not count has no wave."""
        if len(self.launches) < (self.size if self.is_barrier else 1):
            self.first_slot_free = max(self.first_slot_free, slot_free)
        self.launches.append(launch)
        self.releases.append(max(finish, launch))
        self.counted.append(wave is not None)
        duration = finish - (min(self.beaten.get(copy_of, launch), launch) if copy_of else launch)
        if wave and 0 <= duration <= _core.MAX_DURATION:
            self.durations.setdefault(wave, array("i")).append(duration)
        elif wave:
            self.query.spoil("a task's duration is negative or over the limit")
        return len(self.launches) - 1

    def release(self, attempt: int, time: int) -> None:
        """Notes that the attempt's slot went to another, which may be before its end is stamped."""
        if attempt < len(self.releases):  # It may have been cut off.
            self.releases[attempt] = max(min(self.releases[attempt], time), self.launches[attempt])

    def slot_time(self) -> int:
        return (sum(self.releases) - sum(self.launches)) * self.width

    def num_lost_ends(self) -> int:
        """Counts the tasks that ran, and whose ends the log lacks."""
        expected = self.size if self.num_launched is None else self.num_launched
        return 0 if self.abandoned else max(expected - len(self.done), 0)

    def cut_off(self, time: int) -> None:
        """Leaves out what ran after that time."""
        kept = [at for at, launch in enumerate(self.launches) if launch < time]
        self.launches = array("q", (self.launches[at] for at in kept))
        self.releases = array("q", (min(self.releases[at], time) for at in kept))
        self.counted = bytearray(self.counted[at] for at in kept)
        longest = time - min(self.launches, default=time)
        self.durations = {
            wave: array("i", (min(each, longest) for each in own))
            for wave, own in self.durations.items()
            if any(self.counted)
        }

    def waiting_span(self) -> tuple[int, int]:
        """Returns from when to when it surely had tasks to launch."""
        launches = sorted(self.launches)[: max(self.size, 1)]
        is_dated = self.submission is not None or not self.parents
        return self.ready_time(0) if is_dated else launches[0], launches[-1]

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
