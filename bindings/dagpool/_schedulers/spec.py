"""Finds the heuristic or the model that a scheduler's name stands for."""

import inspect
import os
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagpool import _core
from dagpool._base import parsers, schema
from dagpool._base.code import find_code
from dagpool._base.files import version_of
from dagpool._base.text import suggestion
from dagpool._schedulers.model import Model
from dagpool._schedulers.rules import DECIMA_SCALES, RulePolicy
from dagpool._settings.agent import AgentSettings, NetworkSettings
from dagpool._settings.user_code import code_in_scheduler

if TYPE_CHECKING:
    from dagpool._schedulers.module import ModuleModel

SchedulerName = str | os.PathLike[str]
_DATA = Path(__file__).parents[1] / "data"
PRETRAINED = {
    "pretrained": _DATA / "pretrained-2.pt",  # This name always stands for the best.
    "pretrained-2": _DATA / "pretrained-2.pt",
    "pretrained-spark": _DATA / "pretrained-spark.pt",
}
_GREEDY = ":greedy"


@dataclass(frozen=True)
class SchedulerSpec:
    """Describes a native scheduler, so that it can be made for any pool of threads."""

    heuristic: str | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    model: "Model | ModuleModel | None" = None
    greedy: bool = False
    # This is the model's file, with the version that was read.
    source: tuple[Path, tuple[int, ...]] | None = None
    # This is a function of a packed observation, or a torch module that stays the user's.
    code: Any = None

    @property
    def scenario(self) -> Mapping[str, Any]:
        """The settings of `env` that its model was trained under, as far as that records them."""
        return (self.model and self.model.scenario) or {}

    def is_outdated(self) -> bool:
        return self.source is not None and version_of(self.source[0]) != self.source[1]

    @property
    def runs_python(self) -> bool:
        return self.code is not None or not isinstance(self.model, Model | None)

    @property
    def runs_users_code(self) -> bool:
        return self.runs_python or bool(self.model and self.model.network.own_features)

    def torch_threads(self, pool: _core.ThreadPool) -> int | None:
        """A module has all the threads to itself. In our libtorch network, ours share the work."""
        if self.runs_python:
            return pool.size if "torch" in sys.modules else None
        return 1 if self.model and self.model.why_kernels_cannot_run else None

    def on(self, pool: _core.ThreadPool) -> _core.Scheduler:
        if self.heuristic is not None:
            return _core.make_heuristic(self.heuristic, self.parameters)
        network = (
            self.model.on_cpu(pool) if self.model else _core.python_network(_policy(self.code))
        )
        network.set_greedy(self.greedy)
        return network


def is_module_class(given: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and inspect.isclass(given) and issubclass(given, torch.nn.Module))


def is_module(given: object) -> bool:
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].nn.Module)


def _policy(code: Any) -> object:
    if not is_module(code):
        return RulePolicy(code)
    from dagpool._schedulers.module_policy import ModulePolicy  # Rules do without its torch.

    network = getattr(code, "network", None)
    return ModulePolicy(
        code, network.scales() if isinstance(network, NetworkSettings) else DECIMA_SCALES
    )


def name_of_scheduler(given: Any) -> str:
    if isinstance(given, str | os.PathLike):
        return str(given)
    return str(getattr(given, "__name__", None) or getattr(given, "name", type(given).__name__))


def model_path(name: str) -> Path:
    """Finds a model. A file or folder of the user's with the name of one of ours comes first."""
    path = Path(name).expanduser()
    ours = PRETRAINED.get(name.lower().replace("_", "-"))
    return ours if ours and not path.exists() else path


def model_file(name: str) -> Path:
    """Does the same, but the folder of a run or a checkpoint stands for its model."""
    path = model_path(name)
    return path / "model.pt" if path.is_dir() else path


def find_scheduler(
    name: Any, agent: AgentSettings, keywords: Mapping[str, Any] | None = None
) -> SchedulerSpec:
    """Takes a function or a module, or parses any name that docs/comparing.md lists."""
    given = dict(keywords or {})
    if callable(name):
        return _code_spec(name, given)
    text = parsers.text(name, "a scheduler")
    if code := isinstance(name, str) and code_in_scheduler(text):
        if code == text:
            return _code_spec(find_code(code), given)
        is_class = inspect.isclass(find_code(code))
        named = schema.update(agent, {"agent_cls" if is_class else "feature_function": code})
        spec = _model_spec(file := text.partition("@")[2], named, given, into_module=is_class)
        if not (is_class or spec.runs_users_code):
            raise ValueError(f"{file} was trained without a feature function: leave out {code}@")
        return spec
    heuristic, _, written = text.lower().replace("_", "-").partition(":")
    if isinstance(name, str) and heuristic in _core.HEURISTICS:
        pairs = (pair.partition("=") for pair in written.split(",") if pair)
        given = {key.strip(): value for key, _, value in pairs} | given
        return _heuristic_spec(heuristic, given)
    return _model_spec(text, agent, given, into_module=False)


def _parse_greedy(given: dict[str, Any], default: bool) -> bool:
    greedy = parsers.boolean(given.pop("greedy", default), "greedy")
    if given:
        raise ValueError(f"a model has no parameter {next(iter(given))}; it has only greedy")
    return greedy


def _code_spec(code: Any, given: dict[str, Any]) -> SchedulerSpec:
    if inspect.isclass(code) or not callable(code):
        raise ValueError(
            f"{code!r} is no scheduler: it has no method schedule(obs), and is not a function. "
            "The class of a torch module needs its weights, as in module:Class@model.pt"
        )
    return SchedulerSpec(code=code, greedy=_parse_greedy(given, False))


def _model_spec(
    text: str, agent: AgentSettings, given: dict[str, Any], into_module: bool
) -> SchedulerSpec:
    greedy = text.lower().endswith(_GREEDY)
    path = model_path(text[: -len(_GREEDY)] if greedy else text)
    if greedy and not path.exists() and model_path(text).exists():  # The ending is part of a name.
        path, greedy = model_path(text), False
    greedy = _parse_greedy(given, greedy)
    if path.is_dir():  # The folder of a run or a checkpoint stands for its model.
        path /= "model.pt"
    if not path.exists():
        hint = suggestion(text, [*_core.HEURISTICS, *PRETRAINED, "a model file"])
        raise ValueError(f"there is no scheduler or file {path}: {hint}")

    from dagpool._schedulers.model_files import load_either, load_module  # These need torch.

    source = path.absolute(), version_of(path)
    model = load_module(path, agent) if into_module else load_either(path, agent)
    if isinstance(model, Model) and model.why_kernels_cannot_run:
        warnings.warn(f"{path}: {model.why_kernels_cannot_run}; using plain libtorch", stacklevel=4)
    if not isinstance(model, Model) and model.trained_with not in (None, model.code_version):
        name = type(model.template).__name__
        warnings.warn(f"{path} was trained with other code than {name} has now", stacklevel=4)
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
