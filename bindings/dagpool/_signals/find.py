"""Finds a signal by its name or its file."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from dateutil import tz

from dagpool._base.files import short_path, version_of
from dagpool._base.text import errors_from, suggestion
from dagpool._signals.cells import parse_date
from dagpool._signals.series import Series, instant, series_of
from dagpool._signals.table import read_columns

SignalName = str | tuple[float, ...]

_DAY, _GERMANY = "day", "germany-2021"


@dataclass(frozen=True)
class Source:
    """The settings that say which series a signal is."""

    name: SignalName
    column: str | None
    rows: str | None
    zone: str | None
    start: str | None
    end: str | None

    def instant(self, date: str | None) -> int | None:
        return None if date is None else instant(parse_date(date), tz.gettz(self.zone or "UTC"))

    def load(self) -> Series:
        path = signal_path(self.name)
        if path and not path.is_file():
            hint = suggestion(str(self.name), [_DAY, _GERMANY, "a CSV file"])
            raise ValueError(f"the signal {self.name} is not a file: {hint}")
        return _load(self, path and (path.resolve(), version_of(path)))


def signal_path(name: SignalName | None) -> Path | None:
    """Returns the user's file, if the signal is one. That comes before a built-in name."""
    if not isinstance(name, str):
        return None
    path = Path(name).expanduser()
    return path if path.is_file() or name.lower() not in (_DAY, _GERMANY) else None


def _synthetic_day() -> Series:
    """A grid with solar power: cleanest after noon, and dirtiest in the evening."""
    hours = np.arange(24) + 0.5
    bumps = ((-25, 3.5, 3), (30, 7.5, 1.8), (-150, 13, 3.5), (70, 19.5, 2.5))
    values = 400 + sum(size * np.exp(-(((hours - at) / width) ** 2)) for size, at, width in bumps)
    return Series.hourly(_DAY, np.round(values).tolist(), "gCO2eq/kWh")


def _german_file() -> Path:
    from dagpool._workloads.download import fetch_german_signal  # pooch is slow to import.

    return fetch_german_signal()


@functools.lru_cache(maxsize=16)
def _load(source: Source, file: tuple[Path, object] | None) -> Series:
    name = short_path(file[0]) if file else source.name
    with errors_from(name if isinstance(name, str) else "env.signal"):
        if not isinstance(name, str):
            whole = Series.hourly("of the given values", name)
        elif not file and name.lower() == _DAY:
            whole = _synthetic_day()
        else:
            filters = [own.strip() for own in (source.rows or "").split(",") if own.strip()]
            columns = read_columns(file[0] if file else _german_file(), source.column, filters)
            whole = series_of(
                " ".join([name, *filters]), columns, tz.gettz(source.zone) if source.zone else None
            )
        return whole.between(source.instant(source.start), source.instant(source.end))
