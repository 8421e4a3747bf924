"""What a workload has recorded, and the parts of it that a replay plays on slots of their own."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import numpy.typing as npt

from dagpool._base.text import errors_from
from dagpool._workloads.file import Workload
from dagpool._workloads.format import (
    FOLLOWS,
    GAP_MS,
    Executors,
    File,
    Recorded,
    Timeline,
    classes_of,
    named_slots,
    read_file,
    total_slots,
)
from dagpool._workloads.importing.result import ImportResult

Integers = npt.NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Part:
    """Queries that share slots."""

    workload: Workload
    places: Integers  # Its arrivals are these of the whole workload.
    application: Recorded  # They ran as it did.
    slots: Timeline  # They count from its first arrival, and may be unknown.
    paid_slots: Timeline  # These count those too that no task could get.

    @functools.cached_property
    def most_slots(self) -> int:
        usual: int = self.workload._env.get("num_executors", 0)
        return max((count for _, count in self.slots), default=usual)

    @property
    def first_slots(self) -> int:
        return next(
            (n for time, n in reversed(self.slots) if time <= 0),
            0 if self.slots else self.most_slots,
        )

    @functools.cached_property
    def cpu_share(self) -> float:
        """Its tasks computed for this share of their time."""
        stages = self.workload._native.stages()
        work = stages["num_tasks"] * stages["estimate"]
        return float(work @ stages["cpu"] / max(work.sum(), 1))


def _share_delays(all_executors: list[Executors]) -> None:
    """An application that never requested an executor takes the delays of the first that did."""
    known = next((own for own in all_executors if own.startup_ms is not None), None)
    for own in all_executors:
        if known and own.startup_ms is None:
            own.startup_ms, own.warmup_ms = known.startup_ms, known.warmup_ms
            own.removal_ms = own.removal_ms or known.removal_ms


class Recording:
    """The queries are the workload's arrivals, in the order of time."""

    def __init__(self, workload: Workload, imported: ImportResult | None) -> None:
        """`imported` is there if the workload has just been made from logs."""
        self.workload, self.imported = workload, imported
        self.logged = imported.applications if imported else {}
        arrivals = workload._native.recorded_arrivals()
        if len(arrivals) == 0:
            raise ValueError(f"the workload {workload._native.name} has no arrivals to replay")
        templates = workload._native.template_names
        self._dags: list[int] = arrivals["dag"].tolist()
        self.names = [templates[dag] for dag in self._dags]
        self.arrivals: Integers = arrivals["time"]
        with errors_from(workload._native.name):
            self._file = read_file(workload._utf8())
            self.applications = self._find_places(listed := self._file.recording)
        _share_delays([own.executors for own in listed if own.executors])
        recorded = {name: ms for own in listed for name, ms in own.duration_ms.items()}
        self.durations = np.array([recorded[name] for name in self.names]) if listed else None
        self.knows_cluster = not any("cluster_size" in own.doubts for own, _ in self.applications)

        # Each query has its time in the file here, and the third entry of its arrival.
        self._entries = [
            (time, {key.lower(): value for entry in more for key, value in entry.items()})
            for time, _, *more in sorted(self._file.arrivals, key=lambda entry: entry[0])
        ]
        self._file.arrivals.clear()
        self.num_followers = sum(more.get(FOLLOWS) is not None for _, more in self._entries)

    def _find_places(self, listed: list[Recorded]) -> list[tuple[Recorded, Integers]]:
        if not listed:
            return [(Recorded("workload"), np.arange(len(self.names)))]
        owners = {name: index for index, own in enumerate(listed) for name in own.duration_ms}
        places: list[list[int]] = [[] for _ in listed]
        for place, name in enumerate(self.names):
            if name not in owners:
                raise ValueError(
                    f"recording has no duration_ms of {name}: add that, or remove the key recording"
                )
            places[owners[name]].append(place)
        return [(own, np.array(at)) for own, at in zip(listed, places, strict=True) if at]

    def label_of(self, place: int) -> str:
        """Names a query's application."""
        return next(own.id or own.name for own, places in self.applications if place in places)

    @functools.cached_property
    def fingerprints(self) -> dict[str, tuple[int, int]]:
        """Has each template's. One that the log gives none is known again only as itself."""
        known = {name: (at, at) for at, name in enumerate(self.workload._native.template_names)}
        for own, _ in self.applications:
            known |= own.fingerprints
        return known

    def parts(self, *, share: bool = False, keep_arrivals: bool = False) -> list[Part]:
        """Returns a part for each application, or with `share` one under the largest's order."""
        if not share and any(own.slots for own, _ in self.applications):
            return [self._part(own, at, own.slots, keep_arrivals) for own, at in self.applications]
        largest, _ = max(self.applications, key=lambda own: len(own[1]))
        return [self._part(largest, np.arange(len(self.names)), [], keep_arrivals)]

    def _part(self, own: Recorded, places: Integers, slots: Timeline, keep_arrivals: bool) -> Part:
        """Without `slots`, it has the whole workload's."""
        workload = self.workload
        if slots or keep_arrivals or len(places) < len(self.names):
            content = msgspec.json.encode(self._excerpt(own, places, slots, keep_arrivals))
            workload = Workload._from_json(content, f"{workload._native.name}, {own.name}")

        def from_start(timeline: Timeline) -> Timeline:
            start = self._entries[places[0]][0]
            return sorted(
                (time - start, count) for time, count in timeline or total_slots(self._file.slots)
            )

        paid = own.paid_slots if slots or len(self.applications) == 1 else []
        return Part(workload, places, own, from_start(slots), from_start(paid or slots))

    def _excerpt(
        self, own: Recorded, places: Integers, slots: Timeline, keep_arrivals: bool
    ) -> File:
        new_place = dict(zip(places.tolist(), itertools.count()))
        new_dag = dict(zip(sorted({self._dags[at] for at in new_place}), itertools.count()))
        arrivals: list[list[Any]] = []
        for place in new_place:
            time, given = self._entries[place]
            more = {key: value for key, value in given.items() if key not in (FOLLOWS, GAP_MS)}
            if not keep_arrivals and given.get(FOLLOWS) in new_place:
                more = given | {FOLLOWS: new_place[given[FOLLOWS]]}
            arrivals.append([time, new_dag[self._dags[place]], more])
        env: dict[str, Any] = self._file.env
        if slots and own.class_slots:
            env, slots = {"classes": classes_of(own.class_slots)}, named_slots(own.class_slots)
        elif slots:
            env = {"num_executors": max(count for _, count in slots)}
        return File(
            env=env,
            templates=[self._file.templates[dag] for dag in new_dag],
            arrivals=arrivals,
            pools=self._file.pools,
            slots=slots or self._file.slots,
        )
