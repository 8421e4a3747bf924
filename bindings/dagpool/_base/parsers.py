"""x"""

import numbers
import os
import reprlib
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

import numpy as np

from dagpool._base.text import suggestion

T = TypeVar("T")
Parser = Callable[[Any, str], T]  # (value, its key) -> parsed value; raises ValueError


def _wrong(key: str, wanted: str, value: object) -> ValueError:
    return ValueError(f"{key} must be {wanted}, not {reprlib.repr(value)}")


def _exact(value: object) -> Decimal | None:
    """The value if it is a finite number. A Decimal holds any seed and any float exactly."""
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return None
    try:
        if not isinstance(value, str):
            value = int(value) if isinstance(value, numbers.Integral) else float(value)
        parsed = Decimal(value)
    except InvalidOperation:
        return None
    return parsed if parsed.is_finite() else None


def integer(low: int, high: int) -> Parser[int]:
    def parse(value: object, key: str) -> int:
        parsed = _exact(value)
        if parsed is None or not low <= parsed <= high or parsed != int(parsed):
            raise _wrong(key, f"a whole number from {low} to {high}", value)
        return int(parsed)

    return parse


def number(low: float, high: float) -> Parser[float]:
    def parse(value: object, key: str) -> float:
        parsed = _exact(value)
        if parsed is None or not low <= float(parsed) <= high:
            raise _wrong(key, f"a number from {low:g} to {high:g}", value)
        return float(parsed)

    return parse


def milliseconds(low: int, high: int) -> Parser[int]:
    """A time, rounded to the nearest whole ms."""
    as_number = number(low, high)
    return lambda value, key: int(as_number(value, key) + 0.5)


def boolean(value: object, key: str) -> bool:
    word = str(value).lower() if isinstance(value, str | int | np.bool_) else None
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise _wrong(key, "true or false", value)
    return word in ("true", "yes", "on", "1")


def text(value: object, key: str) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise _wrong(key, "a name or a path", value)
    return os.fspath(value)


def choice(*names: str) -> Parser[str]:
    def parse(value: object, key: str) -> str:
        if not isinstance(value, str):
            raise _wrong(key, f"one of {', '.join(names)}", value)
        for name in names:
            if value.lower() == name.lower():
                return name
        raise ValueError(f"{key} cannot be {reprlib.repr(value)}: {suggestion(value, names)}")

    return parse


def sequence(item: Parser[T], shortest: int, longest: int) -> Parser[tuple[T, ...]]:
    def parse(value: object, key: str) -> tuple[T, ...]:
        is_list = isinstance(value, Sequence) and not isinstance(value, str)
        if not (is_list and isinstance(value, Sequence) and shortest <= len(value) <= longest):
            count = f"{shortest} to {longest}" if shortest < longest else str(longest)
            raise _wrong(key, f"a list of {count} values in square brackets", value)
        return tuple(item(entry, f"{key}[{index}]") for index, entry in enumerate(value))

    return parse


def is_nothing(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.lower() in ("", "~", "null", "none"))


def optional(parser: Parser[T]) -> Parser[T | None]:
    return lambda value, key: None if is_nothing(value) else parser(value, key)
