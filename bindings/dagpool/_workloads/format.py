"""The keys of a workload file, for whatever writes or reads one in Python.

docs/workloads.md says what they mean. The C++ reader knows further ones, and checks them all.
"""

import functools
import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta, Struct

from dagpool._base.parsers import choice
from dagpool._base.spark_conf import Conf, parse_conf
from dagpool._base.text import errors_from

SPARKS_OWN = ("fifo", "fair", "fair-pools")  # These orders need no plug-in.
# The third entry of an arrival has these if its caller sent it after another query had ended.
FOLLOWS, GAP_MS = "follows", "gap_ms"

_Time = Annotated[int, Meta(ge=0, le=2**62)]
_Count = Annotated[int, Meta(ge=1, le=2**62)]
_Hash = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Manager = Literal["local", "standalone", "other"]
Timeline = list[tuple[_Time, int]]  # These are times, each with the number of slots from then on.


class Waves(Struct, omit_defaults=True):
    fresh: list[int] = []
    first: list[int] = []
    rest: list[int] = []


class Stage(Struct, omit_defaults=True):
    parents: list[int]
    tasks: int
    duration_ms: int | dict[int, Waves]
    recorded_ms: list[int] = []
    waits_for: list[int] = []
    delay_ms: int | None = None
    spark_job: int = 0
    awaits: list[tuple[str, int]] = []
    slots_per_task: int = 1
    barrier: bool = False
    broadcast: bool = False
    classes: list[str] = []
    usage: dict[str, float] = {}
    spark_id: int | None = None


class Template(Struct, omit_defaults=True):
    name: str | None = None
    pool: str | None = None
    stages: list[Stage] = []
    tail_ms: int = 0


class Pool(TypedDict, total=False):
    name: str
    mode: str
    weight: float
    min_share: int


class Plugin(Struct, forbid_unknown_fields=True):
    """dagpool's plug-in, as it ordered an application's stages."""

    policy: str | None = None  # Plug-ins that do not log it leave it to their folder.
    max_wait: _Time | None = None
    digest: str | None = None  # It is of the folder's content.
    share_window: _Time = 0


class Executors(Struct, forbid_unknown_fields=True, dict=True):
    """What an application's executors were like. The last three times are of dynamic allocation."""

    slots: _Count  # Most had so many, and so many cores.
    cores: _Count
    machines: _Count = 1
    manager: Manager = "other"
    conf: dict[str, str] = {}  # These are the properties that a replay can model.
    lead_ms: _Time = 0  # The first one came so long before the first task.
    startup_ms: _Time | None = None
    removal_ms: _Time = 0
    warmup_ms: _Time = 0

    @functools.cached_property
    def properties(self) -> Conf:
        return parse_conf(self.conf)

    def slots_for(self, cores: int) -> int:
        return self.slots * cores // self.cores


class Recorded(Struct, forbid_unknown_fields=True):
    """What `dagpool replay` needs to play an application alone, and to judge that."""

    name: str
    id: str | None = None
    scheduler: str = "fifo"
    plugin: Plugin | None = None
    executors: Executors | None = None
    slots: Timeline = []
    paid_slots: Timeline = []
    class_slots: dict[str, Timeline] = {}  # It has these if any application has resource profiles.
    doubts: dict[str, float] = {}
    duration_ms: dict[str, _Time] = {}
    fingerprints: dict[str, tuple[_Hash, _Hash]] = {}
    default_pool_is_fifo: bool = False  # FAIR mode then changes nothing without further pools.

    def __post_init__(self) -> None:
        # Any other name could stand for a Python module, and a file must not choose code to run.
        self.scheduler = choice(*SPARKS_OWN)(self.scheduler, "its scheduler")

    @property
    def in_fair_mode(self) -> str:
        """Returns the order that it has, or would have, in that mode."""
        return (
            "fair" if self.scheduler == "fifo" and not self.default_pool_is_fifo else self.scheduler
        )

    @property
    def ran_under(self) -> str:
        return (self.plugin.policy or "the plug-in") if self.plugin else self.scheduler


class File(Struct, omit_defaults=True):
    format: Any = None
    env: dict[str, Any] = {}
    # They stay text, because as objects they would take ten times the memory.
    templates: list[msgspec.Raw] = []
    arrivals: list[list[Any]] = []
    pools: list[Any] = []
    slots: list[Any] = []
    recording: list[Recorded] = []


def class_of_profile(profile: int) -> str:
    return f"profile-{profile}" if profile else "default"


def classes_of(class_slots: dict[str, Timeline]) -> list[dict[str, Any]]:
    return [{"name": name, "count": max(n for _, n in own)} for name, own in class_slots.items()]


def named_slots(class_slots: dict[str, Timeline]) -> list[Any]:
    """Returns a file's `slots`. One class is as good as none, so its entries do not name it."""
    names = len(class_slots) > 1
    return sorted([*change, *[name] * names] for name, own in class_slots.items() for change in own)


def total_slots(entries: Iterable[Any]) -> Timeline:
    """Adds up the classes in a file's `slots`."""
    latest, totals = {}, {}
    for time, count, *name in sorted(entries, key=lambda entry: entry[0]):
        latest[str(name).lower()] = count
        totals[time] = sum(latest.values())
    return list(totals.items())


def read_file(source: bytes) -> File:
    """Takes what the C++ reader has accepted, which allows keys in any case."""
    given = msgspec.json.decode(source, type=dict[str, msgspec.Raw])
    given = {key.lower(): raw for key, raw in given.items()}
    file = File()
    for field in msgspec.structs.fields(File):
        with errors_from(field.name):
            raw = given.get(field.name, b"null")
            if value := msgspec.json.decode(raw, type=field.type | None, strict=False):
                setattr(file, field.name, value)
    return file


def file_text(file: File, templates: Iterable[str]) -> Iterator[str]:
    """Yields a file's text in pieces, with a line for each of these templates."""
    yield f'{{"format": {file.format},\n"env": {json.dumps(file.env)},\n"templates": ['
    for index, template in enumerate(templates):
        yield f"{',' * (index > 0)}\n{template}"
    yield "\n]"
    for key, section in _members(file).items():
        if isinstance(section, list):
            yield f',\n"{key}": {json.dumps(section, default=_members)}'
    yield "}\n"


def _members(record: Struct) -> dict[str, Any]:
    """Leaves out the empty ones, except in a plug-in, whose presence says that it ran."""
    members = msgspec.structs.asdict(record).items()
    return {key: value for key, value in members if value or isinstance(record, Plugin)}
