"""Frozen dataclasses as tables of settings: declaring a row, listing the rows, and setting values.

A field is either a setting, declared with `setting`, or a group, which holds a further dataclass.
Errors name the wrong key and the nearest right one.
"""

import dataclasses
import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from dagpool._base import parsers
from dagpool._base.classes import executor_classes
from dagpool._base.parsers import Kind, Parser

T = TypeVar("T")
# Parsed values by their dotted keys, such as "env.num_executors". It has only those that were set.
Given: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """What a table says about a setting, besides its name and its default."""

    parser: Parser[Any]
    help: str
    may_change_on_resume: bool
    instead_of: str | None  # Giving this setting a value clears that one, in the same group.
    sums_to: str | None = None  # That one is the sum of the counts of this one's entries.


def setting(default: T, parser: Parser[Any], help: str = "", *, instead_of: str | None = None) -> T:
    """Declares a dataclass field that `update` can set."""
    row = Row(parser, help, False, instead_of)
    return dataclasses.field(default=default, metadata={"row": row})


def adjustable(default: T, parser: Parser[Any], help: str) -> T:
    """Declares a setting that may change when a run is resumed."""
    return dataclasses.field(default=default, metadata={"row": Row(parser, help, True, None)})


# A field with this default takes its row from the engine's table; see `with_engine_rows`.
FROM_ENGINE: Any = object()


def with_engine_rows(rows: Iterable[Mapping[str, Any]]) -> Callable[[type[T]], type[T]]:
    """Gives a class a field for each row of one of the engine's tables. It goes below `dataclass`.

    The class needs to name a setting only if Python code reads it, so that mypy knows its type.
    """

    def add_fields(cls: type[T]) -> type[T]:
        annotations = inspect.get_annotations(cls)
        for row in rows:
            annotations.setdefault(row["name"], Any)
            setattr(cls, row["name"], setting_from(row))
        cls.__annotations__ = annotations
        return cls

    return add_fields


def setting_from(row: Mapping[str, Any]) -> Any:
    """Declares a field from a row of one of the engine's tables."""
    kind: Kind[Any]
    if row["kind"] == "boolean":
        kind = parsers.boolean
    elif row["kind"] == "choice":
        kind = parsers.choice(*row["choices"])
    elif row["kind"] == "number":
        kind = parsers.number(row["low"], row["high"])
    elif row["kind"] == "classes":
        kind = executor_classes
    elif row["kind"] == "pair":
        kind = parsers.sequence(parsers.number(row["low"], row["high"]), 2, 2)
    else:
        whole = {"integer": parsers.integer, "milliseconds": parsers.milliseconds}[row["kind"]]
        kind = whole(int(row["low"]), int(row["high"]))
    kind = parsers.optional(kind) if row.get("optional") else kind
    sums_to = "num_executors" if kind is executor_classes else None
    may_change = bool(row.get("may_change_on_resume"))
    own = Row(kind, row["help"], may_change, row.get("instead_of"), sums_to)
    return dataclasses.field(default=kind(row["default"], row["name"]), metadata={"row": own})


def _walk(settings: Any, prefix: str = "") -> Iterator[tuple[str, Row | None, Any]]:
    """Yields the dotted key, the row and the value of each field. A group has no row."""
    for field in dataclasses.fields(settings):
        row, value = field.metadata.get("row"), getattr(settings, field.name)
        yield prefix + field.name, row, value
        if row is None:
            yield from _walk(value, f"{prefix}{field.name}.")


def rows_of(settings: Any) -> dict[str, Row]:
    return {key: row for key, row, _ in _walk(settings) if row}


def values_of(settings: Any) -> Given:
    return {key: value for key, row, value in _walk(settings) if row}


def parse(table: Any, values: object, prefix: str = "", root: object = None) -> Given:
    """Parses a nested mapping by the rows of `table`, a group of `root`. Letter case is ignored."""
    if parsers.is_nothing(values):
        return {}
    if not isinstance(values, Mapping):
        group = prefix[:-1] or "the top level"
        raise parsers.wrong_value(group, "a group of 'key: value' lines", values)

    root = root or table
    rows = {prefix + field.name: field.metadata.get("row") for field in dataclasses.fields(table)}
    given: Given = {}
    for written, value in values.items():
        name = str(written).lower()
        if (key := prefix + name) not in rows:
            raise ValueError(f"there is no setting {prefix}{written}: {_hint(prefix, name, root)}")
        if row := rows[key]:
            given[key] = row.parser(value, key)
        else:
            given |= parse(getattr(table, name), value, f"{key}.", root)
    for key, value in list(given.items()):
        if value is not None and (row := rows.get(key)) and row.instead_of:
            if given.get(rival := prefix + row.instead_of) is not None:
                raise ValueError(f"give {key} or {rival}, not both")
            given[rival] = None
        if value and (row := rows.get(key)) and row.sums_to:
            total = sum(entry["count"] for entry in value)
            if (size := given.setdefault(whole := prefix + row.sums_to, total)) != total:
                raise ValueError(f"{whole} is {size}, but the counts in {key} add up to {total}")
    return given


def overridden(before: Any, value: Any) -> Any:
    """A new value replaces the one before, but a mapping adds to it."""
    are_mappings = isinstance(before, Mapping) and isinstance(value, Mapping)
    return {**before, **value} if are_mappings else value


def replace(settings: T, given: Given, prefix: str = "") -> T:
    """Copies the dataclass with those of the parsed values whose keys start with `prefix`."""
    untyped: Any = settings
    changes = {}
    for field in dataclasses.fields(untyped):
        key, before = prefix + field.name, getattr(settings, field.name)
        if "row" not in field.metadata:
            changes[field.name] = replace(before, given, f"{key}.")
        elif key in given:
            changes[field.name] = overridden(before, given[key])
    replaced: T = dataclasses.replace(untyped, **changes)
    return replaced


def update(settings: T, values: object) -> T:
    """Copies the dataclass with the values of a nested mapping."""
    return replace(settings, parse(settings, values))


def _hint(prefix: str, name: str, root: object) -> str:
    """Names the nearest key by its last part. Of equally near ones, it prefers the same group."""
    all_keys = [key for key, _, _ in _walk(root)]
    siblings = [key for key in all_keys if key.rpartition(".")[0] == prefix[:-1]]
    by_name = {key.rpartition(".")[2]: key for key in (*reversed(all_keys), *siblings)}
    nearest = difflib.get_close_matches(name[:200], by_name, n=1)
    if nearest:
        return f"did you mean {by_name[nearest[0]]}?"
    return f"the choices are {', '.join(siblings)}"
