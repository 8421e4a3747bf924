"""Stores results by key. A task has a folder of its own, and is done once that holds a result."""

import contextlib
import fcntl
import hashlib
import json
import os
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base.files import write_file
from dagpool._sweep.actions import Action
from dagpool._sweep.workflow import Step

FORMAT = 1
_RESULT = "result.json"
_MOST_HASHED = 1 << 28  # Files of more bytes than this are known by their size and time.


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def plain(value: Any) -> Any:
    """Converts to strict JSON: NumPy's values to Python's, paths to text, NaN and inf to null."""

    def convert(other: Any) -> Any:
        if isinstance(other, Path):
            return str(other)
        if hasattr(other, "tolist"):
            return other.tolist()
        raise TypeError(f"a result holds only what JSON can, not a {type(other).__name__}")

    return json.loads(json.dumps(value, default=convert), parse_constant=lambda _: None)


def read_result(folder: Path) -> dict[str, Any] | None:
    """Returns a task's result, or None if it is missing or damaged and must be computed again."""
    try:
        record = json.loads((folder / _RESULT).read_bytes())
        version, result = int(record["format"]), dict(record["result"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    if version > FORMAT:
        raise ValueError(f"{folder / _RESULT} has format {version}, which needs a newer dagpool")
    return result


def _files_under(top: Path) -> Iterator[Path]:
    """Yields a folder's files. It follows links, as the readers of logs and traces do."""
    seen = set()
    for folder, inner, names in os.walk(top, followlinks=True):
        inner.sort()
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))


def _content_of(path: Path) -> str:
    files = list(_files_under(path)) if path.is_dir() else [path]
    statuses = [file.stat() for file in files]
    small = sum(status.st_size for status in statuses) <= _MOST_HASHED
    marks = [
        hashlib.sha256(file.read_bytes()).hexdigest()
        if small
        else [status.st_size, status.st_mtime_ns]
        for file, status in zip(files, statuses, strict=True)
    ]
    return digest([[str(file.relative_to(path.parent)) for file in files], marks])


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._files: dict[str, dict[Path, str]] = {}

    def files_for(self, step: Step, params: Mapping[str, Any]) -> dict[Path, str]:
        """Returns the files that a task reads, each with its digest when first asked for."""
        naming = step.action.file_params(params)
        if (key := digest([step.action.run, naming])) not in self._files:
            self._files[key] = {path: _content_of(path) for path in step.action.files_read(naming)}
        return self._files[key]

    def folder_for(self, step: Step, params: Mapping[str, Any], inputs: Mapping[str, Path]) -> Path:
        """Returns a task's folder, named after all that its result depends on."""
        files = list(self.files_for(step, params).values())
        sources = {name: folder.name for name, folder in inputs.items()}
        code = [step.action.run, step.action.code_version, step.version]
        return self.root / digest([code, params, files, sources])


@dataclass(frozen=True)
class TaskSpec:
    """All that a worker needs to know of a task."""

    action: Action
    params: Mapping[str, Any]
    inputs: Mapping[str, Mapping[str, Any]]
    folder: Path
    files: Mapping[Path, str]

    def carry_out(self, threads: int) -> dict[str, Any] | str:
        """Runs the task, and returns its result or a text that says what went wrong."""
        if not self.folder.is_dir():
            return f"this worker does not see {self.folder}: all nodes must share that storage"
        with (
            (self.folder / "log.txt").open("a", buffering=1) as log,
            contextlib.redirect_stdout(log),
            contextlib.redirect_stderr(log),
        ):
            # The log is locked because an earlier attempt may still be dying, or another sweep be
            # at the same task.
            with contextlib.suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(log, fcntl.LOCK_EX)
            try:
                stored = read_result(self.folder)
                return self._compute(threads) if stored is None else stored
            except (Exception, SystemExit) as error:  # The user's function can raise anything.
                traceback.print_exc()
                return f"{type(error).__name__}: {error}"

    def _compute(self, threads: int) -> dict[str, Any]:
        for path, content in self.files.items():
            if _content_of(path) != content:
                raise RuntimeError(f"{path} has changed since the sweep began: run it again")
        result: dict[str, Any] = plain(
            dict(self.action(self.inputs, plain(self.params), self.folder, threads))
        )
        record = {"format": FORMAT, "run": self.action.run, "params": self.params, "result": result}
        write_file(self.folder / _RESULT, json.dumps(record, indent=2) + "\n")
        return result
