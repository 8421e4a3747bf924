"""The files that a training run leaves."""

import contextlib
import fcntl
import itertools
import json
import math
import shlex
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import numpy.typing as npt

from dagpool._base.code import name_of
from dagpool._base.files import naming, remove_partials, write_file
from dagpool._schedulers.model import AnyModel
from dagpool._schedulers.model_files import model_to_bytes
from dagpool._settings.config import dump_settings, parse_dotted, with_given
from dagpool._settings.paths import with_paths_for, with_paths_resolved
from dagpool._settings.table import Settings
from dagpool._settings.trainer import TrainerSettings
from dagpool._settings.user_code import code_in
from dagpool._training.resume import CONFIG, FOLDER, WORKLOAD, Origin, Resumption, checkpoints_of
from dagpool._workloads.file import Workload

STATE_FORMAT_VERSION = 1
_LOCK = ".lock"
_MODEL, _METRICS, _PLOT = "model.pt", "metrics.csv", "learning.png"
_ABOUT = "run.json"
_CONTENTS = ("checkpoints", "tb", _MODEL, CONFIG, _METRICS, _PLOT, _ABOUT, WORKLOAD, FOLDER)


def _numbered_folder(parent: Path, first: int) -> Path:
    """Makes the first free folder run-N from that number on."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(first):
        with contextlib.suppress(FileExistsError):  # Of two runs that start together, one goes on.
            (folder := parent / f"run-{number}").mkdir()
            break
    return folder


def _link(shared: Path, folder: Path, names: Iterable[str]) -> None:
    for name in _CONTENTS:
        (shared / name).unlink(missing_ok=True)
    for name in names:
        with contextlib.suppress(OSError):  # Without links, only the run's own folder has them.
            (shared / name).symlink_to(Path(folder.name, name))


def _claim(shared: Path, settings: Settings) -> tuple[Path, Settings]:
    """Gives a new run a folder in `shared`, whose own names become links to that run's files.

    The settings that it returns still name the files that they did.
    """
    present = [name for name in _CONTENTS if (shared / name).exists()]
    if own := [name for name in present if not (shared / name).is_symlink()]:
        with _lock(shared):
            earlier = _numbered_folder(shared, first=1)
            for name in own:
                (shared / name).rename(earlier / name)
            _link(shared, earlier, own)
    settings = with_paths_resolved(settings)
    numbers = [int(path.name[4:]) for path in shared.glob("run-*") if path.name[4:].isdecimal()]
    folder = _numbered_folder(shared, first=max(numbers, default=0) + 1)
    absent = [WORKLOAD] if settings.trainer.use_tensorboard else [WORKLOAD, "tb"]
    _link(shared, folder, (name for name in _CONTENTS if name not in absent))
    return folder, settings


def _check_unused(folder: Path) -> None:
    """Refuses a folder whose files a new run would replace.

    Files beside our lock file do not count if their run was killed before its first checkpoint.
    """
    if checkpoints_of(folder):
        raise ValueError(
            f"{folder} holds a run: go on with it by --resume {shlex.quote(str(folder))}, or "
            "choose another trainer.artifacts_dir"
        )
    for name in [_MODEL] if (folder / _LOCK).exists() else _CONTENTS:
        if (folder / name).exists():
            raise ValueError(
                f"starting a run in {folder} would replace its {name}: choose a new folder"
            )


def locked(path: Path, busy: str, advice: str) -> BinaryIO:
    """Claims the path's folder until the returned file is closed, or the process ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise ValueError(busy) from None
    except OSError as error:  # Some network file systems have no locks.
        warnings.warn(f"{path.parent} cannot be locked ({error.strerror}): {advice}", stacklevel=1)
    return file


def _lock(run: Path) -> BinaryIO:
    return locked(run / _LOCK, f"another run is using {run}", "resume it only once at a time")


def _csv_line(values: Iterable[float]) -> str:
    return ",".join("" if math.isnan(value) else f"{value:.9g}" for value in values) + "\n"


