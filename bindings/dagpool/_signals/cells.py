"""Reads the dates and the numbers in a column, as exports and spreadsheets write them."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone, tzinfo

from dateutil import parser, tz

Cell = tuple[int, str]  # This is its row in the file, from 1, and its text.

_UNIX_TIME = re.compile(r"\d{9,10}(\.\d+)?|\d{12,13}")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-./])(\d\d?)\2\d\d")
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d?\d?(,\d{3})+")
_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-"} | dict.fromkeys("$€£' \xa0\u202f"))
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_NO_DATE = datetime(1, 1, 1)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.translate(_PLAIN))) and not is_date(text)


def is_date(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(parse_date(text))
    return False


def _known_zone(name: str | None, offset: int | None) -> tzinfo | None:
    """An abbreviation such as CST stands for several zones."""
    if name and offset is None:
        raise ValueError(f"the zone {name} is unknown")
    return None if offset is None else tz.tzoffset(None, offset)


def parse_date(text: str, day_first: bool = False) -> datetime:
    if _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(
            float(text) / (1000 if float(text) > 1e11 else 1), timezone.utc
        )
    if not re.search(r"\d[-./]\d+[-./]\d|[a-z]{3}|\dT\d", text, re.IGNORECASE) or len(text) > 60:
        raise ValueError("it is no date")
    with contextlib.suppress(ValueError):  # This is the usual form, and far quicker to read.
        return datetime.fromisoformat(text)
    try:
        text = re.sub(r"(UTC|GMT)(?=[-+]\d)", "", text)  # dateutil would reverse that sign.
        date = parser.parse(text, default=_NO_DATE, dayfirst=day_first, tzinfos=_known_zone)
    except (parser.ParserError, OverflowError):
        raise ValueError("it is no date") from None
    if date.year < 1970:
        raise ValueError("it has no year since 1970")
    return date


def _is_day_first(cells: Sequence[Cell]) -> bool:
    found = [(row, own) for row, text in cells if (own := _DAY_AND_MONTH.match(text))]
    if any(own[2] == "." or int(own[1]) > 12 for _, own in found):
        return True
    if not any(int(own[3]) > 12 for _, own in found):
        for row, own in found:
            if int(own[1]) != int(own[3]):
                raise ValueError(
                    f"row {row}: {own.string} may have its day or its month first: write the "
                    "dates as 2024-12-31"
                )
    return False


def parse_dates(cells: Sequence[Cell]) -> list[datetime]:
    day_first, dates = _is_day_first(cells), []
    for row, text in cells:
        try:
            dates.append(parse_date(text, day_first and bool(_DAY_AND_MONTH.match(text))))
        except ValueError as error:
            raise ValueError(f"row {row}: cannot read the time {text[:60]!r}: {error}") from None
    return dates


def _has_decimal_commas(cells: Iterable[Cell]) -> bool:
    """A number such as 1,234 is read as the others in its column are."""
    doubtful, has_points = None, False
    for row, text in cells:
        if _THOUSANDS.fullmatch(text):
            doubtful = doubtful or (row, text)
        elif text.rfind(",") > text.rfind("."):
            return True
        has_points |= "." in text
    if doubtful and not has_points:
        raise ValueError(
            f"row {doubtful[0]}: the comma in {doubtful[1]} may mark decimals or thousands: write "
            "the numbers with a decimal point alone"
        )
    return False


def parse_numbers(cells: Sequence[Cell]) -> list[float | None]:
    """A missing value gives None."""
    plain = [(row, text.translate(_PLAIN)) for row, text in cells]
    group, point = ".," if _has_decimal_commas(plain) else ",."
    form = re.compile(rf"[-+]?(\d{{1,3}}(\{group}\d{{3}})+|\d*)(\{point}\d*)?([eE][-+]?\d+)?")
    numbers: list[float | None] = []
    for row, text in plain:
        if text.lower() in _MISSING:
            numbers.append(None)
        elif form.fullmatch(text) and _NUMBER.fullmatch(text):
            numbers.append(float(text.replace(group, "").replace(point, ".")))
        else:
            raise ValueError(f"row {row}: {text[:60]!r} is no number like the others in its column")
    return numbers
