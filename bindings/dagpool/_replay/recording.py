"""What a workload has recorded, and the parts of it that a replay plays on slots of their own."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
import numpy.typing as npt

from dagpool._base.parsers import choice
from dagpool._base.text import errors_from
from dagpool._workloads.file import Workload

Integers = npt.NDArray[np.int64]
_Time = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Hash = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
SPARKS_OWN = ("fifo", "fair", "fair-pools")  # These orders need no plug-in.
_CALLER_KEYS = ("follows", "gap_ms")


class Plugin(msgspec.Struct, forbid_unknown_fields=True):
    """dagpool's plug-in, as it ordered an application's stages."""

    policy: str | None = None
    max_wait: _Time | None = None
    digest: str | None = None


class Application(msgspec.Struct, forbid_unknown_fields=True):
    """An entry of a workload file's `recording`. docs/workloads.md describes it."""

    name: str
    id: str | None = None
    scheduler: str = "fifo"
    slots: list[tuple[_Time, int]] = []
    paid_slots: list[tuple[_Time, int]] = []
    plugin: Plugin | None = None
    doubts: dict[str, float] = {}
    duration_ms: dict[str, _Time] = {}
    fingerprints: dict[str, tuple[_Hash, _Hash]] = {}

    def __post_init__(self) -> None:
        # Any other name could stand for a Python module, and a file must not choose code to run.
        self.scheduler = choice(*SPARKS_OWN)(self.scheduler, "its scheduler")

    @property
    def ran_under(self) -> str:
        return (self.plugin.policy or "the plug-in") if self.plugin else self.scheduler


@dataclass(frozen=True, eq=False)
class Part:
    """Queries that share slots."""

    workload: Workload
    places: Integers  # Its arrivals are these of the whole workload.
    application: Application  # They ran as it did.
    slots: Sequence[tuple[float, int]]  # They count from its first arrival, and may be unknown.
    paid_slots: Sequence[tuple[float, int]]  # These count those too that no task could get.

    def slot_time(self, until: float) -> float:
        """Returns the slots times ms that its recorded slots add up to."""
        times = np.clip([*(time for time, _ in self.paid_slots), until], 0, until)
        return float(np.diff(times) @ [count for _, count in self.paid_slots])


class Recording:
    """The queries are the workload's arrivals, in the order of time."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        arrivals = workload._native.recorded_arrivals()
        if len(arrivals) == 0:
            raise ValueError(f"the workload {workload._native.name} has no arrivals to replay")
        templates = workload._native.template_names
        self._dags: list[int] = arrivals["dag"].tolist()
        self.names = [templates[dag] for dag in self._dags]
        self.arrivals: Integers = arrivals["time"]
        with errors_from(workload._native.name):
            # The templates stay text, because as objects they would take ten times the memory.
            members = msgspec.json.decode(workload._utf8(), type=dict[str, msgspec.Raw])
            self._members = {key.lower(): raw for key, raw in members.items()}
            with errors_from("recording"):
                listed = self._member("recording", list[Application])
            self.applications = self._find_places(listed)
        recorded = {name: ms for own in listed for name, ms in own.duration_ms.items()}
        self.durations: Integers | None = None
        if listed:
            self.durations = np.array([recorded[name] for name in self.names], np.int64)

    def _member(self, key: str, kind: Any = list) -> Any:
        return (
            msgspec.json.decode(self._members.get(key, b"null"), type=kind | None, strict=False)
            or []
        )

    def _find_places(self, listed: list[Application]) -> list[tuple[Application, Integers]]:
        if not listed:
            return [(Application("workload"), np.arange(len(self.names)))]
        owners = {name: index for index, own in enumerate(listed) for name in own.duration_ms}
        places: list[list[int]] = [[] for _ in listed]
        for place, name in enumerate(self.names):
            if name not in owners:
                raise ValueError(
                    f"recording has no duration_ms of {name}: add that, or remove the key recording"
                )
            places[owners[name]].append(place)
        return [(own, np.array(at)) for own, at in zip(listed, places, strict=True) if at]

    @functools.cached_property
    def _entries(self) -> list[tuple[float, dict[str, Any]]]:
        """Has each query's time in the file, and the third entry of its arrival."""
        return [
            (time, {key.lower(): value for entry in more for key, value in entry.items()})
            for time, _, *more in sorted(self._member("arrivals"), key=lambda entry: entry[0])
        ]

    @functools.cached_property
    def _templates(self) -> list[msgspec.Raw]:
        return list(self._member("templates", list[msgspec.Raw]))

    def application_of(self, place: int) -> Application:
        return next(own for own, places in self.applications if place in places)

    @functools.cached_property
    def fingerprints(self) -> dict[str, tuple[int, int]]:
        """Has each template's. One that the log gives none is known again only as itself."""
        names = self.workload._native.template_names
        logged = {
            name: pair for own, _ in self.applications for name, pair in own.fingerprints.items()
        }
        return {name: logged.get(name, (at, at)) for at, name in enumerate(names)}

    @property
    def knows_cluster(self) -> bool:
        return not any("cluster_size" in own.doubts for own, _ in self.applications)

    @functools.cached_property
    def num_followers(self) -> int:
        return sum(more.get("follows") is not None for _, more in self._entries)

    def parts(self, *, share: bool = False, keep_arrivals: bool = False) -> list[Part]:
        """Returns a part for each application, or with `share` one for them all."""
        if not share and any(own.slots for own, _ in self.applications):
            return [self._part(own, at, own.slots, keep_arrivals) for own, at in self.applications]
        largest, _ = max(self.applications, key=lambda own: len(own[1]))
        places = np.arange(len(self.names))
        if keep_arrivals:
            return [self._part(largest, places, [], keep_arrivals)]
        return [self._with_slots(self.workload, places, largest, [])]

    def _with_slots(
        self, workload: Workload, places: Integers, own: Application, slots: Sequence[Any]
    ) -> Part:
        paid = own.paid_slots if slots or len(self.applications) == 1 else []
        return Part(
            workload,
            places,
            own,
            *(self._slots_of(each, places[0]) for each in (slots, paid or slots)),
        )

    def _slots_of(self, own: Sequence[Any], first: int) -> list[tuple[float, int]]:
        start = self._entries[first][0]
        return sorted((time - start, count) for time, count in own or self._member("slots"))

    def _part(
        self, own: Application, places: Integers, slots: Sequence[Any], keep_arrivals: bool
    ) -> Part:
        """Makes a workload of those queries alone. Without `slots`, it has the whole one's."""
        new_place = dict(zip(places.tolist(), itertools.count()))
        new_dag = dict(zip(sorted({self._dags[at] for at in new_place}), itertools.count()))
        arrivals = []
        for place in new_place:
            time, given = self._entries[place]
            more = {key: value for key, value in given.items() if key not in _CALLER_KEYS}
            if not keep_arrivals and given.get("follows") in new_place:
                more = {**given, "follows": new_place[given["follows"]]}
            arrivals.append([time, new_dag[self._dags[place]], more])
        content: dict[str, Any] = {
            **{
                key: self._members[key] for key in ("env", "pools", "slots") if key in self._members
            },
            "templates": [self._templates[dag] for dag in new_dag],
            "arrivals": arrivals,
        }
        if slots:
            content |= {"env": {"num_executors": max(count for _, count in slots)}, "slots": slots}
        name = f"{self.workload._native.name}, {own.name}"
        workload = Workload._from_json(msgspec.json.encode(content), name)
        return self._with_slots(workload, places, own, slots)
