"""Turns a scheduler, in any form that users give one, into a `SchedulerSpec`."""

import dataclasses
import inspect
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dagpool import _core
from dagpool._base import parsers, schema
from dagpool._base.code import call, find_code
from dagpool._base.files import version_of
from dagpool._base.text import suggestion
from dagpool._schedulers.model import Model
from dagpool._schedulers.model_files import load_model, load_module
from dagpool._schedulers.spec import SchedulerSpec, Wrapper, is_module_class
from dagpool._settings.agent import AgentSettings
from dagpool._settings.user_code import SEARCH, WRAPPERS, code_in_scheduler, split_wrapper

SchedulerName = str | os.PathLike[str]
_DATA = Path(__file__).parents[1] / "data"
PRETRAINED = {
    "pretrained": _DATA / "pretrained-3.pt",  # This name always stands for the best.
    "pretrained-3": _DATA / "pretrained-3.pt",
    "pretrained-2": _DATA / "pretrained-2.pt",
    "pretrained-spark": _DATA / "pretrained-spark.pt",
    "pretrained-shop": _DATA / "pretrained-shop.pt",
    "pretrained-carbon": _DATA / "pretrained-carbon.pt",
}
_GREEDY = ":greedy"
_WEIGHT = re.compile(r"[:,]weight=([^:]*)", re.IGNORECASE)
_USUAL_INSIDE = {"pcaps": "pretrained", SEARCH: "pretrained"}  # The others take `fair`.


def find_scheduler(
    given: Any,
    agent: AgentSettings,
    num_executors: int | None = None,
    keywords: Mapping[str, Any] | None = None,
) -> SchedulerSpec:
    """Takes any form that docs/comparing.md lists. A class may ask for `num_executors`."""
    keywords = dict(keywords or {})
    if isinstance(given, str) and (parts := split_wrapper(given))[0]:
        name, written, inner = parts
        inside = find_scheduler(
            keywords.pop("over", inner or _USUAL_INSIDE.get(name, "fair")), agent, num_executors
        )
        if inside.search:
            raise ValueError(f"{name} cannot go round a search: write search: first, and once")
        own = _written(written) | keywords
        return _searching(inside, own) if name == SEARCH else _wrapped(inside, name, own)
    if isinstance(loaded := getattr(given, "_spec", None), SchedulerSpec):  # by load_scheduler
        if keywords:
            raise ValueError(f"a scheduler that is loaded already takes no {next(iter(keywords))}")
        return loaded
    if not isinstance(given, str | os.PathLike):
        return _code_spec(given, num_executors, keywords)
    text = parsers.text(given, "a scheduler")
    if isinstance(given, str):  # A path can only be a model's.
        if (code := code_in_scheduler(text)) == text:
            return _code_spec(find_code(text), num_executors, keywords)
        if code:
            return _model_with_code(code, text.partition("@")[2], agent, keywords)
        heuristic, _, written = text.lower().replace("_", "-").partition(":")
        if heuristic in _core.HEURISTICS:
            return _heuristic_spec(heuristic, _written(written) | keywords)
    return _model_spec(text, agent, keywords, into_module=False)


def by_name(schedulers: Sequence[Any] | Mapping[str, Any]) -> Mapping[str, Any]:
    if not schedulers:
        raise ValueError("name at least one scheduler")
    if isinstance(schedulers, Mapping):
        return schedulers
    names = [name_of_scheduler(given) for given in schedulers]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two schedulers are called {twice[0]}")
    return dict(zip(names, schedulers, strict=True))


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
    if (path / "metrics.csv").exists() and not (path / "model.pt").exists():
        raise ValueError(
            f"the run {path} has no model.pt, because it has not validated yet: "
            "resume it, or name a file in its checkpoints folder"
        )
    return path / "model.pt" if path.is_dir() else path


def _parse_greedy(given: dict[str, Any], default: bool) -> bool:
    greedy = parsers.boolean(given.pop("greedy", default), "greedy")
    if given:
        raise ValueError(
            f"a model has no parameter {next(iter(given))}; it has only greedy and weight"
        )
    return greedy


def _code_spec(code: Any, num_executors: int | None, given: dict[str, Any]) -> SchedulerSpec:
    # An object may get its `schedule` only in its constructor.
    if inspect.isclass(code) and (hasattr(code, "schedule") or not is_module_class(code)):
        code = _instance_of(code, num_executors)
    spec = SchedulerSpec(code=code, greedy=_parse_greedy(given, False))
    if not spec.has_schedule and (inspect.isclass(code) or not callable(code)):
        raise ValueError(
            f"{code!r} is no scheduler: it has no method schedule(obs), and is not a function. "
            "The class of a torch module needs its weights, as in module:Class@model.pt"
        )
    return spec


