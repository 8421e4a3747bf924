"""Puts the jobs that an import has kept together as a workload file."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from dagpool import _core
from dagpool._workloads.importing.application import (
    DEFAULT_POOL,
    LEAST_DOUBT,
    Job,
    Kept,
    by_application,
    most_slots_together,
)
from dagpool._workloads.importing.callers import find_leaders
from dagpool._workloads.importing.pools import Pools


class Output:
    def __init__(self, jobs: list[Job], described: Pools) -> None:
        self._jobs = sorted(jobs, reverse=True)
        self._described = described
        self._applications = by_application(self._jobs)
        self._start = self._jobs[0].arrival
        sharing = list(filter(self._shares_pools, self._applications))
        self._pools = {name for own in sharing for name in own.pools}
        self._with_pools = {
            own.application for own in sharing if len(self._pools) < _core.MAX_POOLS
        }

    def notes(self, for_replay: bool) -> list[str]:
        notes = []
        slots = [own.most_slots for own in self._applications]
        if len(slots) > 1 and not for_replay:
            each = f"{min(slots):,}" + f" to {max(slots):,}" * (min(slots) < max(slots))
            notes.append(
                f"In eval and train, the jobs of {len(slots):,} applications share one pool of "
                f"{most_slots_together(self._applications):,} slot(s), the most that they had at "
                f"once. On Spark each had its own {each}, and `dagpool replay` keeps those"
            )
        if len(self._pools) >= _core.MAX_POOLS:
            notes.append(
                f"The queries name {len(self._pools):,} pools, and the limit is "
                f"{_core.MAX_POOLS - 1:,}, so each query gets a pool of its own"
            )
        if any(map(self._lacks_pools, self._applications)):
            notes.append(
                "Spark read its pools from a file, which a log does not hold. They get the "
                "weight 1 and FIFO inside, unless you name that file with --pools"
            )
        elif self._described and (others := self._pools - self._described.keys() - {DEFAULT_POOL}):
            notes.append(
                f"--pools lacks {len(others):,} of the logs' pools, such as {min(others)!r}. "
                "As in Spark, they get the weight 1 and FIFO inside"
            )
        elif self._described and self._described.keys().isdisjoint({*self._pools, DEFAULT_POOL}):
            notes.append("No query of these logs runs in a pool of --pools")
        return notes

    def parts(self) -> Iterator[str]:
        """Yields the text of the file, with a line for each template."""
        # Whatever it costs a slot to change jobs is part of the measured durations.
        env = {"rules": "spark", "moving_delay": 0, "warmup_delay": 0}
        if slots := most_slots_together(self._applications):
            env["num_executors"] = min(slots, _core.MAX_EXECUTORS)
        yield f'{{"format": {_core.WORKLOAD_FORMAT},\n"env": {json.dumps(env)},\n"templates": ['
        names = dict(zip(self._jobs, _distinct(job.name for job in self._jobs), strict=True))
        for job, name in names.items():
            comma = "" if job is self._jobs[0] else ","
            has_pool = job.pool and job.application in self._with_pools
            pool = f',"pool":{json.dumps(job.pool)}' if has_pool else ""
            yield f'{comma}\n{{"name":{json.dumps(name)}{pool},{job.text}}}'
        yield "\n]"

        first, *others = self._applications
        sections = {
            "arrivals": self._arrivals(),
            "pools": self._pool_entries() if self._with_pools else [],
            "slots": self._slots(first) if len(first.slots) > 1 and not others else [],
            "recording": [self._recording(own, names) for own in self._applications],
        }
        for key, section in sections.items():
            if section:
                yield f',\n"{key}": {json.dumps(section)}'
        yield "}\n"

    def _arrivals(self) -> list[list[Any]]:
        place = {job: index for index, job in enumerate(self._jobs)}
        arrivals: list[list[Any]] = [[job.arrival - self._start, at] for job, at in place.items()]
        for own in self._applications:
            spans = [(job.arrival, job.end) for job in own.jobs]
            for index, other in (find_leaders(spans) if own.slots else {}).items():
                job, leader = own.jobs[index], own.jobs[other]
                link = {"follows": place[leader], "gap_ms": job.arrival - leader.end}
                arrivals[place[job]].append(link)
        return arrivals

    def _shares_pools(self, own: Kept) -> bool:
        """A workload without pools has one for each query, so those need not be written."""
        is_plain = len(own.pools) == len(own.jobs) and own.pools.isdisjoint(self._described)
        return own.pools != {DEFAULT_POOL} and not is_plain

    def _pool_entries(self) -> list[dict[str, Any]]:
        pools = {name: own for name, own in self._described.items() if name in self._pools}
        if any(map(self._default_pool_is_fair, self._applications)):
            pools.setdefault(DEFAULT_POOL, {"name": DEFAULT_POOL, "mode": "fair"})
        return list(pools.values())

    def _default_pool_is_fair(self, own: Kept) -> bool:
        if self._described:
            return self._described.get(DEFAULT_POOL, {}).get("mode") == "fair"
        return own.application.default_pool_is_fair

    def _lacks_pools(self, own: Kept) -> bool:
        return own.application.is_fair and own.application.has_pools_file and not self._described

    def _slots(self, own: Kept) -> list[tuple[int, int]]:
        return [(time - self._start, count) for time, count in own.slots]

    def _scheduler(self, own: Kept) -> str:
        if not own.application.is_fair:
            return "fifo"
        if any(job.pool not in (None, DEFAULT_POOL) for job in own.jobs):
            return "fair-pools"
        return "fair" if self._default_pool_is_fair(own) else "fifo"

    def _recording(self, own: Kept, names: dict[Job, str]) -> dict[str, Any]:
        """Returns what `dagpool replay` needs to play the application alone, and to judge that."""
        doubts = {
            **own.application.doubts,
            "pools": float(self._lacks_pools(own)),
            "max_jobs": float(own.application.is_cut),
        }
        record = {
            "name": own.application.name,
            "id": own.application.id,
            "scheduler": self._scheduler(own),
            "slots": self._slots(own) if len(self._applications) > 1 else [],
            "doubts": {key: round(size, 3) for key, size in doubts.items() if size >= LEAST_DOUBT},
            "duration_ms": {names[job]: job.end - job.arrival for job in own.jobs},
        }
        return {key: value for key, value in record.items() if value}


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """Makes the names distinct: one that comes again gets its position, which no other has."""
    seen = set()
    for index, name in enumerate(names):
        while name in seen:
            name = f"{name}#{index}"
        seen.add(name)
        yield name
