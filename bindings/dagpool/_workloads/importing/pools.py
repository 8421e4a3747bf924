"""Reads fairscheduler.xml as Spark does. A log names each query's pool, but not its weight."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from dagpool import _core
from dagpool._base.text import errors_from

Pools = dict[str, dict[str, Any]]  # Each pool has its entry of a workload file, by its name.

_MOST_BYTES = 4 << 20
_KEYS = {"schedulingMode": "mode", "weight": "weight", "minShare": "min_share"}
_LEAST_WEIGHT = 1e-6  # It stands for 0, with which a pool comes last.


def read_pools(path: Path, note: Callable[[str], None]) -> Pools:
    """`note` is told what Spark would ignore."""
    with path.open("rb") as file:
        source = file.read(_MOST_BYTES + 1)
    with errors_from(path):
        if len(source) > _MOST_BYTES:
            raise ValueError(f"a file of pools may have {_MOST_BYTES >> 20} MiB")
        try:
            root = ElementTree.fromstring(source.lstrip())
        except (ElementTree.ParseError, LookupError) as error:
            raise ValueError(f"not XML, as Spark's fairscheduler.xml is: {error}") from None

        def ignore(what: str) -> None:
            note(f"{path}: {what} is ignored, as it is by Spark")

        elements = [each for each in root.iter() if _tag(each).lower() == "pool"]
        if len(elements) > _core.MAX_POOLS or not (elements or _tag(root) == "allocations"):
            raise ValueError(
                f"it must have <allocations> with up to {_core.MAX_POOLS:,} <pool> elements"
            )
        pools = {}
        for element in elements:
            if _tag(element) != "pool":
                ignore(f"<{_tag(element)}>, which is not <pool>,")
            elif name := element.get("name"):
                pools[name] = _pool(name, element, ignore)
            else:
                ignore("a <pool> without a `name`")
    return pools


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _pool(name: str, element: ElementTree.Element, ignore: Callable[[str], None]) -> dict[str, Any]:
    pool: dict[str, Any] = {"name": name}
    for child in element:
        key, text = _KEYS.get(_tag(child)), (child.text or "").strip()
        if key == "mode" and text.lower() in ("fifo", "fair"):
            pool[key] = text.lower()
        elif (
            key
            and key != "mode"
            and re.fullmatch("[+-]?[0-9]{1,10}", text)
            and abs(int(text)) < 2**31
        ):
            if key == "weight" and int(text) < 0:
                raise ValueError(f"the weight of the pool {name} is negative")
            pool[key] = min(max(int(text), _LEAST_WEIGHT if key == "weight" else 0), 10**9)
        else:
            ignore(f"<{_tag(child)}>{text[:40]}</{_tag(child)}> in the pool {name}")
    return pool
