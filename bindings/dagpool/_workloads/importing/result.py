"""The result of an import: the workload file of the kept jobs, and a report."""

import bisect
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from dagpool import _core
from dagpool._base.classes import resized
from dagpool._base.files import creating
from dagpool._workloads import format
from dagpool._workloads.file import Workload
from dagpool._workloads.importing.callers import find_leaders
from dagpool._workloads.importing.collector import LEAST_DOUBT, Application, Collector, Job
from dagpool._workloads.importing.pools import DEFAULT_POOL, PoolPlan, Pools

_compact_json = json.JSONEncoder(separators=(",", ":")).encode
_DEFAULT_CLASS = format.class_of_profile(0)


class _Kept:
    """An application, for as long as its kept jobs ran. Its slots count from `origin`."""

    def __init__(self, application: Application, jobs: list[Job], origin: int) -> None:
        self.application, self.jobs = application, jobs
        self.start = jobs[0].arrival
        self.end = max(self.start + 1, *(job.end for job in jobs))
        self.slots, self.paid_slots, *by_class = (
            [(time - origin, count) for time, count in self._during(changes)]
            for changes in (
                application.slots,
                application.paid_slots,
                *application.class_slots.values(),
            )
        )
        self.class_slots = dict(zip(application.class_slots, by_class, strict=True))
        self.counts = {own["name"]: own["count"] for own in format.classes_of(self.class_slots)}
        self.most_slots = sum(self.counts.values())

    def _during(self, changes: format.Timeline) -> format.Timeline:
        """Returns the slots while the jobs ran. The last entry always leaves some."""
        start = self.start
        first = max(bisect.bisect_right(changes, start, key=lambda change: change[0]) - 1, 0)
        during = [(max(time, start), count) for time, count in changes[first:] if time < self.end]
        slots = [next(same) for _, same in itertools.groupby(during, lambda change: change[1])]
        if slots and slots[-1][1] == 0:
            slots.pop()
        return slots or [(start, 1)] * bool(changes)


