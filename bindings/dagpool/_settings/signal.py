"""The kinds of value that name a signal and its dates, and how reports state one."""

import datetime
import re
import zoneinfo
from typing import Any, NamedTuple

import numpy as np

from dagpool import _core
from dagpool._base import parsers
from dagpool._signals.cells import is_date
from dagpool._signals.find import SignalName

_hourly = parsers.sequence(
    parsers.number(-_core.MAX_SIGNAL_VALUE, _core.MAX_SIGNAL_VALUE), 1, _core.MAX_SIGNAL_HOURS
)


def _signal(value: Any, key: str) -> SignalName | None:
    listed = value.tolist() if isinstance(value, np.ndarray) else value
    return parsers.text.convert(value, key) or _hourly.convert(listed, key)


def _date(value: object, _key: str) -> str | None:
    text = value.isoformat() if isinstance(value, datetime.date) else value
    is_iso = isinstance(text, str) and re.match(r"\d{4}-", text) and is_date(text)
    return str(text) if is_iso else None


def _zone(value: object, _key: str) -> str | None:
    known = {name.lower(): name for name in zoneinfo.available_timezones() | {"UTC"}}
    return known.get(str(value).lower())


signal_name = parsers.Kind("a name, a path, or a list of hourly values", _signal)
date = parsers.Kind("a date, such as 2024-12-31 or 2024-12-31T23:00", _date)
zone = parsers.Kind("a time zone, such as Europe/Berlin or UTC", _zone)

# These are the units of values for energy, by their column's name, with what one makes of a kWh.
_PER_KWH = (
    (r"lbs|\blb\b|moer", "kg CO2", 0.45359237e-3),
    (r"gco|intensity", "kg CO2eq", 1e-3),
    (r"mwh", "in the signal's currency", 1e-3),
)


class Unit(NamedTuple):
    """What reports multiply the engine's cost of a signal by, and the name of the result."""

    name: str
    factor: float

    @staticmethod
    def of(column: str, given: set[str]) -> "Unit":
        """`given` says whether the executors have `watts` or a `price`."""
        if "price" in given:
            return Unit("value x price x hours", 1)
        if "watts" not in given:
            return Unit("value x executor-hours", 1)
        known = (
            Unit(name, by) for pattern, name, by in _PER_KWH if re.search(pattern, column.lower())
        )
        return next(known, Unit("value x kWh", 1))
