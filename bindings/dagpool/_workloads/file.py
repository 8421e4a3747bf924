"""`Workload`: the content of a workload file, on disk or in memory."""

import codecs
import contextlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from dagpool import _core
from dagpool._base.files import remove_partials, short_path, write_file
from dagpool._workloads import family, instances, tpch
from dagpool._workloads.instances import generated

_IN_MEMORY = "(in memory)"
_PUBLIC = re.compile("ta(0[1-9]|[1-7][0-9]|80)|mk(0[1-9]|10)", re.IGNORECASE)
_CHOICES = {row["name"]: row["choices"] for row in _core.ENV_SETTINGS if row["kind"] == "choice"}


def is_built_in_file(name: object) -> bool:
    """Says whether it names a generated workload or a public instance, which behave as files do."""
    return family.member_of(name) is not None or (
        isinstance(name, str) and bool(generated.NAME.fullmatch(name) or _PUBLIC.fullmatch(name))
    )


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} has no place in it")


def _as_utf8(source: bytes) -> bytes:
    """Converts the UTF-16 that Windows writes. The reader refuses what is too long or no text."""
    encoding = json.detect_encoding(source)
    if not encoding.startswith("utf-8") and len(source) <= _core.MAX_WORKLOAD_BYTES:
        with contextlib.suppress(UnicodeError):
            return source.decode(encoding).encode()
    return source


def _as_traces(templates: object) -> bytes:
    """This kind gives the episodes of the folder that it came from, as resuming needs it to."""
    return msgspec.json.encode({"format": 1, "kind": "traces", "templates": templates})


class Workload:
    """A set of job templates, for any `workload=`. It never changes, and pickles with its content.

    Args:
        content: What a workload file holds (docs/workloads.md), as dicts, lists and arrays.
    """

    def __init__(self, content: Mapping[str, Any]) -> None:
        if not isinstance(content, Mapping):
            raise ValueError("a Workload takes a dict with `templates`; Workload.load takes a path")
        if "format" not in (str(key).lower() for key in content):
            content = {"format": _core.WORKLOAD_FORMAT, **content}
        try:
            source = json.dumps(content, default=_plain)
        except (TypeError, RecursionError) as error:
            raise ValueError(f"not a workload: {error}") from None
        self._build(source.encode(), _IN_MEMORY)

    def _build(self, source: bytes, name: str) -> None:
        self._source = source
        self._native, env, classes = _core.read_workload(_as_utf8(source), name)
        self._env: dict[str, Any] = {
            key: _CHOICES[key][at] if key in _CHOICES else at for key, at in env
        }
        if classes:
            self._env["classes"] = classes

    @classmethod
    def _from_json(cls, source: bytes, name: str = _IN_MEMORY) -> "Workload":
        workload = cls.__new__(cls)
        workload._build(source, name)
        return workload

    @classmethod
    def _of_instance(cls, instance: instances.Instance, name: str = _IN_MEMORY) -> "Workload":
        return cls._from_json(msgspec.json.encode(instance.content()), name)

    @classmethod
    def _built_in(cls, word: str) -> "Workload":
        if generated.NAME.fullmatch(word):
            return cls._of_instance(generated.generate(word), word)
        if _PUBLIC.fullmatch(word):
            from dagpool._workloads.download import fetch_instance  # pooch is slow to import.

            return cls._of_instance(instances.read_instance(fetch_instance(word)), word)
        if (member := family.member_of(word)) is None:
            return cls._from_json(_as_traces("synthetic"))
        return cls._from_json(json.dumps(family.generate(member)).encode(), word)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Workload":
        """Reads a workload file, an instance, a folder of traces, or a built-in one by its name.

        The result gives the same episodes and defaults as that path or name does in `workload=`.
        But here, a file named `tpch` or `synthetic` wins over the built-in name.
        """
        word = path.lower() if isinstance(path, str) and not Path(path).is_file() else ""
        if word == "synthetic" or is_built_in_file(word):
            return cls._built_in(word)
        path = tpch.default_folder() if word == "tpch" else Path(path).expanduser()
        if path.is_dir():
            return cls._from_json(_as_traces(tpch.read_templates(path)), tpch.name_of(path))
        if instances.is_instance(path):
            return cls._of_instance(instances.read_instance(path), short_path(path))
        with path.open("rb") as file:
            return cls._from_json(file.read(_core.MAX_WORKLOAD_BYTES + 1), short_path(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a workload file, whole or not at all. The C++ library reads it too."""
        remove_partials((target := Path(path).expanduser()).parent)
        write_file(target, self._source)

    def to_dict(self) -> dict[str, Any]:
        """Returns a copy of its content, to change and make another workload from."""
        content: dict[str, Any] = json.loads(self._source)
        return content

    def _utf8(self) -> bytes:
        return _as_utf8(self._source).removeprefix(codecs.BOM_UTF8)

    def __repr__(self) -> str:
        return f"<Workload {self._native.name}: {self._native.num_templates:,} templates>"

    def __deepcopy__(self, _memo: object) -> "Workload":
        return self

    def __getstate__(self) -> tuple[bytes, str]:
        return self._source, self._native.name

    def __setstate__(self, state: tuple[bytes, str]) -> None:
        self._build(*state)
