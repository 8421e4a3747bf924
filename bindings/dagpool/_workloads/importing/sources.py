"""Finds the logs and traces under the given paths, and tells what each is."""

import codecs
import enum
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dagpool._workloads.importing import alibaba_rows
from dagpool._workloads.importing.streams import BROKEN_STREAM, open_unpacked

_ROLLING_PART = re.compile(r"events_([0-9]{1,18})_(.+)")
_ENDINGS = re.compile(r"(\.(zstd?|gz|lz4|lzf|snappy|inprogress|compact))+$")
_CODECS = {b"LZ4Block": "lz4", b"\x04\x22\x4d\x18": "lz4", b"ZV": "lzf", b"\x82SNAPPY": "snappy"}
_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh": "bzip2", b"\xfd7zXZ": "xz"}


class UnusableError(ValueError):
    """A file that is no log or trace that we read. In a folder, it is skipped with a note."""


class SourceKind(enum.Enum):
    SPARK = enum.auto()
    ALIBABA = enum.auto()


@dataclass(frozen=True)
class Source:
    parts: list[Path]  # A source is one file, or the files of a rolling log in order.
    named: bool  # This is true if the user named it, and false if it was found in a folder.


def part_number(path: Path) -> int:
    match = _ROLLING_PART.fullmatch(path.name)
    return int(match[1]) if match else 1


def find_sources(paths: Sequence[Path], note: Callable[[str], None]) -> list[Source]:
    """Lists each log or trace once, even if it is given twice or lies there unpacked as well."""
    groups: dict[object, dict[Path, Path]] = {}
    for path in paths:
        for file in _files_under(path):
            real = file.resolve()
            stem = _ENDINGS.sub("", real.name)
            match = _ROLLING_PART.fullmatch(stem)
            if not stem.startswith("appstatus_"):  # That is a rolling log's empty marker.
                key = real.parent, bool(match), match[2] if match else stem
                groups.setdefault(key, {}).setdefault(real, file)
    given = set(paths)
    return [
        Source(_current_parts(list(group.values()), note), not given.isdisjoint(group.values()))
        for group in groups.values()
    ]


def _files_under(path: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        path.stat()  # This raises if the path is not there.
        if not path.is_file():
            raise ValueError(f"{path} is not a plain file or a folder")
        yield path
        return
    seen = set()
    for folder, inner, names in os.walk(path, onerror=fail, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        # Hadoop leaves a hidden .crc beside each file.
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, files)


def _current_parts(parts: list[Path], note: Callable[[str], None]) -> list[Path]:
    """Picks the parts of a log to read.

    A `.compact` part, which the history server writes, replaces those up to its number.
    """
    start = max((part_number(part) for part in parts if _is_compact(part)), default=0)
    by_number: dict[int, Path] = {}
    for part in sorted(parts, key=_preference):
        if (chosen := by_number.setdefault(part_number(part), part)) != part:
            note(f"Skipped {part}: {chosen.name} stands for it")
    return [by_number[number] for number in sorted(by_number) if number >= start]


def _preference(copy: Path) -> tuple[bool, bool, int]:
    """Ranks the copies of one part: compacted, readable, and then finished and unpacked first."""
    unreadable = any(suffix[1:] in _CODECS.values() for suffix in copy.suffixes)
    return not _is_compact(copy), unreadable, len(copy.name)


def _is_compact(part: Path) -> bool:
    return part.suffix == ".compact"


def identify(source: Source) -> SourceKind:
    path = source.parts[0]
    head = b""
    with open_unpacked(path) as stream:
        try:
            while len(head) < alibaba_rows.HEAD_BYTES and (line := stream.readline(4096)):
                head += line
        except BROKEN_STREAM as error:
            if not head:
                raise UnusableError(f"{path}: cannot be decompressed: {error}") from None

    if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{") and b'"Event"' in head:
        return SourceKind.SPARK
    if alibaba_rows.is_archive(head) and b'{"Event"' in head:
        raise UnusableError(f"{path}: an archive of Spark logs: unpack it first")
    if alibaba_rows.is_archive(head) or alibaba_rows.find_layout(head):
        return SourceKind.ALIBABA
    raise UnusableError(f"{path}: {_why_not(head)}")


def _why_not(head: bytes) -> str:
    for magic, codec in _CODECS.items():
        if head.startswith(magic):
            return (
                f"compressed with {codec}, which dagpool does not read. Have Spark write logs with "
                "spark.eventLog.compression.codec=zstd, or with spark.eventLog.compress=false"
            )
    for magic, archive in _ARCHIVES.items():
        if head.startswith(magic):
            return f"a {archive} file: unpack it first, or save a spreadsheet as CSV"
    if not head.strip():
        return "empty"
    return (
        "neither a Spark event log nor Alibaba's batch_task.csv (task_name, instance_num, "
        "job_name, task_type, status, start_time, end_time), as UTF-8 text"
    )
