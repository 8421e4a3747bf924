"""The paths in settings. A stored file names them from its own folder, so both can move."""

import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dagpool._base.schema import Given, replace, values_of
from dagpool._settings.table import Settings
from dagpool._settings.user_code import CODE_KEYS
from dagpool._signals.find import signal_path
from dagpool._workloads.find import is_built_in

# A scheduler or a piece of code is named like `cap:path.py:Class@path:greedy`.
_PATH_IN_NAME = re.compile(r"[^@:]+")

_Move = Callable[[str], str]


def _moved(values: Given, move: _Move, move_workload: _Move | None = None) -> Given:
    """Returns the values with each path that they hold replaced."""

    def in_name(found: re.Match[str]) -> str:
        return move(found[0]) if "/" in found[0] or found[0].endswith((".py", ".pt")) else found[0]

    def moved(key: str, value: Any) -> Any:
        if key == "trainer.mix":
            return tuple({own: moved(f"env.{own}", entry[own]) for own in entry} for entry in value)
        if not isinstance(value, str):
            return value
        if key in ("env.workload", "env.query_dir"):
            return value if is_built_in(value) else (move_workload or move)(value)
        if key == "env.signal":
            return move(value) if signal_path(value) else value
        if key in CODE_KEYS:
            return _PATH_IN_NAME.sub(in_name, value)
        return move(value) if key == "agent.state_dict_path" else value

    return {key: moved(key, value) for key, value in values.items()}


def with_paths_resolved(settings: Settings) -> Settings:
    """Names each file by its real place, because a link may come to lead elsewhere."""
    return replace(settings, _moved(values_of(settings), lambda name: str(_real(name) or name)))


def _real(name: str) -> Path | None:
    path = Path(name).expanduser()
    return path.resolve() if path.exists() else None


def with_paths_for(settings: Settings, folder: Path) -> Settings:
    """Names the files as a file in that folder should."""

    def relative(name: str) -> str:
        if not (path := _real(name)):
            return name
        own = os.path.relpath(path, folder.resolve())
        return own if own.startswith("../") else f"./{own}"

    return replace(settings, _moved(values_of(settings), relative))


def with_paths_from(given: Given, folder: Path) -> Given:
    """A path that starts with `./` or `../` is looked for from that folder first."""

    def beside(name: str) -> str:
        path = os.path.normpath(folder / name)
        return path if name.startswith(("./", "../")) and Path(path).exists() else name

    return _moved(given, beside)


def with_paths_found(settings: Settings, run: Path) -> Settings:
    """Finds a run's files, even if the run or its project has moved."""
    run = run.resolve()

    def find(name: str, by_any_end: bool = False) -> str:
        if not name.startswith(("/", "./", "../")):
            return name
        own = Path(os.path.normpath(run / name))
        parts = [part for part in Path(name).parts if part not in ("/", "..")]
        ends = (Path(*parts[first:]) for first in range(len(parts) if by_any_end else 0))
        places = (top / end for end in ends for top in (run, Path.cwd(), *run.parents))
        return str(next(filter(Path.exists, itertools.chain([own], places)), own))

    # Only a workload may be guessed at, because a checkpoint refuses a wrong one.
    return replace(settings, _moved(values_of(settings), find, lambda name: find(name, True)))
