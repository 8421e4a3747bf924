"""The values that a parameter of a sweep can take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dagpool._base import schema
from dagpool._base.parsers import boolean, integer, number, optional
from dagpool._base.schema import setting

_parse_end = optional(number(-1e18, 1e18))


@dataclass(frozen=True)
class Choices:
    values: list[Any]

    @property
    def size(self) -> int:
        return len(self.values)

    def at(self, index: int) -> Any:
        return self.values[index]

    def extremes(self) -> list[Any]:
        return self.values


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool
    whole: bool
    step: float | None
    size: int | None  # This is None if the range is not cut into points.

    def at(self, index: int) -> float:
        if self.step is not None:  # The sum is in decimals, so that 0.1 three times is 0.3.
            return self.typed(float(Decimal(str(self.low)) + index * Decimal(str(self.step))))
        share = index / max((self.size or 1) - 1, 1)
        if self.log:
            return self.typed(self.low * (self.high / self.low) ** share)
        return self.typed(self.low + (self.high - self.low) * share)

    def typed(self, value: float) -> float:
        return round(value) if self.whole else float(f"{value:.12g}")

    def extremes(self) -> list[float]:
        return [self.at(0), self.at(self.size - 1) if self.size else self.typed(self.high)]


Values = Choices | Range


@dataclass(frozen=True)
class _RangeSettings:
    min: float | None = setting(None, _parse_end)
    max: float | None = setting(None, _parse_end)
    step: float | None = setting(None, _parse_end, instead_of="count")
    count: int | None = setting(None, optional(integer(1, 10**9)))
    log: bool = setting(False, boolean)


def is_range(given: object) -> bool:
    return isinstance(given, Mapping) and bool({"min", "max"} & {str(key).lower() for key in given})


def parse_values(given: object, fractions: bool) -> Values:
    """Parses a list, a range or one value.

    Without `fractions`, a range that is written in whole numbers holds only those.
    """
    if isinstance(given, list):
        if not given:
            raise ValueError("its list of values is empty")
        return Choices(given)
    return (
        _range(given, fractions)
        if isinstance(given, Mapping) and is_range(given)
        else Choices([given])
    )


def _range(given: Mapping[str, Any], fractions: bool) -> Range:
    written = schema.update(_RangeSettings(), given)
    low, high, step = written.min, written.max, written.step
    if low is None or high is None:
        raise ValueError("a range needs both min and max")
    if low > high or (step is not None and step <= 0):
        raise ValueError("its range is empty: min must not be above max, and step must be above 0")
    if written.log and (low <= 0 or step is not None):
        raise ValueError("a range with log needs a min above 0, and takes count instead of step")

    ends = (value for key, value in given.items() if key.lower() in ("min", "max", "step"))
    whole = not fractions and all(isinstance(value, int) for value in ends)
    if whole and step is None and written.count is None and not written.log:
        step = 1
    size = written.count
    if step is not None:
        size = math.floor((Decimal(str(high)) - Decimal(str(low))) / Decimal(str(step))) + 1
        if size > 10**15:
            raise ValueError("its step is too small for its range")
    elif whole and size and not written.log:
        whole = (high - low) % max(size - 1, 1) == 0
    return Range(low, high, written.log, whole, step, size)
