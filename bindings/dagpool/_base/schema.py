"""Checks settings against dataclasses, with errors that name the key and the nearest right one.

A setting may come as text (from a file or the command line) or as a Python value. Each field says
how it is parsed, so `3e-4` is a number where a number belongs and `no` is text where text does.
"""

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any, TypeVar

from dagpool._base.parsers import Parser, _wrong, is_nothing

T = TypeVar("T")


def setting(default: T, parser: Parser[Any], *, instead_of: str | None = None) -> T:
    """A dataclass field that `update` can set. Any other must hold a further dataclass.

    Giving it a value clears the field that it stands `instead_of`.
    """
    return dataclasses.field(default=default, metadata={"parser": parser, "rival": instead_of})


def _keys(settings: Any, prefix: str) -> list[str]:
    keys = []
    for field in dataclasses.fields(settings):
        keys.append(prefix + field.name)
        if "parser" not in field.metadata:
            keys += _keys(getattr(settings, field.name), f"{prefix}{field.name}.")
    return keys


def update(settings: T, values: object) -> T:
    """A copy of the dataclass with the given values, a nested mapping. Letter case is ignored."""
    return _update(settings, values, "", _keys(settings, ""))


def _update(settings: T, values: object, prefix: str, all_keys: list[str]) -> T:
    if is_nothing(values):
        return settings
    if not isinstance(values, Mapping):
        raise _wrong(prefix[:-1] or "the top level", "a group of 'key: value' lines", values)

    section: Any = settings
    fields = {field.name: field for field in dataclasses.fields(section)}
    changes: dict[str, Any] = {}
    for given, value in values.items():
        name = str(given).lower()
        if name not in fields:
            raise ValueError(
                f"there is no setting {prefix}{given}: {_hint(prefix, name, all_keys)}"
            )
        if parser := fields[name].metadata.get("parser"):
            changes[name] = parser(value, prefix + name)
        else:
            changes[name] = _update(getattr(settings, name), value, f"{prefix}{name}.", all_keys)
    for name, value in list(changes.items()):
        if value is not None and (rival := fields[name].metadata.get("rival")):
            if changes.get(rival) is not None:
                raise ValueError(f"give {prefix}{name} or {prefix}{rival}, not both")
            changes[rival] = None
    updated: T = dataclasses.replace(section, **changes)
    return updated


def _hint(prefix: str, name: str, all_keys: list[str]) -> str:
    """The nearest key by its last part; of equally near ones, the one in the same section."""
    siblings = [key for key in all_keys if key.rpartition(".")[0] == prefix[:-1]]
    by_name = {key.rpartition(".")[2]: key for key in (*reversed(all_keys), *siblings)}
    nearest = difflib.get_close_matches(name[:200], by_name, n=1)
    if nearest:
        return f"did you mean {by_name[nearest[0]]}?"
    return f"the choices are {', '.join(siblings)}"
