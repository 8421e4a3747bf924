"""Finds a workload by its name, its file or its folder."""

import functools
import os
from pathlib import Path

from dagpool import _core
from dagpool._base.files import version_of
from dagpool._base.parsers import text
from dagpool._base.text import suggestion
from dagpool._workloads import tpch
from dagpool._workloads.file import Workload, is_built_in_file

WorkloadName = str | os.PathLike[str] | Workload | None

_TRACES = ("synthetic", "tpch")  # These keep Decima's defaults, as folders of traces do.
_built_in = functools.lru_cache(maxsize=512)(Workload._built_in)


def is_built_in(name: WorkloadName) -> bool:
    """A file or folder of the user's comes before a generated or public workload of its name."""
    if is_built_in_file(name):
        return not Path(str(name)).exists()
    return name is None or (isinstance(name, str) and name.lower() in _TRACES)


def workload_path(name: WorkloadName) -> Path | None:
    """Returns the user's file or folder that a workload is read from, if there is one."""
    if isinstance(name, Workload) or is_built_in(name):
        return tpch.OWN_FOLDER if _word(name) == "tpch" and tpch.OWN_FOLDER.is_dir() else None
    return Path(text(name, "workload")).expanduser()


def files_of_workload(name: WorkloadName) -> list[Path]:
    if not (path := workload_path(name)):
        return []
    return tpch.files_in(path) if path.is_dir() else [path]


def load_workload(name: WorkloadName) -> _core.Workload:
    """Loads any workload. It never changes, so environments on the same files share one."""
    return _find(name)._native


def find_workload_file(name: WorkloadName) -> Workload | None:
    """Returns a workload whose defaults follow its file, or None for one that keeps Decima's.

    It neither downloads nor reads a folder of traces.
    """
    may_be_file = path.is_file() if (path := workload_path(name)) else _word(name) not in _TRACES
    return workload if may_be_file and not (workload := _find(name))._native.is_traces else None


def _word(name: WorkloadName) -> str:
    return str(name or "synthetic").lower()


def _find(name: WorkloadName) -> Workload:
    if isinstance(name, Workload):
        return name
    if is_built_in(name) and _word(name) != "tpch":
        return _built_in(_word(name))
    path = workload_path(name) or tpch.default_folder()
    if not (path.is_file() or path.is_dir()):
        others = ["a JSON file", "a folder of traces", "an instance's file"]
        hint = suggestion(
            str(name), [*_TRACES, *others, "ta01 to ta80", "mk01 to mk10", "job-shop-JxM"]
        )
        raise ValueError(f"workload {name} is not a folder or a file: {hint}")
    return _read(path, tuple(map(version_of, files_of_workload(path))))


@functools.lru_cache(maxsize=8)
def _read(path: Path, _versions: object) -> Workload:
    return Workload.load(path)
