"""The files that a training run leaves."""

import fcntl
import itertools
import json
import math
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import numpy.typing as npt

from dagpool._base.files import naming, write_file
from dagpool._base.runs import folder_of_run
from dagpool._schedulers.model import AnyModel
from dagpool._schedulers.model_writer import model_to_bytes
from dagpool._settings.config import dump_settings, with_values
from dagpool._settings.table import Settings
from dagpool._settings.user_code import with_code_named
from dagpool._training.resume import FOLDER, WORKLOAD, Resumption, checkpoints_of
from dagpool._workloads.file import Workload
from dagpool._workloads.find import is_built_in

STATE_FORMAT_VERSION = 1
_LOCK = ".lock"
_CONTENTS = (
    "checkpoints",
    "tb",
    "model.pt",
    "config.yaml",
    "metrics.csv",
    "learning.png",
    WORKLOAD,
    FOLDER,
)


def _claim(wanted: Path) -> Path:
    """Claims `wanted`, or if a run has been there, the first free folder run-N in it."""
    for number in itertools.count(1):
        folder = folder_of_run(wanted, number)
        folder.mkdir(parents=True, exist_ok=True)
        if any((folder / name).exists() for name in _CONTENTS):
            continue
        try:
            (folder / "checkpoints").mkdir()  # Of two runs that start together, one fails here.
        except FileExistsError:
            continue
        break
    return folder


def _check_unused(folder: Path) -> None:
    """Refuses a folder whose files a new run would replace.

    Files beside our lock file do not count: their run was killed before its first checkpoint.
    """
    for name in _CONTENTS:
        if (folder / name).exists() and not (folder / _LOCK).exists():
            raise ValueError(
                f"starting a run in {folder} would replace its {name}: give --resume a new folder"
            )


def _lock(folder: Path) -> BinaryIO:
    """Locks the folder until the returned file is closed, or the process ends in any way."""
    file = (folder / _LOCK).open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise ValueError(f"another run is using {folder}") from None
    except OSError as error:  # Some network file systems have no locks.
        warnings.warn(
            f"{folder} cannot be locked ({error.strerror}): resume it only once at a time",
            stacklevel=1,
        )
    return file


def _lasting(workload: str) -> str:
    return workload if is_built_in(workload) else str(Path(workload).expanduser().absolute())


def _csv_line(values: Iterable[float]) -> bytes:
    return (
        ",".join("" if math.isnan(value) else f"{value:.9g}" for value in values).encode() + b"\n"
    )


class Artifacts:
    """A run's folder, which this object locks and writes to."""

    def __init__(self, settings: Settings, resumption: Resumption | None) -> None:
        wanted = Path(settings.trainer.artifacts_dir).expanduser()
        self.folder = wanted if resumption else _claim(wanted)
        self.model_path = self.folder / "model.pt"
        saved = resumption.checkpoint if resumption else None
        if resumption and not saved:
            _check_unused(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = _lock(self.folder)
        if resumption:
            if checkpoints_of(self.folder) != resumption.found:
                self._lock.close()
                raise ValueError(
                    f"another run has saved in {self.folder} meanwhile: resume it again"
                )
            self._clear_what_came_after(saved.num_done if saved else 0)
        (self.folder / "checkpoints").mkdir(exist_ok=True)
        self.settings = with_code_named(self._with_lasting_workload(settings))
        write_file(self.folder / "config.yaml", dump_settings(self.settings))
        self._tensorboard: Any = None
        if settings.trainer.use_tensorboard:
            # TensorBoard is slow to import.
            from torch.utils.tensorboard.writer import SummaryWriter

            hide_from = saved.num_done if saved else None
            self._tensorboard = SummaryWriter(str(self.folder / "tb"), purge_step=hide_from)

    def _with_lasting_workload(self, settings: Settings) -> Settings:
        """Names the workload so that any process can resume the run, from any working folder."""
        workload = settings.env.workload
        if isinstance(workload, Workload):
            workload.save(path := self.folder / WORKLOAD)
            workload = str(path)
        mix = [
            entry | {"workload": _lasting(entry["workload"])} if "workload" in entry else entry
            for entry in settings.trainer.mix
        ]
        lasting = {"env": {"workload": workload and _lasting(workload)}, "trainer": {"mix": mix}}
        return with_values(settings, lasting)

    def _clear_what_came_after(self, num_done: int) -> None:
        for pattern in ("", f"{FOLDER}/", "checkpoints/*/"):
            for partial in self.folder.glob(f"{pattern}.*.partial"):
                partial.unlink()
        for path in checkpoints_of(self.folder):
            if int(path.stem) > num_done:
                # Left in place, it would be picked by the next resumption.
                path.replace(path.with_suffix(".set-aside"))

    def start_metrics(self, names: Sequence[str], rows: npt.NDArray[np.float64]) -> None:
        lines = [",".join(names).encode() + b"\n", *map(_csv_line, rows)]
        write_file(self.folder / "metrics.csv", b"".join(lines))

    def add_metrics(self, row: Sequence[float]) -> None:
        path = self.folder / "metrics.csv"
        with naming(path), path.open("ab") as file:
            file.write(_csv_line(row))

    def plot_metrics(self, names: Sequence[str], rows: npt.NDArray[np.float64]) -> None:
        if len(rows):
            from dagpool._training.plot import plot_learning  # matplotlib is slow to import.

            plot_learning(dict(zip(names, rows.T, strict=True)), self.folder / "learning.png")

    def write_checkpoint(self, num_done: int, model: AnyModel, state: dict[str, float]) -> None:
        folder = self.folder / "checkpoints" / str(num_done)
        folder.mkdir(exist_ok=True)
        write_file(folder / "model.pt", model_to_bytes(model))
        write_file(folder / "state.json", json.dumps({"format": STATE_FORMAT_VERSION, **state}))

    def write_best(self, model: AnyModel) -> None:
        write_file(self.model_path, model_to_bytes(model))

    def write_scalars(self, iteration: int, scalars: dict[str, float]) -> None:
        if self._tensorboard is not None:
            for name, value in scalars.items():
                self._tensorboard.add_scalar(name, value, iteration)

    def close(self) -> None:
        if self._tensorboard is not None:
            self._tensorboard.close()
        self._lock.close()
