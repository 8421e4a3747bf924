"""Finds the heuristic or the model that a scheduler's name stands for."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.files import version_of
from dagpool._base.runs import warn_of_later_runs
from dagpool._base.text import suggestion
from dagpool._schedulers.model import Model
from dagpool._settings.agent import NetworkSettings

SchedulerName = str | os.PathLike[str]
PRETRAINED = Path(__file__).parents[1] / "data/pretrained.pt"
_GREEDY = ":greedy"


@dataclass(frozen=True)
class SchedulerSpec:
    """Describes a native scheduler, so that it can be made for any pool of threads."""

    heuristic: str | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    model: Model | None = None
    greedy: bool = False
    # This is the model's file, with the version that was read.
    source: tuple[Path, tuple[int, ...]] | None = None

    def is_outdated(self) -> bool:
        return self.source is not None and version_of(self.source[0]) != self.source[1]

    @property
    def uses_torch(self) -> bool:
        return self.model is not None and self.model.why_kernels_cannot_run is not None

    def on(self, pool: _core.ThreadPool) -> _core.Scheduler:
        if self.model is None:
            return _core.make_heuristic(str(self.heuristic), self.parameters)
        network = self.model.on_cpu(pool)
        network.set_greedy(self.greedy)
        return network


def model_path(name: str) -> Path:
    """Finds a model. A file or folder of the user's called `pretrained` comes before ours."""
    path = Path(name).expanduser()
    return PRETRAINED if name.lower() == "pretrained" and not path.exists() else path


def find_scheduler(
    name: SchedulerName, activations: NetworkSettings, keywords: Mapping[str, Any] | None = None
) -> SchedulerSpec:
    """Parses a name like `fair`, `sjf-capped:c=6,p=0.75`, `model.pt` or `model.pt:greedy`."""
    text = parsers.text(name, "a scheduler")
    given = dict(keywords or {})
    heuristic, _, written = text.lower().replace("_", "-").partition(":")
    if isinstance(name, str) and heuristic in _core.HEURISTICS:
        pairs = (pair.partition("=") for pair in written.split(",") if pair)
        given = {key.strip(): value for key, _, value in pairs} | given
        return _heuristic_spec(heuristic, given)

    greedy = text.lower().endswith(_GREEDY)
    path = model_path(text[: -len(_GREEDY)] if greedy else text)
    if greedy and not path.exists() and model_path(text).exists():  # The ending is part of a name.
        path, greedy = model_path(text), False
    greedy = parsers.boolean(given.pop("greedy", greedy), "greedy")
    if given:
        raise ValueError(f"a model has no parameter {next(iter(given))}; it has only greedy")
    if path.is_dir():  # The folder of a run or a checkpoint stands for its model.
        warn_of_later_runs(path)
        path /= "model.pt"
    if not path.exists():
        hint = suggestion(text, [*_core.HEURISTICS, "pretrained", "a model file"])
        raise ValueError(f"there is no scheduler or file {path}: {hint}")

    from dagpool._schedulers.model_files import load_model  # Heuristics do without its torch.

    source = path.absolute(), version_of(path)
    model = load_model(path, activations)
    if model.why_kernels_cannot_run:
        warnings.warn(f"{path}: {model.why_kernels_cannot_run}; using plain libtorch", stacklevel=3)
    return SchedulerSpec(model=model, greedy=greedy, source=source)


def _heuristic_spec(name: str, given: Mapping[str, Any]) -> SchedulerSpec:
    parameters = dict(_core.HEURISTICS[name])
    for key, value in given.items():
        if key not in parameters:
            hint = suggestion(key, parameters) if parameters else "it has none"
            raise ValueError(f"{name} has no parameter {key}: {hint}")
        parameters[key] = parsers.number(-1e9, 1e9)(value, f"{name}'s {key}")
    _core.make_heuristic(name, parameters)  # Making it checks the parameters' ranges.
    return SchedulerSpec(name, parameters)
