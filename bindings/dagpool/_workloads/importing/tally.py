"""Keeps the earliest jobs of an import, and account of all the others."""

import heapq
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagpool import _core
from dagpool._base.files import creating
from dagpool._workloads.file import PLAIN_FORMAT, Workload

BEYOND_MAX_JOBS = "later than the first --max-jobs"
_MOST_NOTES = 50
_MOST_BYTES = 2 * _core.MAX_DURATIONS  # This keeps the result within a workload's limits.


@dataclass(eq=False)
class Application:
    slots: int = 0  # This is the most that it had at once.


@dataclass(frozen=True, order=True, slots=True)
class _Job:
    rank: tuple[int, int]  # The latest job has the lowest rank.
    name: str = field(compare=False)
    arrival: int = field(compare=False)
    end: int = field(compare=False)
    application: Application | None = field(compare=False)
    # The stages are kept as JSON, which takes a tenth of the memory.
    text: str = field(compare=False)


class Tally:
    def __init__(self, max_jobs: int) -> None:
        self.max_jobs = max_jobs
        self.dropped: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._notes: list[str] = []
        self._num_notes = 0
        self._kept: list[_Job] = []  # This is a heap.
        self._bytes = 0
        self._serial = itertools.count()

    @property
    def num_kept(self) -> int:
        return len(self._kept)

    def offer(
        self,
        name: str,
        stages: list[dict[str, Any]],
        span: tuple[int, int],
        application: Application | None = None,
    ) -> bool:
        """Offers a job, and returns False if it is unfit.

        `stages` are in the workload format, with parents by position.
        """
        if len(stages) > _core.MAX_STAGES_IN_JOB:
            self.drop(f"more than {_core.MAX_STAGES_IN_JOB:,} stages", name)
            return False
        if _core.find_cycle([stage["parents"] for stage in stages]):
            self.drop("a cycle", name)
            return False
        text = json.dumps(stages, separators=(",", ":"))
        heapq.heappush(
            self._kept, _Job((-span[0], -next(self._serial)), name, *span, application, text)
        )
        self._bytes += len(text)
        if len(self._kept) > self.max_jobs:
            self._bytes -= len(heapq.heappop(self._kept).text)
            self.drop(BEYOND_MAX_JOBS)
        if self._bytes > _MOST_BYTES:
            raise ValueError(
                f"{self.num_kept:,} jobs take more than {_MOST_BYTES // 10**6} MB: lower --max-jobs"
            )
        return True

    def drop(self, reason: str, example: str | None = None, count: int = 1) -> None:
        self.dropped[reason] += count
        if example:
            self._examples.setdefault(reason, example)

    def note(self, text: str) -> None:
        """Notes something that is left out or in doubt, and is not a job."""
        self._num_notes += 1
        if self._num_notes <= _MOST_NOTES:
            self._notes.append(text)

    def notes(self) -> list[str]:
        more = self._num_notes - len(self._notes)
        return self._notes + [f"And {more:,} more such notes."] * (more > 0) + self._pooling()

    def _pooling(self) -> list[str]:
        """Notes that a workload has one pool of executors, where each application had its own."""
        slots = [own.slots for own in {job.application for job in self._kept} if own]
        if len(slots) < 2:
            return []
        each = f"{min(slots):,}" + f" to {max(slots):,}" * (min(slots) < max(slots))
        return [
            f"The jobs of {len(slots):,} applications share one pool of "
            f"{_most_slots(self._kept):,} slot(s), the most that they had at once. On Spark each "
            f"had its own {each}: to keep those, import one application at a time"
        ]

    def losses(self) -> list[str]:
        lines = []
        for reason, count in self.dropped.most_common():
            example = f" (such as {self._examples[reason]})" if reason in self._examples else ""
            lines.append(f"Dropped {count:,}: {reason}{example}.")
        return lines + self.notes()

    def to_json(self) -> dict[str, Any]:
        took = sum(job.end - job.arrival for job in self._kept) / self.num_kept
        return {
            "kept": self.num_kept,
            "dropped": self.dropped.total(),
            "dropped_by_reason": dict(self.dropped.most_common()),
            "notes": self.notes(),
            "recorded_mean_job_duration_s": took / 1000,
        }

    def to_text(self) -> str:
        own = self.to_json()
        first = (
            f"Kept {own['kept']:,} job(s) and dropped {own['dropped']:,}. Those kept took "
            f"{own['recorded_mean_job_duration_s']:,.2f} s on average where they were recorded."
        )
        return "\n".join([first, *self.losses()])

    def workload(self) -> Workload:
        return Workload._from_json("".join(self._file_parts()).encode())

    def save(self, path: Path) -> None:
        """Writes a new file without building the workload, which takes several times the memory."""
        with creating(path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(self._file_parts())

    def _file_parts(self) -> Iterator[str]:
        """Yields the text of the workload file, with a line for each template."""
        jobs = sorted(self._kept, reverse=True)
        # Whatever it costs a slot to change jobs is part of the measured durations.
        env = {"moving_delay": 0, "warmup_delay": 0}
        if slots := _most_slots(jobs):
            env["num_executors"] = min(slots, _core.MAX_EXECUTORS)
        arrivals = [[job.arrival - jobs[0].arrival, index] for index, job in enumerate(jobs)]
        yield f'{{"format": {PLAIN_FORMAT},\n"env": {json.dumps(env)},\n"templates": ['
        for job, name in zip(jobs, _distinct(job.name for job in jobs), strict=True):
            comma = "" if job is jobs[0] else ","
            yield f'{comma}\n{{"name":{json.dumps(name)},"stages":{job.text}}}'
        yield f'\n],\n"arrivals": {json.dumps(arrivals)}}}\n'


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """Makes the names distinct: one that comes again gets its position, which no other has."""
    seen = set()
    for index, name in enumerate(names):
        while name in seen:
            name = f"{name}#{index}"
        seen.add(name)
        yield name


def _most_slots(jobs: list[_Job]) -> int:
    """Returns the most slots that applications running at the same time had together."""
    spans: dict[Application, tuple[int, int]] = {}
    for job in jobs:
        if job.application:
            start, end = spans.get(job.application, (job.arrival, job.arrival + 1))
            spans[job.application] = min(start, job.arrival), max(end, job.end)
    changes = [(start, own.slots) for own, (start, _) in spans.items()]
    changes += [(end, -own.slots) for own, (_, end) in spans.items()]
    return max(itertools.accumulate(change for _, change in sorted(changes)), default=0)
