"""Keeps the earliest or the latest jobs of an import, and account of all the others."""

import heapq
import itertools
import json
from collections import Counter
from pathlib import Path
from typing import Any

from dagpool import _core
from dagpool._base.files import creating
from dagpool._workloads.file import Workload
from dagpool._workloads.importing.application import Application, Job
from dagpool._workloads.importing.fingerprints import Fingerprints
from dagpool._workloads.importing.output import Output
from dagpool._workloads.importing.pools import Pools

BEYOND_MAX_JOBS = "later than the first --max-jobs"
_MOST_NOTES = 50
_MOST_BYTES = 2 * _core.MAX_DURATIONS  # This keeps the result within a workload's limits.


class Tally:
    def __init__(
        self, max_jobs: int, keeps_names: bool = False, keeps_latest: bool = False
    ) -> None:
        self.pools: Pools | None = None  # They are there if the user has named their file.
        self._keeps_names, self._keeps_latest = keeps_names, keeps_latest
        self.max_jobs = max_jobs
        self.dropped: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._notes: list[str] = []
        self._num_notes = 0
        self._kept: list[Job] = []  # This is a heap.
        self._bytes = 0
        self._serial = itertools.count()

    @property
    def num_kept(self) -> int:
        return len(self._kept)

    def jobs(self) -> list[Job]:
        """Returns the kept ones, in the order of their arrivals."""
        return sorted(self._kept, reverse=not self._keeps_latest)

    def applications(self) -> dict[str, Application]:
        return {job.application.name: job.application for job in self._kept}

    def offer(
        self,
        name: str,
        template: dict[str, Any],
        span: tuple[int, int],
        application: Application,
        pool: str | None = None,
        fingerprints: Fingerprints | None = None,
    ) -> bool:
        """Offers a job, and returns False if it is unfit.

        `template` is in the workload format, without a name and with stages named by position.
        """
        stages = template["stages"]
        if len(stages) > _core.MAX_STAGES_IN_JOB:
            self.drop(f"more than {_core.MAX_STAGES_IN_JOB:,} stages", name)
            return False
        if _core.find_cycle([stage["parents"] + stage.get("waits_for", []) for stage in stages]):
            self.drop("a cycle", name)
            return False
        text = json.dumps(template, separators=(",", ":"))[1:-1]
        sign = 1 if self._keeps_latest else -1
        rank = sign * span[0], sign * next(self._serial)
        heapq.heappush(self._kept, Job(rank, name, *span, application, pool, text, fingerprints))
        self._bytes += len(text)
        if len(self._kept) > self.max_jobs:
            dropped = heapq.heappop(self._kept)
            dropped.application.is_cut = True
            self._bytes -= len(dropped.text)
            self.drop("earlier than the last --max-jobs" if self._keeps_latest else BEYOND_MAX_JOBS)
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

    def notes(self, for_replay: bool = False, names_files: bool = True) -> list[str]:
        more = self._num_notes - len(self._notes)
        of_result = self._output().notes(for_replay) if self._kept else []
        if self._notes and not names_files:  # A log's name has its application's id.
            return [
                f"{self._num_notes:,} note(s) name files: see them with --keep-names",
                *of_result,
            ]
        return self._notes + [f"And {more:,} more such notes."] * (more > 0) + of_result

    def losses(self, for_replay: bool = False) -> list[str]:
        lines = []
        for reason, count in self.dropped.most_common():
            example = f" (such as {self._examples[reason]})" if reason in self._examples else ""
            lines.append(f"Dropped {count:,}: {reason}{example}.")
        return lines + self.notes(for_replay)

    def to_json(self, names_files: bool = True) -> dict[str, Any]:
        took = sum(job.end - job.arrival for job in self._kept) / self.num_kept
        return {
            "kept": self.num_kept,
            "dropped": self.dropped.total(),
            "dropped_by_reason": dict(self.dropped.most_common()),
            "notes": self.notes(names_files=names_files),
            "recorded_mean_job_duration_s": took / 1000,
        }

    def to_text(self) -> str:
        own = self.to_json()
        first = (
            f"Kept {own['kept']:,} job(s) and dropped {own['dropped']:,}. Those kept took "
            f"{own['recorded_mean_job_duration_s']:,.2f} s on average where they were recorded."
        )
        return "\n".join([first, *self.losses()])

    def workload(self, shares_slots: bool = True) -> Workload:
        """`shares_slots` says whether its applications will be played on one pool of slots."""
        return Workload._from_json("".join(self._output().parts(shares_slots)).encode())

    def save(self, path: Path) -> None:
        """Writes a new file without building the workload, which takes several times the memory."""
        with creating(path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(self._output().parts(shares_slots=True))

    def _output(self) -> Output:
        return Output(self.jobs(), self.pools, self._keeps_names)
