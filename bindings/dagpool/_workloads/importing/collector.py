"""Keeps the earliest or the latest jobs of an import, and account of all the others."""

import heapq
import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from dagpool import _core
from dagpool._workloads.format import Executors, Plugin, Template, Timeline
from dagpool._workloads.importing.fingerprints import Fingerprints

BEYOND_MAX_JOBS = "later than the first --max-jobs"
LEAST_DOUBT = 0.01  # Smaller ones are not written.
_MOST_NOTES = 50
_MOST_BYTES = 2 * _core.MAX_DURATIONS  # This keeps the result within a workload's limits.


@dataclass(eq=False)
class Application:
    """A Spark application, or Alibaba's trace."""

    name: str
    id: str | None = None
    slots: Timeline = field(default_factory=list)  # A trace has none.
    paid_slots: Timeline = field(default_factory=list)  # They count unusable ones too.
    class_slots: dict[str, Timeline] = field(default_factory=dict)  # `slots` is their sum.
    plugin: Plugin | None = None
    executors: Executors | None = None
    plugin_folder: str | None = None
    is_fair: bool = False  # Its scheduler is in FAIR mode.
    has_pools_file: bool = False
    default_pool_is_fair: bool = False
    is_cut: bool = False  # Its later jobs are left out.
    # Each thing that a replay leaves out has its share of the slots' busy time here.
    doubts: dict[str, float] = field(default_factory=dict)


class Job(NamedTuple):
    rank: tuple[int, int]  # The job that is dropped first has the lowest. No two are equal.
    name: str
    arrival: int
    end: int
    application: Application
    pool: str | None
    fingerprints: Fingerprints | None
    text: str  # The template's members are kept as JSON, which takes a tenth of the memory.


class Collector:
    def __init__(self, max_jobs: int, keeps_latest: bool) -> None:
        self.max_jobs, self.keeps_latest = max_jobs, keeps_latest
        self.kept: list[Job] = []  # This is a heap.
        self.dropped: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._notes: list[str] = []
        self._num_notes = self._bytes = 0
        self._serial = itertools.count()

    def offer(
        self,
        name: str,
        template: Template,
        span: tuple[int, int],
        application: Application,
        pool: str | None = None,
        fingerprints: Fingerprints | None = None,
    ) -> bool:
        """Offers a job, whose template has no name or pool yet. Returns False if it is unfit."""
        if len(template.stages) > _core.MAX_STAGES_IN_JOB:
            self.drop(f"more than {_core.MAX_STAGES_IN_JOB:,} stages", name)
            return False
        if _core.find_cycle([stage.parents + stage.waits_for for stage in template.stages]):
            self.drop("a cycle", name)
            return False
        text = msgspec.json.encode(template)[1:-1].decode()
        sign = 1 if self.keeps_latest else -1
        rank = sign * span[0], sign * next(self._serial)
        heapq.heappush(self.kept, Job(rank, name, *span, application, pool, fingerprints, text))
        self._bytes += len(text)
        if len(self.kept) > self.max_jobs:
            dropped = heapq.heappop(self.kept)
            dropped.application.is_cut = True
            self._bytes -= len(dropped.text)
            self.drop("earlier than the last --max-jobs" if self.keeps_latest else BEYOND_MAX_JOBS)
        if self._bytes > _MOST_BYTES:
            raise ValueError(
                f"{len(self.kept):,} jobs take more than {_MOST_BYTES / 1e6:g} MB: lower --max-jobs"
            )
        return True

    def drop(self, reason: str, example: str | None = None, count: int = 1) -> None:
        self.dropped[reason] += count
        if example:
            self._examples.setdefault(reason, f" (such as {example})")

    def drops(self) -> list[str]:
        return [
            f"Dropped {count:,}: {reason}{self._examples.get(reason, '')}."
            for reason, count in self.dropped.most_common()
        ]

    def note(self, text: str) -> None:
        """Notes something that is left out or in doubt, and is not a job."""
        self._num_notes += 1
        if self._num_notes <= _MOST_NOTES:
            self._notes.append(text)

    def notes(self, names_files: bool = True) -> list[str]:
        if self._notes and not names_files:  # A log's name has its application's id.
            return [f"{self._num_notes:,} note(s) name files: see them with --keep-names"]
        more = self._num_notes - len(self._notes)
        return self._notes + [f"And {more:,} more such notes."] * (more > 0)
