"""Puts files together into logs, so that each application is read once and in order."""

import contextlib
import hashlib
import itertools
import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from dagpool._workloads.importing import spark_events as events
from dagpool._workloads.importing.input_files import InputFile
from dagpool._workloads.importing.streams import BROKEN_STREAM, as_text

_ROLLING_PART = re.compile(r"events_([0-9]{1,18})_(.+)")
_ENDINGS = re.compile(r"(\.(zstd?|gz|lz4|lzf|snappy|inprogress|compact))+$")
_DATABRICKS_HEADER = re.compile(r'.*"DBCEventLoggingListenerMetadata".*')
_DATABRICKS_PART = re.compile(r"eventlog(-[0-9]{4}-[0-9]{2}-[0-9]{2}--[0-9]{2}-[0-9]{2})?")
_ROLLOVER = re.compile(r'"Rollover Number"\s*:\s*"?([0-9]{1,18})')
_CONTEXT = re.compile(r'"SparkContext Id"\s*:\s*"?(-?[0-9]+)')

_Note = Callable[[str], None]
_T = TypeVar("_T")


@dataclass(frozen=True)
class Part:
    file: InputFile
    log: Hashable  # The parts of one log have this in common.
    number: int = 1
    is_dated: bool = False  # Its number is a date, so gaps in the numbers mean nothing.

    @property
    def is_compact(self) -> bool:
        """The history server writes such a part, which replaces those up to its number."""
        return self.file.path.suffix == ".compact"


Log = list[Part]  # The parts are in order.


def part_by_name(file: InputFile) -> Part | None:
    """Recognizes a part of a log that Spark has rolled."""
    match = _ROLLING_PART.fullmatch(_ENDINGS.sub("", file.real_path.name))
    return Part(file, (file.real_path.parent, match[2]), int(match[1])) if match else None


def part_by_content(file: InputFile, head: str) -> Part:
    """Returns a whole log, or a part that Databricks has rolled.

    Such a part is numbered in its first line, or else dated in its name. The last has no date.
    """
    header = _DATABRICKS_HEADER.match(head.lstrip())
    if header and (rollover := _ROLLOVER.search(header[0])):
        context = _CONTEXT.search(header[0])
        return Part(file, (file.real_path.parent, context and context[1]), int(rollover[1]) + 1)
    if named := _DATABRICKS_PART.fullmatch(_ENDINGS.sub("", file.real_path.name)):
        date = int(named[1].replace("-", "")) if named[1] else 10**12
        return Part(file, (file.real_path.parent, "eventlog"), date, is_dated=True)
    return Part(file, file)


def assemble_logs(parts: list[Part], note: _Note) -> list[Log]:
    logs = [_current_parts(own, note) for own in _grouped(parts, lambda part: part.log)]
    if len(logs) < 2:
        return logs
    starts = {log[0]: _application_start(log) for log in logs}

    def identity(log: Log) -> Hashable:
        start = starts[log[0]]
        # An id alone is not enough, because logs that were made anonymous may share one.
        return start if start.id and start.time else _content(log).digest

    logs = [_fullest(copies, note) for copies in _grouped(logs, identity)]
    return _last_attempts(logs, starts, note)


def _grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups: dict[Hashable, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _current_parts(parts: list[Part], note: _Note) -> Log:
    start = max(((part.number, True) for part in parts if part.is_compact), default=(0, False))
    current = [[part] for part in parts if (part.number, part.is_compact) >= start]
    current.sort(key=lambda own: own[0].number)
    return [_fullest(copies, note)[0] for copies in _grouped(current, lambda own: own[0].number)]


def _fullest(copies: list[Log], note: _Note) -> Log:
    """Picks the longest of a log's copies: another may have been taken while it still grew."""
    if len(copies) == 1:
        return copies[0]
    chosen = max(copies, key=lambda log: _content(log).length)
    for log in copies:
        if log is not chosen:
            note(f"Skipped {log[0].file.path}: it is a copy of {chosen[0].file.path}")
    return chosen


def _last_attempts(
    logs: list[Log], starts: dict[Part, events.ApplicationStart], note: _Note
) -> list[Log]:
    """Keeps only the last attempt at an application, which runs the earlier ones' jobs again."""

    def application(log: Log) -> Hashable:
        start = starts[log[0]]
        return start.id if start.id and start.attempt else log[0]

    def recency(log: Log) -> tuple[int, str]:
        start = starts[log[0]]
        return start.time or 0, str(start.attempt).zfill(20)

    kept = []
    for attempts in _grouped(logs, application):
        *earlier, last = sorted(attempts, key=recency)
        for log in earlier:
            note(
                f"Skipped {log[0].file.path}: {last[0].file.path} is a later attempt at the same "
                "application"
            )
        kept.append(last)
    return kept


def _application_start(log: Log) -> events.ApplicationStart:
    """Finds the event that names the application. It comes before the first job."""
    with contextlib.closing(events.read_events(log[0].file)) as read:
        for event in itertools.takewhile(lambda each: not isinstance(each, events.JobStart), read):
            if isinstance(event, events.ApplicationStart):
                return event
    return events.ApplicationStart()


class _Content(NamedTuple):
    length: int
    digest: bytes


def _content(log: Log) -> _Content:
    """Measures a log's text, as far as it can be read."""
    length, digest = 0, hashlib.sha256()
    for part in log:
        with contextlib.suppress(*BROKEN_STREAM), part.file.open() as stream:
            text = as_text(stream)
            while line := text.readline(1 << 20):
                length += len(line)
                digest.update(line.encode())
    return _Content(length, digest.digest())
