"""Finds the times and the values of one series in a CSV file."""

import csv
import io
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dagpool._base.text import suggestion
from dagpool._signals.cells import Cell, is_date, is_number

MAX_FILE_BYTES = 1 << 28
_HEAD = 200  # The first row of data is among so many.

# The first of these that fits a column's name chooses it.
_VALUES = (r"life.?cycle|\blca\b", "intensity", "^moer$", "spot.?price", "^value$", "price|moer")
_OTHER_TIME = re.compile(r"creat|updat|(\b|_)(end|to|until)(\b|_)")
# A column with such a name says which series a row belongs to.
_SERIES = re.compile(r"(?<!time)(?<!time.)zone|region|country|instance|product|type|^ba$|^#")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Columns:
    time_name: str
    value_name: str
    times: list[Cell]
    values: list[Cell]


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"row {reader.line_num}: {error}") from None


def _names(above: Sequence[Row], width: int) -> list[str]:
    """The header is the last row above the data, or the one before if the last has the units."""
    header = max(
        (cells for _, cells in above[:-3:-1]), key=lambda own: len(set(own) - {""}), default=[]
    )
    names = header if len(set(header) - {""}) > 1 else []
    return names + [f"#{at + 1}" for at in range(len(names), width)]


def _find_data(text: str) -> tuple[list[str], Iterator[Row]]:
    """Returns the columns' names, and the rows below them. A title may stand above those."""
    for separator in "\t;|,":
        head = list(itertools.islice(rows := _rows(text, separator), _HEAD))
        dated = [any(map(is_date, cells[:100])) for _, cells in head]
        for first, (_, cells) in enumerate(head):
            if dated[first] and any(map(is_number, cells[:100])):
                while first > 0 and dated[first - 1]:  # That row's value is missing or unreadable.
                    first -= 1
                return _names(head[:first], len(cells)), itertools.chain(head[first:], rows)
    if text.lstrip().startswith(("{", "[")):
        raise ValueError("it is JSON: export it as CSV, or with AWS's --output text")
    raise ValueError(
        f"none of its first {_HEAD} rows has a date and a number, as in 2024-12-31 23:00,412.5"
    )


def _time_columns(names: Sequence[str], first: Sequence[str]) -> list[int]:
    """Returns one, or two if the time of day has a column of its own."""
    dated = [at for at, cell in enumerate(first) if is_date(cell)]
    lower = [name.lower() for name in names]
    best = min(dated, key=lambda at: (bool(_OTHER_TIME.search(lower[at])), "utc" not in lower[at]))
    clocks = [at for at, cell in enumerate(first) if re.match(r"\d\d?:\d\d", cell)]
    return [best, *clocks[: ":" not in first[best] and not first[best].isdigit()]]


def _value_column(names: Sequence[str], numeric: Sequence[int], wanted: str | None) -> int:
    if wanted:
        fitting = [at for at, name in enumerate(names) if wanted.lower() == name.lower()]
        fitting = fitting or [at for at in numeric if wanted.lower() in names[at].lower()]
        if len(fitting) != 1:
            hint = suggestion(wanted, [names[at] for at in numeric])
            raise ValueError(f"env.signal_column={wanted} fits {len(fitting)} columns: {hint}")
        return fitting[0]
    for pattern in (*_VALUES, ""):
        fitting = [at for at in numeric if re.search(pattern, names[at].lower())]
        if len(fitting) == 1 or (fitting and "intensity" in names[fitting[0]].lower()):
            return fitting[0]
    listed = ", ".join(names[at] for at in numeric[:20])
    raise ValueError(f"set env.signal_column to the column of the values: one of {listed}")


def read_columns(path: Path, column: str | None, filters: Sequence[str]) -> Columns:
    """Keeps the rows that have each of the `filters` in some cell."""
    with path.open("rb") as file:
        if len(content := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    names, rows = _find_data(content.decode(json.detect_encoding(content), "replace"))
    head = list(itertools.islice(rows, _HEAD))
    numeric = sorted(
        {at for _, cells in head for at, cell in enumerate(cells[: len(names)]) if is_number(cell)}
    )
    when, value = _time_columns(names, head[0][1]), _value_column(names, numeric, column)
    labels = [at for at, name in enumerate(names) if _SERIES.search(name.lower())]
    labels = [at for at in labels if at not in (*when, *numeric)]

    units = [
        cell
        for name, cell in zip(names, head[0][1], strict=False)
        if name.lower() in ("unit", "units")
    ]
    found = Columns(names[when[0]], " in ".join([names[value], *units]), [], [])
    wanted = set(map(str.lower, filters))
    first_rows: dict[int, dict[str, int]] = defaultdict(dict)  # These are of each label's values.
    for row, cells in itertools.chain(head, rows):
        if any(cells[len(names) :]):
            raise ValueError(f"row {row} has more cells than the header's {len(names)}")
        cells += [""] * (len(names) - len(cells))
        is_header = cells[when[0]] == found.time_name  # Files that were joined repeat it.
        if not is_header and (not wanted or wanted <= set(map(str.lower, cells))):
            found.times.append((row, " ".join(cells[at] for at in when)))
            found.values.append((row, cells[value]))
            for at in labels:
                first_rows[at].setdefault(cells[at].lower(), row)
    if not found.times:
        raise ValueError(f"no row has the cells of env.signal_rows: {', '.join(filters)}")
    for at, seen in first_rows.items():
        if len(kinds := list(filter(None, seen))) > 1:
            raise ValueError(
                f"row {seen[kinds[1]]} begins a second series, because {names[at]} is one of "
                f"{', '.join(map(repr, kinds[:10]))}: choose one, as in "
                f"env.signal_rows={','.join([*filters, kinds[0]])}"
            )
    return found
