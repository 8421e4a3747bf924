"""Reads the rows of Alibaba's batch_task.csv, as published or as a spreadsheet saves it."""

import contextlib
import csv
import functools
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import IO

from dagpool._workloads.importing.streams import head_as_text

HEAD_BYTES = 1 << 16

# The columns stand in the order in which we hand them on. The trace's manual and its schema differ
# in one name.
_COLUMNS = ("jobname", "taskname", "instancenum", "status", "starttime", "endtime")
_ALIASES = {"instnum": "instancenum"}
_PUBLISHED_PLACES = (2, 0, 1, 4, 5, 6)
_PUBLISHED_CPU_PLACE = 7
_MAX_LINE = 1 << 20

_TASK_NAME = re.compile(r"[a-z]+[0-9]+(_.*)?|task_.*|mergetask", re.IGNORECASE)
_WHOLE = re.compile(r"(-?[0-9]{1,18})(?:[.,]0{1,2})?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,'\s])[0-9]{3}(?:\1[0-9]{3}){0,4}(?:(?!\1)[.,]0+)?")
_SCIENTIFIC = re.compile(r"[0-9](?:[.,][0-9]+)?e\+?[0-9]{1,2}", re.IGNORECASE)

Cells = tuple[str, ...]


class AmbiguousError(ValueError):
    pass


def whole_number(text: str, delimiter: str) -> int | None:
    """Parses a cell. All our columns hold whole numbers, which settles most ways to write them."""
    if text.isascii() and text.isdigit() and len(text) <= 18:
        return int(text)
    text = text.strip()
    if match := _WHOLE.fullmatch(text):
        return int(match[1])
    # Where commas part the cells, they are no decimal sign.
    if re.fullmatch(r"[0-9]{1,3}\.000" if delimiter == "," else "[0-9]{1,3}[.,]000", text):
        raise AmbiguousError(
            f"{text} could be {text[:-4]} or {text[:-4]}000: "
            "save the numbers without separators of thousands, and with one decimal at most"
        )
    if match := _GROUPED.fullmatch(text):
        return int(re.split("[.,]", text.replace(match[1], ""))[0])
    if _SCIENTIFIC.fullmatch(text) and (value := Decimal(text.replace(",", "."))) < 10**18:
        digits = len(value.as_tuple().digits)
        if digits == 1 or digits > value.adjusted():  # The number is round, or has all its digits.
            return round(value)
        raise AmbiguousError(f"{text} may have lost its last digits: save the numbers in full")
    return None


@functools.lru_cache(maxsize=256)
def is_other_than_one_core(plan_cpu: str, delimiter: str) -> bool:
    """Reads a cell of plan_cpu, in which 100 is one core. An empty one says nothing."""
    try:
        return bool(plan_cpu.strip()) and whole_number(plan_cpu, delimiter) != 100
    except AmbiguousError:
        return not plan_cpu.strip().startswith("100")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    places: tuple[int, ...]  # Each of `_COLUMNS` has its place in a line.
    cpu_place: int | None  # A table may lack plan_cpu.
    lines_before: int  # A title and the header come before the rows.
    header: list[str] | None = None


def is_archive(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def find_layout(head: bytes) -> Layout | None:
    """Finds a table's layout from its first line that is a header or a stage."""
    before = 0
    for index, line in enumerate(head_as_text(head)):
        for delimiter in ",;\t|":
            with contextlib.suppress(csv.Error):
                [cells] = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
                names = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
                names = [_ALIASES.get(name, name) for name in names]
                if set(_COLUMNS) <= set(names):
                    places = tuple(map(names.index, _COLUMNS))
                    cpu_place = names.index("plancpu") if "plancpu" in names else None
                    return Layout(delimiter, places, cpu_place, index + 1, cells)
                if _is_stage([cell.strip() for cell in cells]):
                    return Layout(delimiter, _PUBLISHED_PLACES, _PUBLISHED_CPU_PLACE, before)
        if (
            not re.search('(^|[,;\t|])[ "]*-?[0-9][0-9.]*[ "]*([,;\t|]|$)', line)
            and before == index
        ):
            before += 1  # A title, or a header in other words, has no cell that is a number.
    return None


def _is_stage(cells: list[str]) -> bool:
    if len(cells) <= max(_PUBLISHED_PLACES):
        return False
    _, task, tasks, status, start, end = (cells[place] for place in _PUBLISHED_PLACES)
    numbers = all(re.match("-?[0-9]|$", cell) for cell in (tasks, start, end))
    return bool(_TASK_NAME.fullmatch(task)) and status.isalpha() and numbers


def read_rows(text: IO[str], layout: Layout) -> Iterator[tuple[int, Cells, str]]:
    """Yields each row that is not empty: its line's number, `_COLUMNS` and plan_cpu.

    Missing cells are empty.
    """
    cpu = layout.cpu_place
    pick, width = operator.itemgetter(*layout.places), max(layout.places) + 1
    usual_width = 0
    for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE), ""), 1):
        if number <= layout.lines_before:
            continue
        # Lines are parsed one at a time, so that a stray quote spoils no other. Only a line with
        # quotes needs the slower csv reader.
        if '"' in line:
            [cells] = csv.reader([line[:10_000]], delimiter=layout.delimiter, skipinitialspace=True)
        else:
            cells = line.rstrip("\n").split(layout.delimiter)
        if not line.endswith("\n") and len(cells) < usual_width:
            # The file is cut off, perhaps in a number.
            cells[-1] = ""
        usual_width = len(cells)
        if len(cells) < width:
            cells += [""] * width
        row = pick(cells)
        if (row[0].strip() or "".join(cells).strip()) and cells != layout.header:
            yield number, row, cells[cpu] if cpu is not None and cpu < len(cells) else ""
