"""Frozen dataclasses as tables of settings: declaring a row, listing the rows, and setting values.

A field is either a setting, declared with `setting`, or a group, which holds a further dataclass.
Errors name the wrong key and the nearest right one.
"""

import dataclasses
import difflib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from dagpool._base.parsers import (
    Kind,
    Parser,
    boolean,
    choice,
    integer,
    is_nothing,
    milliseconds,
    number,
    optional,
    sequence,
    wrong_value,
)

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """What a table says about a setting, besides its name and its default."""

    parser: Parser[Any]
    help: str
    may_change_on_resume: bool
    instead_of: str | None  # Giving this setting a value clears that one, in the same group.


def setting(
    default: T,
    parser: Parser[Any],
    help: str = "",
    *,
    may_change_on_resume: bool = False,
    instead_of: str | None = None,
) -> T:
    """Declares a dataclass field that `update` can set."""
    row = Row(parser, help, may_change_on_resume, instead_of)
    return dataclasses.field(default=default, metadata={"row": row})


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
        kind = boolean
    elif row["kind"] == "choice":
        kind = choice(*row["choices"])
    elif row["kind"] == "number":
        kind = number(row["low"], row["high"])
    elif row["kind"] == "pair":
        kind = sequence(number(row["low"], row["high"]), 2, 2)
    else:
        whole = {"integer": integer, "milliseconds": milliseconds}[row["kind"]]
        kind = whole(int(row["low"]), int(row["high"]))
    kind = optional(kind) if row.get("optional") else kind
    return setting(
        kind(row["default"], row["name"]),
        kind,
        row["help"],
        may_change_on_resume=bool(row.get("may_change_on_resume")),
        instead_of=row.get("instead_of") or None,
    )


def _walk(settings: Any, prefix: str = "") -> Iterator[tuple[str, Row | None, Any]]:
    """Yields the dotted key, the row and the value of each field. A group has no row."""
    for field in dataclasses.fields(settings):
        row, value = field.metadata.get("row"), getattr(settings, field.name)
        yield prefix + field.name, row, value
        if row is None:
            yield from _walk(value, f"{prefix}{field.name}.")


def rows_of(settings: Any) -> dict[str, Row]:
    return {key: row for key, row, _ in _walk(settings) if row}


def values_of(settings: Any) -> dict[str, Any]:
    return {key: value for key, row, value in _walk(settings) if row}


def update(settings: T, values: object) -> T:
    """Copies the dataclass with the values of a nested mapping. Letter case is ignored."""
    return _update(settings, values, "", settings)


def _update(group: T, values: object, prefix: str, root: object) -> T:
    if is_nothing(values):
        return group
    if not isinstance(values, Mapping):
        raise wrong_value(prefix[:-1] or "the top level", "a group of 'key: value' lines", values)

    untyped: Any = group
    rows = {field.name: field.metadata.get("row") for field in dataclasses.fields(untyped)}
    changes: dict[str, Any] = {}
    for given, value in values.items():
        name = str(given).lower()
        if name not in rows:
            raise ValueError(f"there is no setting {prefix}{given}: {_hint(prefix, name, root)}")
        if row := rows[name]:
            if isinstance(before := getattr(group, name), Mapping) and isinstance(value, Mapping):
                value = {**before, **value}
            changes[name] = row.parser(value, prefix + name)
        else:
            changes[name] = _update(getattr(group, name), value, f"{prefix}{name}.", root)
    for name, value in list(changes.items()):
        if value is not None and (row := rows[name]) and row.instead_of:
            if changes.get(row.instead_of) is not None:
                raise ValueError(f"give {prefix}{name} or {prefix}{row.instead_of}, not both")
            changes[row.instead_of] = None
    updated: T = dataclasses.replace(untyped, **changes)
    return updated


def _hint(prefix: str, name: str, root: object) -> str:
    """Names the nearest key by its last part. Of equally near ones, it prefers the same group."""
    all_keys = [key for key, _, _ in _walk(root)]
    siblings = [key for key in all_keys if key.rpartition(".")[0] == prefix[:-1]]
    by_name = {key.rpartition(".")[2]: key for key in (*reversed(all_keys), *siblings)}
    nearest = difflib.get_close_matches(name[:200], by_name, n=1)
    if nearest:
        return f"did you mean {by_name[nearest[0]]}?"
    return f"the choices are {', '.join(siblings)}"
