"""`Workload`: the content of a workload file, on disk or in memory."""

import collections
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dagpool import _workload_format
from dagpool._files import replacing

MAX_BYTES = 512 << 20
_IN_MEMORY = "(in memory)"


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} has no place in it")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = collections.Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:200]!r} is given twice in one object")
    return fields


def _parse_json(source: bytes, name: str) -> object:
    try:
        if len(source) > MAX_BYTES:
            raise ValueError(f"a workload may take {MAX_BYTES >> 20} MiB at most")
        return json.loads(source, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: {error.msg}"
        if error.pos == 0 or b'"Event"' in source[:100]:
            problem += "; if it is a log or a trace, convert it with `dagpool workload import`"
        raise ValueError(f"{name}: not a workload in JSON: {problem}") from None
    except UnicodeDecodeError:
        raise ValueError(
            f"{name}: not UTF-8 text; if it is a log or a trace, convert it with "
            "`dagpool workload import`"
        ) from None
    except RecursionError:
        raise ValueError(f"{name}: nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


class Workload:
    """Job templates, for every `workload=`. It never changes, and pickles with its content.

    Args:
        content: What a workload file holds (docs/workloads.md), as dicts, lists and arrays.
    """

    def __init__(self, content: Mapping[str, Any]) -> None:
        if not isinstance(content, Mapping):
            raise ValueError("a Workload takes a dict with `templates`; Workload.load takes a path")
        if "format" not in (str(key).lower() for key in content):
            content = {"format": _workload_format.FORMAT, **content}
        try:
            source = json.dumps(content, default=_plain)
        except (TypeError, RecursionError) as error:
            raise ValueError(f"not a workload: {error}") from None
        self._build(source.encode(), _IN_MEMORY)

    def _build(self, source: bytes, name: str) -> None:
        self._source = source
        self._native, self._env = _workload_format.build(_parse_json(source, name), name)

    @classmethod
    def _from_json(cls, source: bytes, name: str = _IN_MEMORY) -> "Workload":
        workload = cls.__new__(cls)
        workload._build(source, name)
        return workload

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Workload":
        """Reads a workload file."""
        path = Path(path).expanduser()
        with path.open("rb") as file:
            return cls._from_json(file.read(MAX_BYTES + 1), str(path.absolute()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a workload file, whole or not at all."""
        with replacing(Path(path).expanduser()) as partial:
            partial.write_bytes(self._source)

    def to_dict(self) -> dict[str, Any]:
        """A copy of its content, to change and make another from."""
        content: dict[str, Any] = json.loads(self._source)
        return content

    def __repr__(self) -> str:
        return f"<Workload {self._native.name}: {self._native.num_templates:,} templates>"

    def __deepcopy__(self, _memo: object) -> "Workload":
        return self

    def __getstate__(self) -> tuple[bytes, str]:
        return self._source, self._native.name

    def __setstate__(self, state: tuple[bytes, str]) -> None:
        self._build(*state)
