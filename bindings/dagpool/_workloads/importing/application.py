"""What an import keeps of an application, and of each of its jobs."""

import bisect
import functools
import itertools
from dataclasses import dataclass, field

from dagpool._base.parsers import parse_max_wait
from dagpool._workloads.importing.fingerprints import Fingerprints
from dagpool._workloads.importing.spark_events import SparkProperties

DEFAULT_POOL = "default"
LEAST_DOUBT = 0.01  # Smaller ones are not written.


@dataclass(frozen=True)
class Plugin:
    """dagpool's plug-in, as it ordered an application's stages."""

    folder: str
    policy: str | None  # Plug-ins that do not log it leave it to the folder.
    max_wait: int | None
    digest: str | None  # It is of the folder's content.

    @staticmethod
    def of(settings: SparkProperties) -> "Plugin | None":
        is_shadow = settings.plugin_shadow.strip().lower() == "true"
        is_loaded = settings.plugin_policy or "DagpoolPlugin" in settings.plugins
        if (
            not (is_loaded and settings.plugin_folder)
            or is_shadow
            or settings.plugin_policy == "off"
        ):
            return None
        try:
            max_wait = parse_max_wait(settings.plugin_max_wait, "spark.dagpool.maxWait")
        except ValueError:  # The plug-in has refused it too.
            return None
        return Plugin(
            settings.plugin_folder, settings.plugin_policy, max_wait, settings.plugin_digest
        )


@dataclass(eq=False)
class Application:
    """A Spark application, or Alibaba's trace."""

    name: str
    id: str | None = None
    # These are pairs of a time and the number of slots from then on. A trace has none.
    slots: list[tuple[int, int]] = field(default_factory=list)
    paid_slots: list[tuple[int, int]] = field(default_factory=list)  # They count unusable ones too.
    plugin: Plugin | None = None
    is_fair: bool = False  # Its scheduler is in FAIR mode.
    has_pools_file: bool = False
    default_pool_is_fair: bool = False
    is_cut: bool = False  # Its later jobs are left out.
    # Each thing that a replay leaves out has its share of the slots' busy time here.
    doubts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, order=True, slots=True)
class Job:
    rank: tuple[int, int]  # The job that is dropped first has the lowest.
    name: str = field(compare=False)
    arrival: int = field(compare=False)
    end: int = field(compare=False)
    application: Application = field(compare=False)
    pool: str | None = field(compare=False)
    # The template's members are kept as JSON, which takes a tenth of the memory.
    text: str = field(compare=False)
    fingerprints: Fingerprints | None = field(compare=False, default=None)


@dataclass(frozen=True)
class Kept:
    """An application with those of its jobs that are kept, in the order of their arrivals."""

    application: Application
    jobs: list[Job]

    @functools.cached_property
    def span(self) -> tuple[int, int]:
        start = self.jobs[0].arrival
        return start, max(start + 1, *(job.end for job in self.jobs))

    @functools.cached_property
    def slots(self) -> list[tuple[int, int]]:
        return self._during(self.application.slots)

    @functools.cached_property
    def paid_slots(self) -> list[tuple[int, int]]:
        return self._during(self.application.paid_slots)

    def _during(self, changes: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Returns the slots while the jobs ran. The last entry always leaves some."""
        start, end = self.span
        first = max(bisect.bisect_right(changes, start, key=lambda change: change[0]) - 1, 0)
        during = [(max(time, start), count) for time, count in changes[first:] if time < end]
        slots = [next(same) for _, same in itertools.groupby(during, lambda change: change[1])]
        if slots and slots[-1][1] == 0:
            slots.pop()
        return slots or [(start, 1)] * bool(changes)

    @functools.cached_property
    def pools(self) -> set[str]:
        return {job.pool or DEFAULT_POOL for job in self.jobs}

    @property
    def most_slots(self) -> int:
        return max((count for _, count in self.slots), default=0)


def by_application(jobs: list[Job]) -> list[Kept]:
    groups: dict[Application, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job.application, []).append(job)
    return [Kept(*group) for group in groups.items()]


def most_slots_together(applications: list[Kept]) -> int:
    """Returns the most slots that applications running at the same time had together."""
    changes = [(own.span[0], own.most_slots) for own in applications]
    changes += [(own.span[1], -own.most_slots) for own in applications]
    return max(itertools.accumulate(change for _, change in sorted(changes)))
