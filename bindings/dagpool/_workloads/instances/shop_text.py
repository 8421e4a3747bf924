"""Reads job shops: the standard layout, Taillard's, and the flexible shop's `.fjs`."""

import contextlib
import re
from collections.abc import Callable, Iterator
from statistics import mode
from typing import NamedTuple

from dagpool import _core
from dagpool._workloads.instances.instance import Instance, Operation

MAX_OPERATIONS = 1_000_000
_NUMBER = re.compile(r"[-+]?[0-9]{1,15}(\.[0-9]*)?")
_COMMENT = re.compile(r"#(?!N/A|(DIV/0|REF|VALUE|NUM)!|NAME\?)")  # A spreadsheet's error is none.
_MOST_IN_HEADER = 6  # Taillard's also has two seeds and two bounds.
_LABELS = (["times"], ["machines"])


class _Line(NamedTuple):
    number: int
    words: list[str]

    @property
    def is_numbers(self) -> bool:
        return all(map(_NUMBER.fullmatch, self.words))

    @property
    def is_title(self) -> bool:
        return not _NUMBER.fullmatch(self.words[0]) and 2 * sum(map(str.isdigit, self.words)) < len(
            self.words
        )

    def error(self, problem: str) -> ValueError:
        return ValueError(f"line {self.number}: {problem}")

    def whole(self, index: int, what: str, low: int = 0, high: int = _core.MAX_DURATION) -> int:
        if index >= len(self.words):
            raise self.error(f"it ends where {what} should follow")
        word = self.words[index]
        if not (
            _NUMBER.fullmatch(word) and float(word).is_integer() and low <= float(word) <= high
        ):
            raise self.error(
                f"{what} must be a whole number from {low} to {high}, not {word[:20]!r}"
            )
        return int(float(word))

    def require_length(self, length: int, what: str) -> None:
        if len(self.words) != length:
            if word := next((own for own in self.words if not _NUMBER.fullmatch(own)), None):
                raise self.error(f"{word[:20]!r} is no number: a job's line may hold no label")
            raise self.error(f"it has {len(self.words)} numbers, where {what} {length}")


_Job = tuple[_Line, list[Operation]]  # The line is the one that names its machines.


def _lines(text: str) -> Iterator[_Line]:
    """Leaves out comments and empty lines. A spreadsheet's separators count as spaces."""
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if words := re.findall(r'[^\s,;"|\x1a]+', _COMMENT.split(line)[0].lower()):
            yield _Line(number, words)


def has_header(head: str) -> bool:
    return any(len(line.words) > 1 and line.is_numbers for line in _lines(head))


def _instances(lines: list[_Line]) -> Iterator[list[_Line]]:
    """Yields each one's lines from its header on. Others may follow."""
    own: list[_Line] = []
    for line in lines:
        if [word.rstrip(":") for word in line.words] in _LABELS:
            continue
        is_whole = own and len(own) > own[0].whole(0, "the number of jobs")
        if is_whole and (
            line.is_title or len(own[0].words) == len(line.words) != len(own[-1].words)
        ):
            yield own
            own = []
        if not any(map(_NUMBER.fullmatch, line.words)):  # It is a title, or the columns' headings.
            continue
        if own or (line.is_numbers and len(line.words) > 1):
            own.append(line)
    if own:
        yield own


def read_shop(text: str, is_flexible: bool, number: int | None) -> Instance:
    instances = list(_instances(list(_lines(text))))
    if not instances:
        raise ValueError("line 1: an instance begins with its numbers of jobs and machines")
    if number is None and len(instances) > 1:
        raise instances[1][0].error(
            f"another instance begins here: pick one of the {len(instances)} with --instance"
        )
    if (number or 1) > len(instances):
        raise ValueError(f"it holds {len(instances)} instance(s), not {number}")
    header, *rows = instances[(number or 1) - 1]
    if len(header.words) > _MOST_IN_HEADER:
        raise header.error(
            "the numbers of jobs and machines must come first, on a line of their own"
        )
    jobs = header.whole(0, "the number of jobs", 1, MAX_OPERATIONS)
    machines = header.whole(1, "the number of machines", 1, _core.MAX_CLASSES)

    layout = _FLEXIBLE if is_flexible else _layout_of(rows, jobs, machines)
    needed = jobs * layout.lines_for_job
    if len(rows) > needed:
        raise rows[needed].error(
            f"this is more than the {jobs} job(s) that line {header.number} gives"
        )
    if len(rows) < needed:
        raise [header, *rows][-1].error(
            f"the instance ends here, but {jobs} job(s) take {needed} lines, not {len(rows)}"
        )
    read = layout.read(rows, machines)
    if (count := sum(len(job) for _, job in read)) > MAX_OPERATIONS:
        raise ValueError(f"it has {count:,} operations, and the limit is {MAX_OPERATIONS:,}")
    numbering = _numbering(read, machines, layout.first_machine)
    return Instance.of_shop(layout.kind, [job for _, job in read], numbering)