def _instance_of(cls: type[Any], num_executors: int | None) -> Any:
    signature = inspect.signature(cls)
    asks = "num_executors" in signature.parameters and num_executors is not None
    arguments = {"num_executors": num_executors} if asks else {}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise ValueError(
            f"{cls.__name__} may need no argument but num_executors: {error}"
        ) from None
    return call(f"making a {cls.__name__}", cls, **arguments)


def _model_with_code(
    code: str, file: str, agent: AgentSettings, given: dict[str, Any]
) -> SchedulerSpec:
    """The code is the class of the file's module, or the function of its own features."""
    is_class = inspect.isclass(find_code(code))
    agent = schema.update(agent, {"agent_cls" if is_class else "feature_function": code})
    spec = _model_spec(file, agent, given, into_module=is_class)
    if not (is_class or spec.runs_users_code):
        raise ValueError(f"{file} was trained without a feature function: leave out {code}@")
    return spec


def _model_spec(
    text: str, agent: AgentSettings, given: dict[str, Any], into_module: bool
) -> SchedulerSpec:
    if (written := _WEIGHT.search(text)) and not model_path(text).exists():
        text, given = text.replace(written[0], ""), {"weight": written[1], **given}
    weight = given.pop("weight", None)
    greedy = text.lower().endswith(_GREEDY)
    path = model_file(text[: -len(_GREEDY)] if greedy else text)
    if greedy and not path.exists() and model_path(text).exists():  # The ending is part of a name.
        path, greedy = model_file(text), False
    greedy = _parse_greedy(given, greedy)
    if not path.exists():
        hint = suggestion(text, [*_core.HEURISTICS, *WRAPPERS, *PRETRAINED, "a model file"])
        raise ValueError(f"there is no scheduler or file {path}: {hint}")

    source = path.absolute(), version_of(path)
    model = load_module(path, agent) if into_module else load_model(path, agent)
    if isinstance(model, Model) and model.why_kernels_cannot_run:
        warnings.warn(f"{path}: {model.why_kernels_cannot_run}; using plain libtorch", stacklevel=4)
    if not isinstance(model, Model) and model.trained_with not in (None, model.code_version):
        name = type(model.template).__name__
        warnings.warn(f"{path} was trained with other code than {name} has now", stacklevel=4)
    spec = SchedulerSpec(model=model, greedy=greedy, source=source)
    if weight is not None and not (model.network.waits or spec.runs_users_code):
        raise ValueError(f"{text} takes no weight, because it was not trained with a signal")
    return spec if weight is None else _wrapped(spec, "weight", {"weight": weight})


def _written(text: str) -> dict[str, Any]:
    pairs = (pair.partition("=") for pair in text.lower().split(",") if pair)
    return {key.strip(): value for key, _, value in pairs}


def _parameters(
    name: str, defaults: Mapping[str, float], given: Mapping[str, Any]
) -> dict[str, float]:
    parameters = dict(defaults)
    for key, value in given.items():
        if key not in parameters:
            hint = suggestion(key, parameters) if parameters else "it has none"
            raise ValueError(f"{name} has no parameter {key}: {hint}")
        parameters[key] = parsers.number(-1e9, 1e9)(value, f"{name}'s {key}")
    return parameters


def _heuristic_spec(name: str, given: Mapping[str, Any]) -> SchedulerSpec:
    parameters = _parameters(name, _core.HEURISTICS[name], given)
    _core.make_heuristic(name, parameters)  # Making it checks the parameters' ranges.
    return SchedulerSpec(name, parameters)


def _searching(inside: SchedulerSpec, given: Mapping[str, Any]) -> SchedulerSpec:
    """A model is greedy there, because its samples would only blur the comparisons."""
    if inside.has_schedule:
        raise ValueError(
            "search plays many futures at once, so it cannot go round a class with schedule(obs): "
            "write that as a function of packed observations"
        )
    parameters = _parameters(SEARCH, _core.SEARCH, given)
    _core.make_search(parameters, _core.make_heuristic("fair"))  # This checks the ranges.
    return dataclasses.replace(inside, search=parameters, greedy=not inside.wrapper)


def _wrapped(inside: SchedulerSpec, name: str, given: Mapping[str, Any]) -> SchedulerSpec:
    if inside.wrapper:
        raise ValueError(f"{name} cannot go round {inside.wrapper.text()}: use one or the other")
    wrapper = Wrapper(name, _parameters(name, _core.WRAPPERS[name], given))
    _core.make_wrapper(*wrapper, _core.make_heuristic("fair"))  # This checks the ranges too.
    return dataclasses.replace(inside, wrapper=wrapper)
