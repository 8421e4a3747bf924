"""Reads and writes a task's result, and decides whether a stored one still counts."""

import itertools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base.files import remove_partials, write_file
from dagpool._sweep.digests import content_of, digest

FORMAT = 1
LOG = "log.txt"
# Built-in steps take these files from the folders of their inputs.
WORKLOAD, MODEL, CONFIG = HANDED_ON = ("workload.json", "model.pt", "config.yaml")
_RESULT, _EARLIER = "result.json", "earlier"
_INPUTS = ".inputs"  # It holds the fingerprints of the results that the folder's work began from.


@dataclass(frozen=True)
class Result:
    """What a task gave. The first release stored only the values."""

    values: dict[str, Any]
    files: dict[str, str]  # Each file that the task left has a digest, by its path in the folder.
    build: str | None = None  # This says which dagpool computed it, if that matters.

    @property
    def fingerprint(self) -> str:
        return digest([self.values, self.files])

    def spoilt_files(self, folder: Path) -> list[Path]:
        """Lists the files that are gone, and those that are handed on and have changed.

        Other files may change, because a function's own log often grows after it has returned.
        """
        return [
            path
            for name, content in self.files.items()
            if not (path := folder / name).is_file()
            or (name in HANDED_ON and content_of(path) != content)
        ]


def find_result(folder: Path, inputs: str) -> Result | None:
    """Returns a task's result if it still counts. `inputs` has the fingerprints of its inputs."""
    result = _read(folder)
    counts = result and _began_from(folder, inputs) and not result.spoilt_files(folder)
    return result if counts else None


def prepare_folder(folder: Path, inputs: str, restores_files: bool) -> None:
    """Sets aside the work in a task's folder, unless the task can go on from it.

    It can after an interruption. With `restores_files`, it also can if it has only lost files.
    """
    remove_partials(folder)
    result = _read(folder)
    spoilt = result.spoilt_files(folder) if result else []
    if restores_files:
        spoilt = [path for path in spoilt if path.exists()]
    if spoilt or not _began_from(folder, inputs):
        start_afresh(folder)
    (folder / _RESULT).unlink(missing_ok=True)  # It would not match the files of a retry.
    if inputs:
        write_file(folder / _INPUTS, inputs)


def start_afresh(folder: Path) -> None:
    """Sets a task's work aside. The result goes last, so an interrupted move is done again."""
    work = [*_work_in(folder), folder / _RESULT]
    set_aside(folder, [path for path in work if path.is_symlink() or path.exists()])


def set_aside(folder: Path, paths: Iterable[Path]) -> Path:
    """Moves files to the first free `earlier/N` in the folder, and returns that."""
    places = (folder / _EARLIER / str(number) for number in itertools.count(1))
    earlier = next(place for place in places if not place.exists())
    earlier.mkdir(parents=True)
    for path in paths:
        path.rename(earlier / path.name)
    return earlier


def files_left(folder: Path, only_handed_on: bool) -> dict[str, str]:
    """Returns the digests of the files that a task has left, for its `Result`."""
    if only_handed_on:
        paths = [folder / name for name in HANDED_ON]
    else:
        paths = _work_in(folder)
        paths += [inner for path in paths if not path.is_symlink() for inner in path.rglob("*")]
    files = sorted(filter(Path.is_file, paths))
    return {str(path.relative_to(folder)): content_of(path) for path in files}


def write_result(folder: Path, run: str, params: Mapping[str, Any], result: Result) -> None:
    record = {"format": FORMAT, "run": run, "params": params, "result": result.values}
    record |= {"files": result.files, "build": result.build}
    write_file(folder / _RESULT, json.dumps(record, indent=2) + "\n")


def _work_in(folder: Path) -> list[Path]:
    """Lists what the task itself has put in its folder."""
    return [path for path in folder.iterdir() if path.name not in (LOG, _RESULT, _EARLIER, _INPUTS)]


def _began_from(folder: Path, inputs: str) -> bool:
    try:
        return (folder / _INPUTS).read_bytes() == inputs.encode()
    except FileNotFoundError:  # The task is new, has no inputs, or is from the first release.
        return True


def _read(folder: Path) -> Result | None:
    """Returns None if the result is missing or damaged."""
    try:
        record = json.loads((folder / _RESULT).read_bytes())
        version = int(record["format"])
        if version <= FORMAT:
            files = dict(record.get("files", {}))
            return Result(dict(record["result"]), files, record.get("build"))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    raise ValueError(f"{folder / _RESULT} has format {version}, which needs a newer dagpool")
