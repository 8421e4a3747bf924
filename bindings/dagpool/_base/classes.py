"""Classes of executors, as the setting `classes` holds them: a dict for each."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.text import suggestion

Classes = tuple[dict[str, Any], ...]


def _name(value: object, key: str) -> str:
    name = str(value) if isinstance(value, str | int) else ""
    if not (0 < len(name) <= 200 and name.isprintable()):
        raise parsers.wrong_value(key, "1 to 200 printable characters", value)
    return name


_KEYS: dict[str, parsers.Parser[Any]] = {
    "name": _name,
    "count": parsers.integer(1, _core.MAX_EXECUTORS),
    "memory": parsers.optional(parsers.number(1e-9, 1e18)),
    "speed": parsers.number(1e-6, 1e6),
    "watts": parsers.optional(parsers.number(0, 1e9)),
    "price": parsers.optional(parsers.number(0, 1e9)),
}


def _one_class(value: object, key: str) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise parsers.wrong_value(key, "a group such as {name: large, count: 4}", value)
    given = {str(name).lower(): own for name, own in value.items()}
    for name in given.keys() - _KEYS.keys():
        raise ValueError(f"there is no setting {key}.{name}: {suggestion(name, _KEYS)}")
    given = {"name": None, "count": None, "memory": None, "speed": 1} | given
    parsed = {name: parse(given.get(name), f"{key}.{name}") for name, parse in _KEYS.items()}
    return {name: own for name, own in parsed.items() if own is not None or name == "memory"}


def _classes(value: object, key: str) -> Classes | None:
    listed = parsers.sequence(_one_class, 0, _core.MAX_CLASSES)
    return () if parsers.is_nothing(value) else listed.convert(value, key)


executor_classes = parsers.Kind(f"a list of up to {_core.MAX_CLASSES} groups", _classes)


def resized(classes: Sequence[Mapping[str, Any]], size: int) -> Classes:
    """Shares `size` executors out in proportion to the counts. Each class keeps at least one."""
    if size < len(classes):
        raise ValueError(f"num_executors is {size}, which is too few for {len(classes)} classes")
    counts = [1] * len(classes)
    claims = sorted((1.5 / own["count"], at) for at, own in enumerate(classes))
    for _ in range(size - len(classes)):  # This is the method of Sainte-Laguë.
        counts[at := claims[0][1]] += 1
        heapq.heapreplace(claims, ((counts[at] + 0.5) / classes[at]["count"], at))
    return tuple({**own, "count": count} for own, count in zip(classes, counts, strict=True))
