"""Gives each task a folder in the store, named by its key, and carries the task out there."""

import contextlib
import fcntl
import json
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._sweep import results
from dagpool._sweep.actions import Action
from dagpool._sweep.digests import content_of, digest
from dagpool._sweep.results import Result
from dagpool._sweep.workflow import Step


def plain(value: Any) -> Any:
    """Converts to strict JSON: NumPy's values to Python's, paths to text, NaN and inf to null."""

    def convert(other: Any) -> Any:
        if isinstance(other, Path):
            return str(other)
        if hasattr(other, "tolist"):
            return other.tolist()
        raise TypeError(f"a result holds only what JSON can, not a {type(other).__name__}")

    return json.loads(json.dumps(value, default=convert), parse_constant=lambda _: None)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._files: dict[str, dict[Path, str]] = {}

    def files_for(self, step: Step, params: Mapping[str, Any]) -> dict[Path, str]:
        """Returns the files that a task reads, each with its digest when first asked for."""
        naming = step.action.file_params(params)
        if (key := digest([step.action.run, naming])) not in self._files:
            self._files[key] = {path: content_of(path) for path in step.action.files_read(naming)}
        return self._files[key]

    def folder_for(self, step: Step, params: Mapping[str, Any], inputs: Mapping[str, Path]) -> Path:
        """Returns a task's folder, named after all that its result depends on."""
        files = list(self.files_for(step, params).values())
        sources = {name: folder.name for name, folder in inputs.items()}
        code = [step.action.run, step.action.code_version, step.version]
        code += filter(None, [step.action.build])
        return self.root / digest([code, params, files, sources])


@dataclass(frozen=True)
class TaskSpec:
    """All that a worker needs to know of a task."""

    action: Action
    params: Mapping[str, Any]
    inputs: Mapping[str, Mapping[str, Any]]
    fingerprints: str  # These are the fingerprints of the inputs' results.
    folder: Path
    files: Mapping[Path, str]

    def carry_out(self, threads: int) -> Result | str:
        """Runs the task, and returns its result or a text that says what went wrong."""
        if not self.folder.is_dir():
            return f"this worker does not see {self.folder}: all nodes must share that storage"
        with (
            (self.folder / results.LOG).open("a", buffering=1) as log,
            contextlib.redirect_stdout(log),
            contextlib.redirect_stderr(log),
        ):
            # The log is locked because an earlier attempt may still be dying, or another sweep be
            # at the same task.
            with contextlib.suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(log, fcntl.LOCK_EX)
            try:
                return results.find_result(self.folder, self.fingerprints) or self._compute(threads)
            except (Exception, SystemExit) as error:  # The user's function can raise anything.
                traceback.print_exc()
                return f"{type(error).__name__}: {error}"

    def _compute(self, threads: int) -> Result:
        for path, content in self.files.items():
            if content_of(path) != content:
                raise RuntimeError(f"{path} has changed since the sweep began: run it again")
        action, folder = self.action, self.folder
        # Training writes its model and configuration again from its last checkpoint.
        results.prepare_folder(folder, self.fingerprints, restores_files=action.run == "train")
        values = plain(dict(action(self.inputs, plain(self.params), folder, threads)))
        files = results.files_left(folder, only_handed_on=action.is_built_in)
        result = Result(values, files, action.build)
        results.write_result(folder, action.run, self.params, result)
        return result
