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
    def __init__(self, jobs: list[Job], described: Pools | None, keeps_names: bool) -> None:
        """Takes the jobs in the order of their arrivals."""
        self._jobs = jobs
        self._has_pools_file = described is not None
        self._described = described or {}
        self._keeps_names = keeps_names
        self._applications = by_application(self._jobs)
        self._start = self._jobs[0].arrival
        sharing = list(filter(self._shares_pools, self._applications))
        self._pools = {name for own in sharing for name in own.pools}
        self._with_pools = {
            own.application for own in sharing if len(self._pools) < _core.MAX_POOLS
        }
        # Pools are often named after people. Ties go by name, so the numbers keep their order.
        names = sorted({DEFAULT_POOL, *self._pools})
        self._pool_names = {
            name: name if keeps_names else str(number).zfill(len(str(len(names))))
            for number, name in enumerate(names, 1)
        }

    def notes(self, for_replay: bool) -> list[str]:
        notes = []
        slots = [own.most_slots for own in self._applications]
        if len(slots) > 1 and not for_replay:
            each = f"{min(slots):,}" + f" to {max(slots):,}" * (min(slots) < max(slots))
            notes.append(
                f"In eval and train, the jobs of {len(slots):,} applications share one pool of "
                f"{most_slots_together(self._applications):,} slot(s), the most that they had at "
                f"once. On Spark each had its own {each}, and `dagpool replay` keeps them apart"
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
            example = f", such as {min(others)!r}" * self._keeps_names
            notes.append(
                f"--pools lacks {len(others):,} of the logs' pools{example}. "
                "As in Spark, they get the weight 1 and FIFO inside"
            )
        elif self._described and self._described.keys().isdisjoint({*self._pools, DEFAULT_POOL}):
            notes.append("No query of these logs runs in a pool of --pools")
        return notes

    def parts(self, shares_slots: bool) -> Iterator[str]:
        """Yields the text of the file, with a line for each template."""
        self._check_slots(shares_slots)
        # Whatever it costs a slot to change jobs is part of the measured durations.
        env = {"rules": "spark", "moving_delay": 0, "warmup_delay": 0}
        if slots := most_slots_together(self._applications):
            env["num_executors"] = min(slots, _core.MAX_EXECUTORS)
        yield f'{{"format": {_core.WORKLOAD_FORMAT},\n"env": {json.dumps(env)},\n"templates": ['
        names = dict(zip(self._jobs, _distinct(job.name for job in self._jobs), strict=True))
        for job, name in names.items():
            comma = "" if job is self._jobs[0] else ","
            own = job.application in self._with_pools and self._pool_names[job.pool or DEFAULT_POOL]
            pool = f',"pool":{json.dumps(own)}' if own else ""
            yield f'{comma}\n{{"name":{json.dumps(name)}{pool},{job.text}}}'
        yield "\n]"

        first, *others = self._applications
        sections = {
            "arrivals": self._arrivals(),
            "pools": self._pool_entries() if self._with_pools else [],
            "slots": self._timed(first.slots) if len(first.slots) > 1 and not others else [],
            "recording": [self._recording(own, names) for own in self._applications],
        }
        for key, section in sections.items():
            if section:
                yield f',\n"{key}": {json.dumps(section)}'
        yield "}\n"

    def _check_slots(self, shares_slots: bool) -> None:
        sizes = [(f"{own.application.name} had", own.most_slots) for own in self._applications]
        if shares_slots:
            sizes.append(
                ("together, the applications had", most_slots_together(self._applications))
            )
        for who, slots in sizes:
            if slots > _core.MAX_EXECUTORS:
                raise ValueError(f"{who} {slots:,} slots, and the limit is {_core.MAX_EXECUTORS:,}")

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
        is_fair = any(map(self._default_pool_is_fair, self._applications))
        described = {DEFAULT_POOL: {"mode": "fair"}} if is_fair else {}
        described |= self._described
        names = {own: name for name, own in self._pool_names.items()}
        if len(self._with_pools) < len(self._applications):  # The others' templates name no pool.
            names[DEFAULT_POOL] = DEFAULT_POOL
        return [described.get(name, {}) | {"name": own} for own, name in names.items()]

    def _default_pool_is_fair(self, own: Kept) -> bool:
        if self._has_pools_file:
            return self._described.get(DEFAULT_POOL, {}).get("mode") == "fair"
        return own.application.default_pool_is_fair

    def _lacks_pools(self, own: Kept) -> bool:
        return (
            own.application.is_fair and own.application.has_pools_file and not self._has_pools_file
        )

    def _timed(self, slots: list[tuple[int, int]]) -> list[tuple[int, int]]:
        return [(time - self._start, count) for time, count in slots]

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
            # Spark also finds that file on its class path, which leaves no trace in the log.
            "unseen_pools": float(own.application.is_fair and not self._has_pools_file),
            "max_jobs": float(own.application.is_cut),
        }
        plugin = own.application.plugin
        record = {
            "name": own.application.name,
            "id": own.application.id if self._keeps_names else None,
            "scheduler": self._scheduler(own),
            "plugin": plugin
            and {"policy": plugin.policy, "max_wait": plugin.max_wait, "digest": plugin.digest},
            "slots": self._timed(own.slots) if len(self._applications) > 1 else [],
            "paid_slots": self._timed(own.paid_slots) if own.paid_slots != own.slots else [],
            "doubts": {key: round(size, 3) for key, size in doubts.items() if size >= LEAST_DOUBT},
            "duration_ms": {names[job]: job.end - job.arrival for job in own.jobs},
            # They are text, because many programs round numbers of this size.
            "fingerprints": {
                names[job]: list(map(str, job.fingerprints)) for job in own.jobs if job.fingerprints
            },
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
