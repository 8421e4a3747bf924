"""The paths in settings. A stored file names them from its own folder, so both can move."""

import dataclasses
import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dagpool._settings.table import Settings
from dagpool._workloads.find import is_built_in

# A scheduler or a piece of code is named like `path.py:Class@path:greedy`.
_PATH_IN_NAME = re.compile(r"(?:^|(?<=@))[^@:]+")


def _with_paths(
    settings: Settings,
    move: Callable[[str], str],
    move_workload: Callable[[str], str] | None = None,
) -> Settings:
    def of_workload(name: Any) -> Any:
        is_path = isinstance(name, str) and not is_built_in(name)
        return (move_workload or move)(name) if is_path else name

    def of_name(name: Any) -> Any:
        def moved(found: re.Match[str]) -> str:
            return (
                move(found[0]) if "/" in found[0] or found[0].endswith((".py", ".pt")) else found[0]
            )

        return _PATH_IN_NAME.sub(moved, name) if isinstance(name, str) else name

    def in_section(section: Any, **converters: Callable[[Any], Any]) -> Any:
        changes = {key: convert(getattr(section, key)) for key, convert in converters.items()}
        return dataclasses.replace(section, **changes)

    def of_mix(mix: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
        return tuple(
            {
                key: of_workload(value) if key == "workload" else value
                for key, value in entry.items()
            }
            for entry in mix
        )

    return Settings(
        in_section(settings.trainer, mix=of_mix, teacher=of_name, loss=of_name),
        in_section(
            settings.agent,
            agent_cls=of_name,
            feature_function=of_name,
            state_dict_path=lambda name: name and move(name),
        ),
        in_section(
            settings.env, workload=of_workload, query_dir=of_workload, cost_function=of_name
        ),
    )


def with_paths_resolved(settings: Settings) -> Settings:
    """Names each file by its real place, because a link may come to lead elsewhere."""
    return _with_paths(settings, lambda name: str(_real(name) or name))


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

    return _with_paths(settings, relative)


def with_paths_from(settings: Settings, folder: Path) -> Settings:
    """A path that starts with `./` or `../` is looked for from that folder first."""

    def beside(name: str) -> str:
        path = os.path.normpath(folder / name)
        return path if name.startswith(("./", "../")) and Path(path).exists() else name

    return _with_paths(settings, beside)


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
    return _with_paths(settings, find, lambda name: find(name, by_any_end=True))