class ImportResult:
    def __init__(self, collector: Collector, pools: Pools | None, keeps_names: bool) -> None:
        """`pools` are there if the user has named their file."""
        self.dropped, self.keeps_names = collector.dropped, keeps_names
        self._collector = collector
        self._jobs = sorted(collector.kept, reverse=not collector.keeps_latest)
        groups = defaultdict(list)
        for job in self._jobs:
            groups[job.application].append(job)
        self.applications = {application.name: application for application in groups}
        self._kept = [_Kept(*group, self._jobs[0].arrival) for group in groups.items()]
        self._pools = PoolPlan(groups, pools, keeps_names)
        names = dict.fromkeys(name for own in self._kept for name in own.counts)
        self._classes = [{"name": name, "count": self._most_at_once(name)} for name in names]
        self._shared_slots = sum(map(self._most_at_once, names))
        self._has_profiles = bool(names.keys() - {_DEFAULT_CLASS})

    def _most_at_once(self, name: str) -> int:
        """Returns the most slots of a class that the applications had at the same time."""
        changes: format.Timeline = [(own.start, own.counts.get(name, 0)) for own in self._kept]
        changes += [(own.end, -own.counts.get(name, 0)) for own in self._kept]
        return max(itertools.accumulate(change for _, change in sorted(changes)))

    def jobs(self) -> list[Job]:
        """Returns the kept ones, in the order of their arrivals."""
        return self._jobs

    def notes(self, for_replay: bool = False, names_files: bool = True) -> list[str]:
        notes = self._collector.notes(names_files)
        slots = [own.most_slots for own in self._kept]
        if len(slots) > 1 and not for_replay:
            each = f"{min(slots):,}" + f" to {max(slots):,}" * (min(slots) < max(slots))
            notes.append(
                f"In eval and train, the jobs of {len(slots):,} applications share one pool of "
                f"{self._shared_slots:,} slot(s), the most that they had at once. On Spark each "
                f"had its own {each}, and `dagpool replay` keeps them apart"
            )
        return [*notes, *self._pools.notes()]

    def losses(self, for_replay: bool = False, names_files: bool = True) -> list[str]:
        return self._collector.drops() + self.notes(for_replay, names_files or self.keeps_names)

    def _mean_duration_s(self) -> float:
        return sum(job.end - job.arrival for job in self._jobs) / len(self._jobs) / 1000

    def to_json(self, names_files: bool = True) -> dict[str, Any]:
        return {
            "kept": len(self._jobs),
            "dropped": self.dropped.total(),
            "dropped_by_reason": dict(self.dropped.most_common()),
            "notes": self.notes(names_files=names_files),
            "recorded_mean_job_duration_s": self._mean_duration_s(),
        }

    def to_text(self) -> str:
        first = (
            f"Kept {len(self._jobs):,} job(s) and dropped {self.dropped.total():,}. Those kept "
            f"took {self._mean_duration_s():,.2f} s on average where they were recorded."
        )
        return "\n".join([first, *self.losses()])

    def workload(self, shares_slots: bool = True) -> Workload:
        """`shares_slots` says whether its applications will be played on one pool of slots."""
        return Workload._from_json("".join(self._text(shares_slots)).encode())

    def save(self, path: Path) -> None:
        """Writes a new file without building the workload, which takes several times the memory."""
        with creating(path) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(self._text(shares_slots=True))

    def _text(self, shares_slots: bool) -> Iterator[str]:
        sizes = [(f"{own.application.name} had", own.most_slots) for own in self._kept]
        sizes += [("together, the applications had", self._shared_slots)] * shares_slots
        for who, size in sizes:
            if size > _core.MAX_EXECUTORS:
                raise ValueError(f"{who} {size:,} slots, and the limit is {_core.MAX_EXECUTORS:,}")

        # Whatever it costs a slot to change jobs is part of the measured durations.
        env: dict[str, Any] = {"rules": "spark", "moving_delay": 0, "warmup_delay": 0}
        if self._shared_slots:
            env["num_executors"] = min(self._shared_slots, _core.MAX_EXECUTORS)
        if self._has_profiles:
            env["classes"] = resized(self._classes, env["num_executors"])
        names, (first, *others) = _distinct_names(self._jobs), self._kept
        slots = format.named_slots(first.class_slots)
        file = format.File(
            _core.WORKLOAD_FORMAT,
            env,
            arrivals=self._arrivals(),
            pools=self._pools.entries(),
            slots=slots if len(slots) > len(first.class_slots) and not others else [],
            recording=[self._recorded(own, names) for own in self._kept],
        )
        return format.file_text(file, (self._template(job, name) for job, name in names.items()))

    def _template(self, job: Job, name: str) -> str:
        heading = msgspec.to_builtins(format.Template(name, self._pools.name_for(job)))
        text = f"{_compact_json(heading)[:-1]},{job.text}}}"
        if not self._has_profiles:
            return text
        # Only now is it known that the other stages have to be kept off the profiles' executors.
        template = msgspec.json.decode(text, type=format.Template)
        for stage in template.stages:
            stage.classes = stage.classes or [_DEFAULT_CLASS]
        return msgspec.json.encode(template).decode()

    def _arrivals(self) -> list[list[Any]]:
        place, origin = dict(zip(self._jobs, itertools.count())), self._jobs[0].arrival
        arrivals: list[list[Any]] = [[job.arrival - origin, at] for job, at in place.items()]
        for own in self._kept:
            spans = [(job.arrival, job.end) for job in own.jobs]
            for index, other in (find_leaders(spans) if own.slots else {}).items():
                job, leader = own.jobs[index], own.jobs[other]
                link = {format.FOLLOWS: place[leader], format.GAP_MS: job.arrival - leader.end}
                arrivals[place[job]].append(link)
        return arrivals

    def _recorded(self, own: _Kept, names: dict[Job, str]) -> format.Recorded:
        application = own.application
        doubts = application.doubts | self._pools.doubts(application)
        doubts["max_jobs"] = float(application.is_cut)
        if application.is_fair and any(job.pool not in (None, DEFAULT_POOL) for job in own.jobs):
            scheduler = "fair-pools"
        else:
            is_fair = application.is_fair and self._pools.default_is_fair(application)
            scheduler = "fair" if is_fair else "fifo"
        # They are written as text, because many programs round numbers of this size.
        fingerprints: dict[str, Any] = {
            names[job]: tuple(map(str, job.fingerprints)) for job in own.jobs if job.fingerprints
        }
        return format.Recorded(
            application.name,
            application.id if self.keeps_names else None,
            scheduler,
            application.plugin,
            application.executors,
            slots=own.slots if len(self._kept) > 1 else [],
            paid_slots=own.paid_slots if own.paid_slots != own.slots else [],
            class_slots=own.class_slots if self._has_profiles else {},
            doubts={key: round(size, 3) for key, size in doubts.items() if size >= LEAST_DOUBT},
            duration_ms={names[job]: job.end - job.arrival for job in own.jobs},
            fingerprints=fingerprints,
            default_pool_is_fifo=bool(application.executors)
            and not self._pools.default_is_fair(application),
        )


def _distinct_names(jobs: list[Job]) -> dict[Job, str]:
    """A name that comes again gets its job's position, which no other has."""
    owners: dict[str, Job] = {}
    for index, job in enumerate(jobs):
        name = job.name
        while name in owners:
            name = f"{name}#{index}"
        owners[name] = job
    return {job: name for name, job in owners.items()}
