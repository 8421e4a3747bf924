"""What a log says of a query, of its jobs and stages, and of the attempts at their tasks.

A query is the jobs of a SQL execution, or one job outside SQL.
"""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

from dagpool import _core
from dagpool._workloads.importing.fingerprints import Fingerprints
from dagpool._workloads.importing.spark_events import StageInfo, TaskKey
from dagpool._workloads.importing.spark_usage import Usage


@dataclass(eq=False)
class Query:
    name: str
    execution: int | None
    arrival: int = 0  # It is 0 until that is known.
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
    stages: dict[int, "Stage"] = field(default_factory=dict)

    def spoil(self, problem: str) -> None:
        self.problem = self.problem or problem

    @property
    def order(self) -> tuple[int, int]:
        return self.arrival, self.first_job

    def stages_elsewhere(self, ids: Iterable[int]) -> list["Stage"]:
        """Returns the stages of earlier queries that ran these, while it waited for them."""
        others = (self.stages[id].ran_as() for id in ids if id in self.stages)
        return [stage for stage in others if stage and stage.query.order < self.order]


@dataclass(eq=False)
class SparkJob:
    query: Query
    number: int  # It counts the jobs of one query.
    submission: int
    execution: int | None
    is_broadcast: bool
    is_left_behind: bool = False  # Its query has ended without it.


class Stage:
    def __init__(self, job: SparkJob, info: StageInfo) -> None:
        """`job` is the first of its query that lists it."""
        self.query, self.job, self.id = job.query, job, info.id
        self.size = info.num_tasks  # It would have this many tasks if all had run.
        self.parents, self.profile = info.parents or [], info.profile
        self.last_rdd = max((rdd.id for rdd in info.rdds), default=None)
        self.is_barrier = any(rdd.is_barrier for rdd in info.rdds)
        self.submission: int | None = None
        self.num_launched: int | None = None  # Its tasks were this many, says the event of its end.
        self.abandoned = False  # A job that lists it did not succeed.
        # If another running query has its tasks, this is that one's stage and how many were done.
        self.shared: tuple[Stage, int] | None = None
        self.done: set[TaskKey] = set()
        # These are the launches of tasks that did not succeed themselves, as when a copy has won.
        self.beaten: dict[TaskKey, int] = {}
        self.kept_as: tuple[str, int] | None = None  # This is its template and its position there.

        # The rest is filled in as its attempts are put into slots.
        self.width = 1  # One of its tasks takes this many slots.
        self.fits_slots = True  # With that width, as many tasks run at once as did on Spark.
        self.executor_profile = 0  # Its tasks ran on executors of this resource profile.
        self.level = 1
        self.usage = Usage()
        self.durations: dict[str, array[int]] = {}  # The keys are the waves.
        self.first_slot_free = 0  # The slots that it began with had been free since then.
        # Each attempt has an entry in these: when it took its slot, when it left, and if it counts.
        self.launches, self.releases, self.counted = array("q"), array("q"), bytearray()

    def ran_as(self) -> "Stage | None":
        """Returns another query's stage, if its own query waited for tasks that count there."""
        return self.shared[0] if self.shared and len(self.shared[0].done) > self.shared[1] else None

    def counts(self, key: TaskKey) -> bool:
        """Says whether a success is its task's first. A task runs again if its output is lost."""
        # Before Spark 3.3, only the stage's size shows that a later attempt repeats tasks.
        if key in self.done or len(self.done) >= self.size:
            return False
        self.done.add(key)
        return True

    def add_attempt(
        self, launch: int, finish: int, wave: str | None, slot_free: int, copy_of: TaskKey | None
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

    def end(self) -> int:
        return max(time for time, counts in zip(self.releases, self.counted, strict=True) if counts)

    def ready_time(self, parents_end: int) -> int:
        """Returns when the scheduler could first launch its tasks.

        Spark stamps the submission before it has prepared them. So if a slot stood free then, the
        first launch is the better witness.
        """
        stamped = max(self.submission or self.job.submission, parents_end)
        return max(min(self.launches), parents_end) if self.first_slot_free <= stamped else stamped
