"""Turns the rows of Alibaba's cluster-trace-v2018 into jobs. Its tasks are our stages."""

import contextlib
import io
import itertools
import re
import sqlite3
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from dagpool import _core
from dagpool._workloads.importing import alibaba_rows
from dagpool._workloads.importing.alibaba_rows import AmbiguousError, whole_number
from dagpool._workloads.importing.application import Application
from dagpool._workloads.importing.input_files import InputFile
from dagpool._workloads.importing.sources import why_unusable
from dagpool._workloads.importing.streams import (
    BROKEN_STREAM,
    Progress,
    as_text,
    chunks_of,
    peeked,
    unpacked,
)
from dagpool._workloads.importing.tally import BEYOND_MAX_JOBS, Tally

_LONGEST_NAME = 50
# Python calls these unprintable, but names are written with them: a no-break and an ideographic
# space, and the zero-width non-joiner and joiner.
_ALSO_PRINTABLE = "\u00a0\u3000\u200c\u200d"
# The trace's times are whole seconds, so a span of 0 is anything under one. It counts as this many
# ms.
_SHORTEST_SPAN = 500
_NAME_IN_DAG = re.compile(
    r"[a-z]+([0-9]{1,9})((?:_[0-9]{1,9}(?![0-9a-z]))*)(?:_.*)?", re.IGNORECASE
)

# Rows of a job need not be together, nor jobs in order of time, and the whole trace has millions.
# A database in a temporary file groups and sorts them in bounded memory.
_TABLE = "CREATE TABLE stages (job, arrival, task, tasks, status, start, finish, other_cpu)"
_INSERT = "INSERT INTO stages VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_SORT = """
    CREATE INDEX by_job ON stages (job, arrival);
    CREATE TABLE jobs AS SELECT job, min(arrival) AS arrival FROM stages GROUP BY job;
"""
_ROWS_OF_JOB = """
    SELECT task, tasks, status, start, finish, other_cpu FROM stages WHERE job = ? ORDER BY rowid
