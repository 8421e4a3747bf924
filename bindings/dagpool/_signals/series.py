"""A signal as a series of steps in the order of time, and how a file's rows become one."""

import dataclasses
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo

import numpy as np
import numpy.typing as npt
from dateutil import tz

from dagpool import _core
from dagpool._signals.cells import parse_dates, parse_numbers
from dagpool._signals.table import Columns

HOUR = 3_600_000
_LONGEST_GAP = 6 * HOUR  # The last value holds over a shorter one.
_REGULAR = 0.8  # A series with this share of equal steps has gaps. Others list only the changes.

Integers = npt.NDArray[np.int64]


def date_text(ms: float) -> str:
    return datetime.fromtimestamp(ms / 1000, timezone.utc).strftime("%Y-%m-%d %H:%M UTC")


def instant(date: datetime, zone: tzinfo | None) -> int:
    """Returns its ms since 1970. One without a zone of its own is in `zone`, or else in UTC."""
    return round(date.replace(tzinfo=date.tzinfo or zone or timezone.utc).timestamp() * 1000)


@dataclass(frozen=True, eq=False)
class Series:
    """Its times are ms since 1970. Each value holds until the next one's time."""

    name: str
    times: Integers
    values: npt.NDArray[np.float64]
    end: int
    column: str = ""
    rows: Integers | None = None  # They are the file's. A series without them has no dates.
    knows_zone: bool = True
    step: int | None = None  # A regular series has a row every so many ms.

    @staticmethod
    def hourly(name: str, values: Sequence[float], column: str = "") -> "Series":
        times = np.arange(len(values)) * HOUR
        return Series(name, times, np.array(values, float), len(values) * HOUR, column)

    @property
    def origin(self) -> int:
        """The engine's clock counts from here, so that its hours are whole ones."""
        return int(self.times[0]) // HOUR * HOUR

    @functools.cached_property
    def native(self) -> _core.Signal:
        times = np.append(0, self.times[1:] - self.origin)
        return _core.Signal(times, self.values, self.end - self.origin)

    def place_of(self, time: int) -> int:
        """Returns a time on the engine's clock. A series without dates repeats from 1970 on."""
        if self.rows is None:
            return time % self.end
        if not self.times[0] <= time < self.end:
            raise ValueError(f"{date_text(time)} is outside the signal {self.describe()}")
        return time - self.origin

    def describe(self) -> str:
        if self.rows is None:
            return f"{self.name}, which repeats after {len(self.values)} hour(s)"
        span = f"from {date_text(self.times[0])} to {date_text(self.end)}"
        return f"{self.name}, column {self.column}, {span}"

    def gaps(self, start: float, end: float) -> list[tuple[int, int]]:
        """Returns those between two times, each as the step before it and the missing ms."""
        if self.step is None:
            return []
        missing = np.minimum(np.append(self.times[1:], self.end), end) - (self.times + self.step)
        is_meant = (missing > 0) & (self.times + self.step + missing > start)
        return [(at, int(missing[at])) for at in np.flatnonzero(is_meant).tolist()]

    def between(self, start: int | None, end: int | None) -> "Series":
        """Returns a part of a file's series, which must have no long gap."""
        if self.rows is None:
            if (start, end) != (None, None):
                raise ValueError("it has no dates for env.signal_from and env.signal_until")
            return self
        start = max(int(self.times[0]), start or 0)
        if start >= (end := min(self.end, self.end if end is None else end)):
            raise ValueError(
                "nothing lies between env.signal_from and env.signal_until: it runs from "
                f"{date_text(self.times[0])} to {date_text(self.end)}"
            )
        kept = slice(self.times.searchsorted(start, "right") - 1, self.times.searchsorted(end))
        for at, missing in self.gaps(start, end):
            if missing > _LONGEST_GAP:
                raise ValueError(
                    f"{missing / HOUR:g} hours are missing after row {self.rows[at]} "
                    f"({date_text(self.times[at])}), and the limit is {_LONGEST_GAP // HOUR}: "
                    "fill them in, or choose a part with env.signal_from and env.signal_until"
                )
        times, values = np.maximum(self.times[kept], start), self.values[kept]
        return dataclasses.replace(self, times=times, values=values, end=end, rows=self.rows[kept])


def _regular_step(times: Integers) -> int | None:
    steps = np.diff(times)
    return (
        int(np.median(steps))
        if len(steps) and np.mean(steps == np.median(steps)) >= _REGULAR
        else None
    )


def _instants(dates: Sequence[datetime], rows: Sequence[int], zone: tzinfo | None) -> list[int]:
    """Where clocks go back, an hour comes twice. The order of the file tells the two apart."""
    local = [(row, date) for row, date in zip(rows, dates, strict=True) if date.tzinfo is None]
    if local and zone is None and len(local) < len(dates):
        raise ValueError(f"row {local[0][0]} has no time zone, as others do: set env.signal_zone")
    seen: set[datetime] = set()
    second: set[int] = set()
    is_descending = bool(local) and local[0][1] > local[-1][1]
    for row, date in local[:: -1 if is_descending else 1] if zone not in (None, tz.UTC) else ():
        if not tz.datetime_exists(date, zone):
            raise ValueError(f"row {row}: the clocks of env.signal_zone skip the time {date}")
        if date in seen:
            second.add(row)
        seen.add(date)
    folded = (date.replace(fold=row in second) for row, date in zip(rows, dates, strict=True))
    return [instant(date, zone) for date in folded]


def series_of(name: str, columns: Columns, zone: tzinfo | None) -> Series:
    """Sorts the rows, and drops those that lack a value or repeat another."""
    if re.search("utc|gmt", columns.time_name, re.IGNORECASE):
        zone = tz.UTC
    dates, all_rows = parse_dates(columns.times), [row for row, _ in columns.times]
    all_times = np.array(_instants(dates, all_rows, zone))
    all_values = np.array(parse_numbers(columns.values), float)
    order = np.argsort(all_times, kind="stable")
    if len(order := order[~np.isnan(all_values[order])]) == 0:
        raise ValueError(f"its column {columns.value_name} has no values")
    times, values, rows = all_times[order], all_values[order], np.array(all_rows)[order]
    for at in np.flatnonzero(np.abs(values) > _core.MAX_SIGNAL_VALUE):
        raise ValueError(f"row {rows[at]}: a value may be {_core.MAX_SIGNAL_VALUE:g} at most")
    if times[-1] - times[0] > _core.MAX_SIGNAL_HOURS * HOUR // 2:
        raise ValueError(f"rows {rows[0]} and {rows[-1]} are more than 57 years apart")

    knows_zone = zone is not None or dates[0].tzinfo is not None
    repeats = np.append(False, np.diff(times) == 0)
    for at in np.flatnonzero(repeats & (values != np.roll(values, 1))):
        hint = ": if the clocks went back there, set env.signal_zone" * (not knows_zone)
        raise ValueError(f"rows {rows[at - 1]} and {rows[at]} have one time and two values{hint}")
    times, values, rows = times[~repeats], values[~repeats], rows[~repeats]
    end = int(times[-1] + (np.median(np.diff(times)) if len(times) > 1 else HOUR))
    return Series(
        name, times, values, end, columns.value_name, rows, knows_zone, _regular_step(times)
    )