class Artifacts:
    """A run's folder, which this object locks and writes to."""

    def __init__(self, settings: Settings, resumption: Resumption | None, origin: Origin) -> None:
        folder = resumption.folder if resumption else Path(settings.trainer.artifacts_dir)
        self.folder, self.origin = folder.expanduser(), origin
        if self.folder == Path(TrainerSettings.artifacts_dir) and not resumption:
            self.folder, settings = _claim(self.folder, settings)
        self.model_path = self.folder / _MODEL
        saved = resumption.checkpoint if resumption else None
        if not saved:
            _check_unused(self.folder)
        self._lock = _lock(self.folder)
        if resumption:
            if checkpoints_of(self.folder) != resumption.found:
                self._lock.close()
                raise ValueError(
                    f"another run has saved in {self.folder} meanwhile: resume it again"
                )
            self._clear_what_came_after(saved.num_done if saved else 0)
        (self.folder / "checkpoints").mkdir(exist_ok=True)
        self.settings = self._as_stored(settings)
        write_file(self.folder / CONFIG, dump_settings(self.settings))
        write_file(self.folder / _ABOUT, json.dumps({"format": 1, "builds": origin.builds}) + "\n")
        self._tensorboard: Any = None
        if settings.trainer.use_tensorboard:
            from dagpool._training.tensorboard import ScalarWriter  # This is slow to import.

            self._tensorboard = ScalarWriter(self.folder / "tb", saved.num_done if saved else None)

    def _as_stored(self, settings: Settings) -> Settings:
        """Names things so that any process can resume the run, wherever its project has moved."""
        stored: dict[str, object] = {key: name_of(code) for key, code in code_in(settings).items()}
        stored["trainer.artifacts_dir"] = TrainerSettings.artifacts_dir
        if isinstance(workload := settings.env.workload, Workload):
            workload.save(self.folder / WORKLOAD)
            stored["env.workload"] = self.folder / WORKLOAD
        return with_paths_for(with_given(settings, parse_dotted(stored)), self.folder)

    def _clear_what_came_after(self, num_done: int) -> None:
        for folder in (self.folder, self.folder / FOLDER, *self.folder.glob("checkpoints/*")):
            remove_partials(folder)
        for path in checkpoints_of(self.folder):
            if int(path.stem) > num_done:
                # Left in place, it would be picked by the next resumption.
                path.replace(path.with_suffix(".set-aside"))

    def start_metrics(self, names: Sequence[str], rows: npt.NDArray[np.float64]) -> None:
        write_file(self.folder / _METRICS, ",".join(names) + "\n" + "".join(map(_csv_line, rows)))

    def add_metrics(self, row: Sequence[float]) -> None:
        path = self.folder / _METRICS
        with naming(path), path.open("a") as file:
            file.write(_csv_line(row))

    def plot_metrics(self, names: Sequence[str], rows: npt.NDArray[np.float64]) -> None:
        if len(rows):
            from dagpool._training.plot import plot_learning  # matplotlib is slow to import.

            plot_learning(dict(zip(names, rows.T, strict=True)), self.folder / _PLOT)

    def write_checkpoint(self, num_done: int, model: AnyModel, state: dict[str, float]) -> None:
        folder = self.folder / "checkpoints" / str(num_done)
        folder.mkdir(exist_ok=True)
        write_file(folder / _MODEL, model_to_bytes(model))
        write_file(folder / "state.json", json.dumps({"format": STATE_FORMAT_VERSION, **state}))

    def write_best(self, model: AnyModel) -> None:
        write_file(self.model_path, model_to_bytes(model))

    def write_unvalidated(self, model: AnyModel) -> Path:
        write_file(path := self.folder / "checkpoints" / "stopped.pt", model_to_bytes(model))
        return path

    def write_scalars(self, iteration: int, scalars: dict[str, float]) -> None:
        if self._tensorboard is not None:
            self._tensorboard.write(iteration, scalars)

    def close(self) -> None:
        if self._tensorboard is not None:
            self._tensorboard.close()
        self._lock.close()