"""

_Row = tuple[str, int | None, str, int | None, int | None]  # These are its first five columns.


class _DroppedError(Exception):
    pass


@dataclass(frozen=True)
class _Stage:
    name: str
    parents: list[str]
    tasks: int
    start: int  # Both times are in ms.
    end: int


def read_alibaba_trace(files: list[InputFile], tally: Tally, progress: Progress) -> None:
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            trace = _Trace(database, tally)
            for file in files:
                trace.read(file, progress)
            trace.finish()
    except sqlite3.OperationalError as error:
        raise OSError(f"sorting the trace failed ({error}): set TMPDIR to a larger disk") from None


class _Trace:
    def __init__(self, database: sqlite3.Connection, tally: Tally) -> None:
        self._tally = tally
        self._database = database
        database.execute("PRAGMA journal_mode = OFF")
        database.execute(_TABLE)

    def read(self, file: InputFile, progress: Progress) -> None:
        """Reads a table, or a tar archive of them."""
        try:
            with file.open(progress) as stream:
                self._read(stream, str(file.path), depth=0)
        except (*BROKEN_STREAM, tarfile.TarError) as error:
            raise ValueError(f"{file.path} is damaged or cut off: {error}") from None

    def _read(self, stream: io.BufferedReader, name: str, depth: int, member: str = "") -> None:
        """Reads a file, or a `member` that lies within `depth` archives."""
        head, stream = peeked(stream, alibaba_rows.HEAD_BYTES)
        if alibaba_rows.is_archive(head):
            # The whole trace is an archive of archives. The others in it are far larger than ours.
            if depth == 0 or (depth == 1 and "batch_task" in member):
                self._read_archive(stream, name, depth + 1)
            else:
                self._tally.note(f"Skipped {name}: an inner archive other than batch_task.tar.gz")
        elif layout := alibaba_rows.find_layout(head):
            rows = alibaba_rows.read_rows(as_text(stream), layout)
            self._database.executemany(_INSERT, self._parsed(rows, layout.delimiter, name))
        elif "batch_task" in member:
            self._tally.note(f"Skipped {name}: {why_unusable(head)}")
        else:
            self._tally.note(f"Skipped {name}: only batch_task.csv is read from a tar archive")

    def _read_archive(self, stream: io.BufferedReader, name: str, depth: int) -> None:
        with tarfile.open(fileobj=stream, mode="r|") as archive:  # Nothing is extracted to disk.
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    own = f"{name}, member {member.name!r}"
                    inner = unpacked(chunks_of(file.read), own, member.size)
                    self._read(inner, own, depth, member.name)

    def _parsed(
        self, rows: Iterable[tuple[int, alibaba_rows.Cells, str]], delimiter: str, name: str
    ) -> Iterator[Any]:
        first_stray, num_strays = 0, 0
        for line, (job, task, tasks, status, start, end), plan_cpu in rows:
            if not (job := job.strip()):
                first_stray, num_strays = first_stray or line, num_strays + 1
                continue
            try:
                began = whole_number(start, delimiter)
                yield (
                    job,
                    began or None,
                    task,
                    whole_number(tasks, delimiter),
                    status,
                    began,
                    whole_number(end, delimiter),
                    alibaba_rows.is_other_than_one_core(plan_cpu, delimiter),
                )
            except AmbiguousError as error:
                raise ValueError(f"{name}: line {line:,}: {error}") from None
        if num_strays:
            self._tally.note(
                f"{name}: {num_strays:,} row(s) name no job, and are left out; "
                f"the first is line {first_stray:,}"
            )

    def finish(self) -> None:
        """Hands the jobs to the tally, earliest first, until it is full."""
        self._database.executescript(_SORT)
        [(left,)] = self._database.execute("SELECT count(*) FROM jobs")
        num_cut = num_other_cpu = 0
        trace = Application("trace", doubts={"cluster_size": 1})
        for (job,) in self._database.execute("SELECT job FROM jobs ORDER BY arrival, job"):
            if self._tally.num_kept == self._tally.max_jobs:
                self._tally.drop(BEYOND_MAX_JOBS, count=left)
                break
            left -= 1
            name = _printable(job[:100])
            # A row that is repeated counts once.
            rows = {row[:5]: row[5] for row in self._database.execute(_ROWS_OF_JOB, (job,))}
            try:
                stages = list(map(_stage, rows))
                span = min(each.start for each in stages), max(each.end for each in stages)
                if self._tally.offer(
                    name, {"stages": _template_stages(stages, span[0])}, span, trace
                ):
                    num_cut += any(len(row[0].strip()) == _LONGEST_NAME for row in rows)
                    num_other_cpu += sum(rows.values())
            except _DroppedError as reason:
                self._tally.drop(str(reason), name)
        if num_cut:
            self._tally.note(
                f"{num_cut:,} kept job(s) have a task_name of {_LONGEST_NAME} characters, "
                "where the trace cuts them, and may lack edges"
            )
        if num_other_cpu:
            self._tally.note(
                f"{num_other_cpu:,} kept stage(s) have a plan_cpu other than 100, which is one "
                "core. Each of their instances takes one executor all the same"
            )


def _printable(name: str) -> str:
    return "".join(each if each.isprintable() or each in _ALSO_PRINTABLE else "?" for each in name)


def _stage(row: _Row) -> _Stage:
    task, tasks, status, start, end = row
    if not (task := task.strip()) or not status.strip():
        raise _DroppedError("an empty task_name or status")
    if status.strip().lower() != "terminated":
        raise _DroppedError("a stage's status is not Terminated")
    if tasks is None or start is None or end is None:
        raise _DroppedError("instance_num, start_time or end_time is empty or not a whole number")
    if not 1 <= tasks <= _core.MAX_TASKS_IN_STAGE:
        raise _DroppedError("an instance_num of 0, or out of range")
    if end < start:
        raise _DroppedError("a stage ends before it starts")
    if start <= 0:
        raise _DroppedError("a start_time of 0, which means outside the traced days")
    if (end - start) * 1000 > _core.MAX_DURATION or end * 1000 > _core.MAX_TIME:
        raise _DroppedError("a time is out of range")

    # task_... and MergeTask stand alone. In J10_7_9_Stg4, the 4 is no parent.
    if match := _NAME_IN_DAG.fullmatch(task):
        name, parents = str(int(match[1])), [str(int(each)) for each in match[2].split("_")[1:]]
    else:
        name, parents = f"_{task}", []
    return _Stage(name, parents, tasks, start * 1000, end * 1000)


def _template_stages(stages: list[_Stage], arrival: int) -> list[dict[str, Any]]:
    stages = sorted(stages, key=lambda stage: (len(stage.name), stage.name))
    position = {stage.name: index for index, stage in enumerate(stages)}
    if len(position) < len(stages):
        raise _DroppedError("two stages have one number")
    if not position.keys() >= set(itertools.chain(*(stage.parents for stage in stages))):
        raise _DroppedError("a parent is missing")

    result = []
    for stage in stages:
        parents = sorted({position[name] for name in stage.parents})
        # start_time is when a stage was registered. It could not run before its parents had ended.
        ready = max([arrival, *(stages[parent].end for parent in parents)])
        duration = max(stage.end - max(stage.start, ready), _SHORTEST_SPAN)
        result.append({"parents": parents, "tasks": stage.tasks, "duration_ms": duration})
        if stage.start > ready:
            result[-1]["delay_ms"] = min(stage.start - ready, _core.MAX_DURATION)
    return result
