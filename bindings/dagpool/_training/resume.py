"""Reads and writes full checkpoints, from which a run goes on as if it had not stopped."""

import dataclasses
import importlib.metadata
import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.files import replacing
from dagpool._schedulers.model import Weights
from dagpool._settings.config import Config, stored_settings, with_given
from dagpool._settings.paths import with_paths_found
from dagpool._settings.table import Settings
from dagpool._settings.user_code import CODE_KEYS

# Format 3 has no validation seed and lacks the metrics' last five columns, format 2 has no origin,
# and in format 1 the saved states have no tagged sections.
FORMAT = 4
CONFIG = "config.yaml"
FOLDER = "resume"
# A run keeps here its copy of a workload that it was given in memory.
WORKLOAD = "run-workload.json"
_KEPT = 2
_FIXED = "fixed."

SavedState = npt.NDArray[np.int64]


@dataclass(frozen=True)
class RankState:
    # This holds the weights, the optimiser, random streams, running averages and unfinished
    # episodes.
    trainer: SavedState
    fair: SavedState  # This holds the rollouts that progress is compared with.


@dataclass(frozen=True)
class SelectedWeights:
    """Weights that validation has picked."""

    iteration: int
    weights: Weights


@dataclass(frozen=True)
class Origin:
    """What a run was last given, by which its resumption notices an edit."""

    file: dict[str, Any] | None = None  # This is its configuration file. Format 2 lacks it.
    code: dict[str, str] = dataclasses.field(default_factory=dict)  # These are digests, by key.
    # These builds of dagpool have trained it, each from some iteration on. Format 3 lacks them.
    builds: list[dict[str, Any]] = dataclasses.field(default_factory=list)


def with_this_build(saved: "Checkpoint | None") -> list[dict[str, Any]]:
    builds = saved.origin.builds if saved else []
    own = {"version": importlib.metadata.version("dagpool"), "commit": _core.COMMIT or None}
    if builds and own.items() <= builds[-1].items():
        return builds
    return [*builds, {**own, "from_iteration": (saved.num_done if saved else 0) + 1}]


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings  # Its paths start from the run's folder.
    origin: Origin
    num_done: int
    seconds: float
    weights: Weights
    ranks: list[RankState]
    # Validation may have picked the "best" of the run, and a "recent" since the last checkpoints/N.
    kept: dict[str, SelectedWeights]
    metrics: npt.NDArray[np.float64]  # Its shape is [num_done, columns].
    # These are a module's buffers and frozen parameters.
    fixed: dict[str, npt.NDArray[Any]] = dataclasses.field(default_factory=dict)

    def write(self, run: Path) -> None:
        about = {
            "format": FORMAT,
            "settings": dataclasses.asdict(self.settings),
            "origin": dataclasses.asdict(self.origin),
            "num_done": self.num_done,
            "seconds": self.seconds,
            "ranks": len(self.ranks),
            "kept": {name: kept.iteration for name, kept in self.kept.items()},
        }
        arrays: dict[str, Any] = {"about": json.dumps(about)}
        arrays |= {"weights": self.weights, "metrics": self.metrics}
        arrays |= {name: kept.weights for name, kept in self.kept.items()}
        arrays |= {_FIXED + name: array for name, array in self.fixed.items()}
        for rank, state in enumerate(self.ranks):
            arrays |= {f"{name}_{rank}": saved for name, saved in vars(state).items()}
        (run / FOLDER).mkdir(exist_ok=True)
        with replacing(run / FOLDER / f"{self.num_done}.npz") as part, part.open("wb") as file:
            np.savez(file, **arrays)
        for old in checkpoints_of(run)[:-_KEPT]:
            old.unlink()


def checkpoints_of(run: Path) -> list[Path]:
    """Lists a run's full checkpoints, the oldest first."""
    numbered = (path for path in run.glob(f"{FOLDER}/*.npz") if re.fullmatch("[0-9]+", path.stem))
    return sorted(filter(Path.is_file, numbered), key=lambda path: int(path.stem))


def _parse(path: Path) -> Checkpoint:
    # A zip file has a checksum for each array, and without pickles it cannot run code.
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        about = json.loads(str(arrays["about"]))
        if about["format"] not in range(1, FORMAT + 1):
            raise NotImplementedError(f"has format {about['format']}, which needs a newer dagpool")
        num_ranks, kept = about["ranks"], about["kept"].items()
        return Checkpoint(
            stored_settings(about["settings"]),
            Origin(**about.get("origin", {})),
            parsers.integer(0, 10**9)(about["num_done"], "num_done"),
            parsers.number(0, 1e18)(about["seconds"], "seconds"),
            arrays["weights"],
            [RankState(arrays[f"trainer_{at}"], arrays[f"fair_{at}"]) for at in range(num_ranks)],
            {name: SelectedWeights(int(iteration), arrays[name]) for name, iteration in kept},
            arrays["metrics"],
            {name.removeprefix(_FIXED): arrays[name] for name in arrays if name.startswith(_FIXED)},
        )


def _read(path: Path, earlier: list[Path]) -> Checkpoint:
    try:
        return _parse(path)
    except NotImplementedError as error:
        raise ValueError(f"{path} {error}") from None
    except Exception as error:  # A damaged file can raise anything.
        offer = "there is no earlier one"
        if earlier:
            offer = f"go on from the one before with --resume {shlex.quote(str(earlier[-1]))}"
        raise ValueError(f"the checkpoint {path} is damaged ({error}): {offer}") from None


@dataclass(frozen=True)
class Resumption:
    folder: Path
    checkpoint: Checkpoint | None  # This is None if the run is yet to start.
    found: list[Path]  # These checkpoints were there when the folder was read.
    goes_back: bool = False  # It is from an earlier checkpoint, so config.yaml is of a later time.

    def settings(self, saved: Checkpoint) -> tuple[Settings, Settings]:
        """Returns the checkpoint's, and the same with any edits of the run's config.yaml."""
        edited = saved.settings
        if (path := self.folder / CONFIG).is_file() and not self.goes_back:
            given = Config.read(path).given  # A run's files may not choose code to run.
            edited = with_given(edited, {key: given[key] for key in given if key not in CODE_KEYS})
        return with_paths_found(saved.settings, self.folder), with_paths_found(edited, self.folder)


def find_resumption(given: Path, may_start: bool) -> Resumption:
    """Reads the run to resume. `given` is its folder, or one of the checkpoints in that."""
    given = given.expanduser()
    if given.suffix == ".npz" or given.is_file():
        given = given.parent.resolve() / given.name
        folder = given.parent.parent
        found = checkpoints_of(folder)
        if given not in found:
            raise ValueError(
                f"{given} is not a full checkpoint, or no longer there: "
                "give --resume a run's folder"
            )
        saved = _read(given, found[: found.index(given)])
        return Resumption(folder, saved, found, goes_back=given != found[-1])
    if (given / FOLDER).is_symlink():  # It stands for the latest of its numbered runs.
        given /= (given / FOLDER).readlink().parent
    if found := checkpoints_of(given):
        return Resumption(given, _read(found[-1], found[:-1]), found)
    if (given / "model.pt").exists():
        raise ValueError(
            f"{given} has no full checkpoint: start a new run from its weights, with "
            f"--set agent.state_dict_path={shlex.quote(str(given / 'model.pt'))}"
        )
    if not may_start:
        raise ValueError(f"there is no run in {given}; with -f FILE, one would start there")
    return Resumption(given, None, [])
