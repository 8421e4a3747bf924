"""The kinds of value that a setting or an argument can have, and how each is parsed.

A value may come as text, from a file or the command line, or as a Python or NumPy value. Its kind
decides what it means, so `3e-4` is a number where a number belongs and `no` is text where text
does. msgspec's lax conversion cannot stand in: it refuses `.0003`, `010` and `yes`, and it rounds
a 64-bit seed that is written with a point or an exponent.
"""

import numbers
import os
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, Generic, TypeVar

import numpy as np

from dagpool import _core
from dagpool._base.text import suggestion

T = TypeVar("T")
Parser = Callable[[Any, str], T]  # It takes a value and its key, and may raise ValueError.

_TRUE, _FALSE = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


@dataclass
class Kind(Generic[T]):
    """A parser that can say what it accepts, in errors and in the manual."""

    accepts: str
    convert: Parser[T | None]  # It returns None for a value that is not accepted.
    is_optional: bool = False

    def __call__(self, value: object, key: str) -> T:
        if self.is_optional and is_nothing(value):
            return None  # type: ignore[return-value]
        if (converted := self.convert(value, key)) is None:
            raise wrong_value(key, self.accepts, value)
        return converted


def wrong_value(key: str, wanted: str, value: object) -> ValueError:
    return ValueError(f"{key} must be {wanted}, not {reprlib.repr(value)}")


def is_nothing(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.lower() in ("", "~", "null", "none"))


def optional(kind: Kind[T]) -> Kind[T | None]:
    return Kind(kind.accepts, kind.convert, is_optional=True)


def _exact(value: object) -> Decimal | None:
    """Returns the value if it is a finite number. A Decimal holds any seed or float exactly."""
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return None
    try:
        if not isinstance(value, str):
            value = int(value) if isinstance(value, numbers.Integral) else float(value)
        parsed = Decimal(value)
    except InvalidOperation:
        return None
    return parsed if parsed.is_finite() else None


def integer(low: int, high: int) -> Kind[int]:
    def convert(value: object, _key: str) -> int | None:
        if (exact := _exact(value)) is None or not low <= exact <= high:
            return None
        return int(exact) if exact == int(exact) else None

    return Kind(f"a whole number from {low} to {high}", convert)


def number(low: float, high: float) -> Kind[float]:
    def convert(value: object, _key: str) -> float | None:
        exact = _exact(value)
        return float(exact) if exact is not None and low <= float(exact) <= high else None

    return Kind(f"a number from {low:g} to {high:g}", convert)


def milliseconds(low: int, high: int) -> Kind[int]:
    """A time is rounded to the nearest whole ms."""
    as_number = number(low, high)
    return Kind(as_number.accepts, lambda value, key: int(as_number(value, key) + 0.5))


def choice(*names: str) -> Kind[str]:
    def convert(value: object, key: str) -> str | None:
        if not isinstance(value, str):
            return None
        for name in names:
            if value.lower() == name.lower():
                return name
        raise ValueError(f"{key} cannot be {reprlib.repr(value)}: {suggestion(value, names)}")

    return Kind(f"one of {', '.join(names)}" if len(names) > 1 else names[0], convert)


def sequence(item: Parser[T], shortest: int, longest: int) -> Kind[tuple[T, ...]]:
    def convert(value: Any, key: str) -> tuple[T, ...] | None:
        is_list = isinstance(value, Sequence) and not isinstance(value, str)
        if not (is_list and shortest <= len(value) <= longest):
            return None
        return tuple(item(entry, f"{key}[{index}]") for index, entry in enumerate(value))

    count = f"{shortest} to {longest}" if shortest < longest else str(longest)
    return Kind(f"a list of {count} values in square brackets", convert)


def _boolean(value: object, _key: str) -> bool | None:
    word = str(value).lower() if isinstance(value, str | int | np.bool_) else None
    return word in _TRUE if word in _TRUE + _FALSE else None


def _text(value: object, _key: str) -> str | None:
    return (os.fspath(value) or None) if isinstance(value, str | os.PathLike) else None


boolean = Kind("true or false", _boolean)
text = Kind("a name or a path", _text)


_MS_IN_UNIT = {"ms": 1, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000, "d": 86_400_000}


def parse_time(value: object, key: str, bare_unit: str = "s") -> int:
    """Parses a time as Spark's settings have it, to ms."""
    text = str(value).strip().lower()
    amount = text.rstrip("dhimns")
    unit = _MS_IN_UNIT.get(text.removeprefix(amount) or bare_unit)
    exact = _exact(amount)
    if unit is None or exact is None or not 0 <= exact <= _core.MAX_TIME // unit:
        raise wrong_value(key, "a time such as 90s or 10m", value)
    return round(exact * unit)


def parse_max_wait(value: object, key: str) -> int | None:
    is_never = str(value).strip().lower() == "never"
    return None if is_never else parse_time(value, f"{key} (seconds, or never)")
