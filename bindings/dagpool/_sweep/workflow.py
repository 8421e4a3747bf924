"""Reads a sweep's file: its steps, objective and options. docs/sweeps.md describes it."""

import dataclasses
import graphlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base import schema
from dagpool._base.parsers import choice, integer, number, optional, sequence, text
from dagpool._base.schema import setting
from dagpool._base.text import errors_from, suggestion
from dagpool._sweep.actions import Action, find_action
from dagpool._sweep.built_in import has_own_objective, takes_fractions
from dagpool._sweep.dispatch import RULES
from dagpool._sweep.space import Values, is_range, parse_values

FORMAT = 1
MAX_RUNS = 100_000
MAX_STEPS = 100
MAX_VALUE = 1e300  # A metric of this size or more counts as infinite.


def _mapping(value: object, key: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ValueError(f"{key} must be a group of 'key: value' lines")
    return dict(value or {})


def _names(value: object, key: str) -> tuple[str, ...]:
    listed = [value] if isinstance(value, str) else value or []
    return tuple(dict.fromkeys(sequence(text, 0, MAX_STEPS)(listed, key)))


@dataclass(frozen=True)
class _StepSettings:
    run: str | None = setting(None, optional(text))
    inputs: tuple[str, ...] = setting((), _names)
    params: Mapping[str, Any] | None = setting(None, _mapping)
    priority: float = setting(0.0, number(-1e18, 1e18))
    version: str = setting("", lambda value, _: str(value))


@dataclass(frozen=True)
class Objective:
    step: str = setting("", text)
    metric: str = setting("", text)
    goal: str = setting("minimize", choice("minimize", "maximize", "minimise", "maximise"))
    mean_over: tuple[str, ...] = setting((), _names)

    @property
    def sign(self) -> int:
        """The factor that turns a value of the objective into a loss."""
        return 1 if self.goal.startswith("min") else -1

    def of(self, result: Mapping[str, Any]) -> float | None:
        value = result.get(self.metric)
        is_number = isinstance(value, int | float) and abs(value) < MAX_VALUE
        return float(value) if is_number and value is not None else None


@dataclass(frozen=True)
class SearchSettings:
    method: str = setting("grid", choice("grid", "random", "tpe", "evolution"))
    budget: int | None = setting(None, optional(integer(1, MAX_RUNS)))
    patience: int | None = setting(10, optional(integer(1, MAX_RUNS)))
    seed: int = setting(0, integer(0, 2**32 - 1))
    parallel: int | None = setting(None, optional(integer(1, MAX_RUNS)))
    population: int = setting(8, integer(2, MAX_RUNS))


@dataclass(frozen=True)
class WorkerShare:
    cpus: int | None = setting(None, optional(integer(1, 1024)))
    gpus: float | None = setting(None, optional(number(0, 1)))


@dataclass(frozen=True)
class Options:
    format: int = setting(FORMAT, integer(1, FORMAT))
    steps: Mapping[str, Any] | None = setting(None, _mapping)
    objective: Objective = Objective()
    search: SearchSettings = SearchSettings()
    worker: WorkerShare = WorkerShare()
    dispatch: str = setting("fifo", choice(*RULES))
    steal_threshold: int = setting(0, integer(0, MAX_RUNS))
    task_timeout: float = setting(3600.0, number(1e-3, 1e9))
    max_retries: int = setting(3, integer(0, 1000))


@dataclass(frozen=True)
class Step:
    name: str
    action: Action
    inputs: tuple[str, ...]
    params: dict[str, Values]
    priority: float
    version: str

    def params_at(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the step's parameters at a point, which has the varying ones as `step.name`."""
        return {
            name: point.get(f"{self.name}.{name}", values.at(0))
            for name, values in self.params.items()
        }

    def sample_params(self) -> list[dict[str, Any]]:
        """Lists each choice and each end of a range once, beside the others' first values."""
        first = self.params_at({})
        others = (
            {**first, name: value}
            for name, values in self.params.items()
            for value in values.extremes()[1:]
        )
        return [first, *others]


@dataclass(frozen=True)
class Workflow:
    steps: dict[str, Step]  # Each step comes after its inputs.
    options: Options
    searched: dict[str, Values]  # The keys, here and below, are `step.name`.
    averaged: dict[str, Values]

    @property
    def budget(self) -> int:
        search = self.options.search
        if search.method != "grid":
            return search.budget or 50
        return min(search.budget or MAX_RUNS + 1, grid_size(self.searched))


def grid_size(params: Mapping[str, Values]) -> int:
    return math.prod(values.size or 1 for values in params.values())


def grid_point(params: Mapping[str, Values], index: int) -> dict[str, Any]:
    """Returns the grid's point of this index. The last parameter changes fastest."""
    point = {}
    for name, values in reversed(list(params.items())):
        index, own = divmod(index, values.size or 1)
        point[name] = values.at(own)
    return dict(reversed(point.items()))


def parse_workflow(content: object, module_folders: list[Path]) -> Workflow:
    """Parses a workflow, and refuses all that can be known to be wrong before anything runs."""
    content = _plain(content)
    options = schema.update(Options(), content)
    if options.search.method == "grid":  # A grid's order says nothing, so by default it runs whole.
        options = schema.update(Options(search=SearchSettings(patience=None)), content)
    if not options.steps or len(options.steps) > MAX_STEPS:
        raise ValueError(f"a sweep needs 1 to {MAX_STEPS} steps, under the key steps")

    steps = {}
    for name, lines in (options.steps or {}).items():
        with errors_from(f"step {name}"):
            steps[name] = _step(name, lines, module_folders)
    steps = _in_order(steps)
    for step in steps.values():
        with errors_from(f"step {step.name}"):
            _check_params(step, steps)

    objective = _objective(options.objective, steps)
    varying = {
        f"{step.name}.{name}": values
        for step in steps.values()
        for name, values in step.params.items()
        if values.size != 1 or f"{step.name}.{name}" in objective.mean_over
    }
    averaged = {}
    for name in objective.mean_over:
        if name not in varying:
            raise ValueError(
                f"objective.mean_over: {name} is no parameter: {suggestion(name, varying)}"
            )
        averaged[name] = varying.pop(name)
    options = dataclasses.replace(options, objective=objective)
    workflow = Workflow(steps, options, varying, averaged)
    _check_size(workflow)
    return workflow


def _plain(content: object) -> Any:
    """Passes the content through JSON, which is how it reaches workers and keys."""

    def convert(value: Any) -> Any:
        if hasattr(value, "tolist") or isinstance(value, range):
            return value.tolist() if hasattr(value, "tolist") else list(value)
        return text(value, "a value that is no number, list or dict")

    size, parts = 0, []
    for part in json.JSONEncoder(default=convert, allow_nan=False).iterencode(content):
        parts.append(part)
        if (size := size + len(part)) > 4 << 20:  # YAML's aliases can make a small file huge.
            raise ValueError("larger than 4 MiB when written out, which no sweep is")
    return json.loads("".join(parts))


def _step(name: str, given: object, module_folders: list[Path]) -> Step:
    if not re.fullmatch(r"\w[\w-]{0,63}", name, re.ASCII):
        raise ValueError("a step's name is up to 64 letters, digits, _ and -")
    lines = schema.update(_StepSettings(), given)
    action = find_action(lines.run or name, module_folders)
    params = {}
    for key, values in (
        _flat(lines.params or {}) if action.is_built_in else (lines.params or {}).items()
    ):
        if key in params:
            raise ValueError(f"the parameter {key} is given twice")
        with errors_from(f"parameter {key}"):
            params[key] = parse_values(values, action.is_built_in and takes_fractions(key))
    return Step(name, action, lines.inputs, params, lines.priority, lines.version)


def _flat(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields dotted keys, so that settings may be nested as in a file or dotted as for --set."""
    for key, value in params.items():
        if isinstance(value, Mapping) and not is_range(value):
            yield from _flat(value, f"{prefix}{key.lower()}.")
        else:
            yield prefix + key.lower(), value


def _in_order(steps: dict[str, Step]) -> dict[str, Step]:
    for step in steps.values():
        for name in step.inputs:
            if name not in steps:
                hint = suggestion(name, steps)
                raise ValueError(f"step {step.name}: its input {name} is no step: {hint}")
    try:
        order = graphlib.TopologicalSorter({name: step.inputs for name, step in steps.items()})
        return {name: steps[name] for name in order.static_order()}
    except graphlib.CycleError as error:
        raise ValueError(f"the steps form a cycle: {' -> '.join(error.args[1])}") from None


def _check_params(step: Step, steps: Mapping[str, Step]) -> None:
    sources = [steps[name].action.run for name in step.inputs]
    for params in step.sample_params():
        step.action.check(params, sources)


def _objective(objective: Objective, steps: Mapping[str, Step]) -> Objective:
    if objective.step not in steps:
        problem = f"{objective.step} is no step" if objective.step else "it is missing"
        raise ValueError(f"objective.step: {problem}: {suggestion(objective.step, steps)}")
    known = steps[objective.step].action.metrics
    if not objective.metric:
        by_cost = "cost" in (known or ()) and any(
            has_own_objective(step.action.run, params)
            for step in steps.values()
            for params in step.sample_params()
        )
        default = "cost" if by_cost else known[0] if known else "value"
        objective = dataclasses.replace(objective, metric=default)
    if known is not None and objective.metric not in known:
        hint = suggestion(objective.metric, known)
        raise ValueError(f"objective.metric: {objective.step} has no {objective.metric}: {hint}")
    return objective


def _check_size(workflow: Workflow) -> None:
    is_grid = workflow.options.search.method == "grid"
    for name, values in {**(workflow.searched if is_grid else {}), **workflow.averaged}.items():
        if values.size is None:
            raise ValueError(f"{name}: for a grid or a mean, its range needs a step or a count")
    trials = grid_size(workflow.searched) if is_grid else workflow.budget
    if (runs := trials * grid_size(workflow.averaged)) > MAX_RUNS:
        raise ValueError(
            f"that is {runs:,} combinations, and the limit is {MAX_RUNS:,}: give fewer values, "
            "or search by random or tpe with a budget"
        )
