"""Turns the rows of Alibaba's cluster-trace-v2018 into jobs. Its tasks are our stages."""

import contextlib
import itertools
import re
import sqlite3
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dagpool import _core
from dagpool._workloads.importing import alibaba_rows
from dagpool._workloads.importing.alibaba_rows import AmbiguousError, whole_number
from dagpool._workloads.importing.streams import BROKEN_STREAM, Progress, buffered, open_unpacked
from dagpool._workloads.importing.tally import BEYOND_MAX_JOBS, Tally

_LONGEST_NAME = 50
# The trace's times are whole seconds, so a span of 0 is anything under one. It counts as this many
# ms.
_SHORTEST_SPAN = 500
_NAME_IN_DAG = re.compile(
    r"[a-z]+([0-9]{1,9})((?:_[0-9]{1,9}(?![0-9a-z]))*)(?:_.*)?", re.IGNORECASE
)

# Rows of a job need not be together, nor jobs in order of time, and the whole trace has millions.
# A database in a temporary file groups and sorts them in bounded memory.
_TABLE = "CREATE TABLE stages (job, arrival, task, tasks, status, start, finish)"
_SORT = """
    CREATE INDEX by_job ON stages (job, arrival);
    CREATE TABLE jobs AS SELECT job, min(arrival) AS arrival FROM stages GROUP BY job;
"""
_ROWS_OF_JOB = "SELECT task, tasks, status, start, finish FROM stages WHERE job = ? ORDER BY rowid"

_Row = tuple[str, int | None, str, int | None, int | None]  # `_ROWS_OF_JOB` selects these.


class _DroppedError(Exception):
    pass


@dataclass(frozen=True)
class _Stage:
    name: str
    parents: list[str]
    tasks: int
    start: int  # Both times are in ms.
    end: int


def read_alibaba_trace(paths: list[Path], tally: Tally, progress: Progress) -> None:
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            trace = _Trace(database, tally)
            for path in paths:
                trace.read(path, progress)
            trace.finish()
    except sqlite3.OperationalError as error:
        raise OSError(f"sorting the trace failed ({error}): set TMPDIR to a larger disk") from None


class _Trace:
    def __init__(self, database: sqlite3.Connection, tally: Tally) -> None:
        self._tally = tally
        self._database = database
        database.execute("PRAGMA journal_mode = OFF")
        database.execute(_TABLE)

    def read(self, path: Path, progress: Progress) -> None:
        """Reads a table, or a tar archive of them."""
        try:
            with open_unpacked(path) as stream:
                head = stream.read(alibaba_rows.HEAD_BYTES)
            with open_unpacked(path, progress) as stream:
                if alibaba_rows.is_archive(head):
                    self._read_archive(stream, path)
                else:
                    self._read_table(stream, head, str(path))
        except (*BROKEN_STREAM, tarfile.TarError) as error:
            raise ValueError(f"{path} is damaged or cut off: {error}") from None

    def _read_archive(self, stream: IO[bytes], path: Path) -> None:
        with tarfile.open(fileobj=stream, mode="r|") as archive:  # Nothing is extracted to disk.
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    table = buffered(file.read)
                    self._read_table(table, table.peek(), f"{path}, member {member.name!r}")

    def _read_table(self, stream: IO[bytes], head: bytes, name: str) -> None:
        layout = alibaba_rows.find_layout(head[: alibaba_rows.HEAD_BYTES])
        if layout is None:
            self._tally.note(f"Skipped {name}: not batch_task.csv. Unpack Spark logs first")
            return
        rows = self._parsed(alibaba_rows.read_rows(stream, layout), layout.delimiter, name)
        self._database.executemany("INSERT INTO stages VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def _parsed(
        self, rows: Iterable[tuple[int, alibaba_rows.Cells]], delimiter: str, name: str
    ) -> Iterator[Any]:
        first_stray, num_strays = 0, 0
        for line, (job, task, tasks, status, start, end) in rows:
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
        num_cut = 0
        for (job,) in self._database.execute("SELECT job FROM jobs ORDER BY arrival, job"):
            if self._tally.num_kept == self._tally.max_jobs:
                self._tally.drop(BEYOND_MAX_JOBS, count=left)
                break
            left -= 1
            name = "".join(letter if letter.isprintable() else "?" for letter in job[:100])
            rows = list(dict.fromkeys(self._database.execute(_ROWS_OF_JOB, (job,))))
            try:
                stages = list(map(_stage, rows))
                span = min(each.start for each in stages), max(each.end for each in stages)
                if self._tally.offer(name, _template_stages(stages), span):
                    num_cut += any(len(row[0].strip()) == _LONGEST_NAME for row in rows)
            except _DroppedError as reason:
                self._tally.drop(str(reason), name)
        if num_cut:
            self._tally.note(
                f"{num_cut:,} kept job(s) have a task_name of {_LONGEST_NAME} characters, "
                "where the trace cuts them, and may lack edges"
            )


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


def _template_stages(stages: list[_Stage]) -> list[dict[str, Any]]:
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
        began = max([stage.start, *(stages[parent].end for parent in parents)])
        duration = max(stage.end - began, _SHORTEST_SPAN)
        result.append({"parents": parents, "tasks": stage.tasks, "duration_ms": duration})
    return result