def _numbering(jobs: list[_Job], machines: int, usual_first: int) -> range:
    """Files count machines from 0 or from 1, whatever their layout's custom."""
    used = {machine for _, job in jobs for operation in job for machine in operation}
    usual = range(usual_first, usual_first + machines)
    for numbering in (usual, range(1 - usual_first, 1 - usual_first + machines)):
        if used.issubset(numbering):
            return numbering
    line, wrong = next(
        (line, own) for line, job in jobs for each in job for own in each if own not in usual
    )
    raise line.error(f"there is no machine {wrong}: they are {usual[0]} to {usual[-1]}")


def _standard(rows: list[_Line], machines: int) -> list[_Job]:
    """A line has a machine and a duration for each operation. After -1 -1, it may be short."""
    jobs = []
    for line in rows:
        length = len(line.words) - 2
        if line.words[length:] != ["-1", "-1"] or length == 0 or length % 2:
            line.require_length(length := 2 * machines, "a job that does not end with -1 -1 has")
        operations = [
            {line.whole(at, "a machine"): line.whole(at + 1, "a duration")}
            for at in range(0, length, 2)
        ]
        jobs.append((line, operations))
    return jobs


def _taillard(rows: list[_Line], machines: int) -> list[_Job]:
    """A line of durations for each job comes first, and then a line of machines for each."""
    for line in rows:
        line.require_length(machines, "a line in Taillard's layout has")
    half = len(rows) // 2
    return [
        (
            order,
            [
                {order.whole(at, "a machine"): times.whole(at, "a duration")}
                for at in range(machines)
            ],
        )
        for times, order in zip(rows[:half], rows[half:], strict=True)
    ]


def _flexible(rows: list[_Line], machines: int) -> list[_Job]:
    """A line counts its operations, and each of those its pairs of a machine and a duration."""
    jobs = []
    for line in rows:
        operations: list[Operation] = []
        at = 1
        for index in range(line.whole(0, "the number of operations", 1, _core.MAX_STAGES_IN_JOB)):
            count = line.whole(at, f"the number of machines of operation {index + 1}", 1, machines)
            first, at = at + 1, at + 1 + 2 * count
            pairs = range(first, at, 2)
            operations.append(
                {line.whole(own, "a machine"): line.whole(own + 1, "a duration") for own in pairs}
            )
            if len(operations[-1]) < count:
                raise line.error(f"operation {index + 1} names a machine twice")
        line.require_length(at, f"its {len(operations)} operation(s) take")
        jobs.append((line, operations))
    return jobs


class _Layout(NamedTuple):
    kind: str
    read: Callable[[list[_Line], int], list[_Job]]
    lines_for_job: int
    first_machine: int


_STANDARD = _Layout("a job shop", _standard, 1, 0)
_TAILLARD = _Layout("a job shop in Taillard's layout", _taillard, 2, 1)
_FLEXIBLE = _Layout("a flexible job shop", _flexible, 1, 1)


def _layout_of(rows: list[_Line], jobs: int, machines: int) -> _Layout:
    """Goes by most of the lines, so that a damaged one is blamed in the terms of its layout."""
    lengths = [len(line.words) for line in rows]
    if set(lengths) <= {2 * machines}:
        return _STANDARD
    if mode(lengths) == machines and len(rows) > jobs:
        return _TAILLARD
    flexible = 0
    for line in rows:
        with contextlib.suppress(ValueError):
            flexible += len(_flexible([line], machines))
    if 2 * flexible > len(rows):
        return _FLEXIBLE
    return _TAILLARD if mode(lengths) == machines else _STANDARD
