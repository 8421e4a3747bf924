"""Reads Spark's fairscheduler.xml. A log names each query's pool, but not the pool's weight."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.text import errors_from

Pools = dict[str, dict[str, Any]]  # Each pool has its entry of a workload file, by its name.

_MOST_BYTES = 4 << 20
_SETTINGS: dict[str, tuple[str, parsers.Parser[Any]]] = {
    "schedulingmode": ("mode", parsers.choice("fifo", "fair")),
    "weight": ("weight", parsers.integer(1, 10**9)),
    "minshare": ("min_share", parsers.integer(0, 10**9)),
}


def read_pools(path: Path) -> Pools:
    with path.open("rb") as file:
        source = file.read(_MOST_BYTES + 1)
    with errors_from(path):
        if len(source) > _MOST_BYTES:
            raise ValueError(f"a file of pools may have {_MOST_BYTES >> 20} MiB")
        try:
            root = ElementTree.fromstring(source.lstrip())
        except (ElementTree.ParseError, LookupError) as error:
            raise ValueError(f"not XML, as Spark's fairscheduler.xml is: {error}") from None
        pools = [_pool(element) for element in root if element.tag.lower() == "pool"]
        if not 1 <= len(pools) <= _core.MAX_POOLS:
            raise ValueError(f"it must have 1 to {_core.MAX_POOLS:,} <pool> elements")
    return {pool["name"]: pool for pool in pools}


def _pool(element: ElementTree.Element) -> dict[str, Any]:
    name = {key.lower(): value for key, value in element.items()}.get("name")
    if not name:
        raise ValueError("a <pool> has no name")
    pool = {"name": name}
    for child in element:
        if child.tag.lower() in _SETTINGS and (text := (child.text or "").strip()):
            key, parse = _SETTINGS[child.tag.lower()]
            pool[key] = parse(text, f"the {child.tag} of the pool {name}")
    return pool
