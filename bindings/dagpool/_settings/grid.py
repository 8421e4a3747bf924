"""Turns settings that are given as lists into a grid of scenarios."""

import itertools
import json
import math
from collections.abc import Mapping
from typing import NamedTuple

from dagpool._base.schema import Given
from dagpool._settings.config import merged, parse_dotted

MAX_CELLS = 1000


class Cell(NamedTuple):
    labels: dict[str, str]  # These are the values that make it differ, as they were written.
    given: Given


def values_listed(key: str, value: object) -> list[object] | None:
    """Returns the values that a list stands for, or None unless the setting needs just one."""
    if hasattr(value, "tolist") or isinstance(value, range):
        value = list(value) if isinstance(value, range) else value.tolist()
    listed = value.split(",") if isinstance(value, str) and "," in value else value
    is_list = isinstance(listed, list | tuple) and len(listed) > 0
    if not (is_list and key.lower().startswith("env.")) or _parses(key, value):
        return None
    assert isinstance(listed, list | tuple)
    return list(listed) if _parses(key, listed[0]) else None


def _parses(key: str, value: object) -> bool:
    try:
        parse_dotted({key: value})
    except ValueError:
        return False
    return True


def label_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def cells_of(given: Given, axes: Mapping[str, list[object]]) -> list[Cell]:
    """Lays each combination of the axes' values over what is given. The last changes fastest."""
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise ValueError(f"that is {count:,} scenarios, and the limit is {MAX_CELLS:,}")
    points = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return [
        Cell(
            {key.lower().removeprefix("env."): label_of(own) for key, own in point.items()},
            merged(given, parse_dotted(point)),
        )
        for point in points
    ]
