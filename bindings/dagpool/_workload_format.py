"""Checks the content of a workload file, and builds it. docs/workloads.md describes the format."""

import graphlib
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from dagpool import _core, _schema

FORMAT = 1
MAX_TEMPLATES = 1_000_000
MAX_DURATIONS = 100_000_000
_MAX_STAGE_LEVELS = 1 << 25  # the engine keeps a record for each stage at each level

_Waves = tuple[list[int], list[int], list[int]]  # fresh, first, rest
WAVES = ("fresh", "first", "rest")

DEFAULT_MAX_JOBS = 100_000  # of an import
parse_max_jobs = _schema.integer(1, MAX_TEMPLATES)

_parse_delay = _schema.milliseconds(0, _core.MAX_DURATION)
_parse_time = _schema.milliseconds(0, _core.MAX_TIME)
_parse_tasks = _schema.integer(1, _core.MAX_TASKS_IN_STAGE)
_parse_executors = _schema.integer(1, _core.MAX_EXECUTORS)
_parse_weight = _schema.number(0, 1e18)
_ENV: dict[str, _schema.Parser[float]] = {
    "num_executors": _parse_executors,
    "moving_delay": _parse_delay,
    "warmup_delay": _parse_delay,
}


def build(content: object, name: str) -> tuple[_core.Workload, dict[str, float]]:
    """The workload, and the settings that it brings. Errors start with `name`."""
    builder = _Builder()
    try:
        _check_version(content)
        top = _fields(content, "the top level", ["templates"], ["format", "arrivals", "env"])
        jobs = _list(top["templates"], "templates", 1, MAX_TEMPLATES)
        templates = [builder.template(job, index) for index, job in enumerate(jobs)]
        ladder = builder.ladder()
        arrivals = _arrivals(top.get("arrivals", []), builder.names)
        given = _fields(top.get("env", {}), "env", [], _ENV)
        env = {key: _ENV[key](value, f"env.{key}") for key, value in given.items()}
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return _core.Workload(name, ladder, templates, arrivals, _core.LevelRule.NEXT_UP), env


def find_cycle(parents: Sequence[Sequence[int]]) -> list[int]:
    """Stages of which each is a parent of the next, and the last is the first; or none."""
    if all(parent < stage for stage, own in enumerate(parents) for parent in own):
        return []
    try:
        graphlib.TopologicalSorter(dict(enumerate(parents))).prepare()
    except graphlib.CycleError as error:
        return list(error.args[1])
    return []


def _check_version(content: object) -> None:
    """Before all else, because a later format may have any keys."""
    for key, value in content.items() if isinstance(content, dict) else ():
        if key.lower() == "format" and _schema.integer(1, 10**9)(value, "format") > FORMAT:
            raise ValueError(f"has format {value}, which needs a newer dagpool")


def _fields(
    given: object, what: str, required: Sequence[str], optional: Iterable[str]
) -> dict[str, Any]:
    """By their keys in lower case, without those that are null."""
    if not isinstance(given, dict):
        raise ValueError(f"{what} must be an object in braces, not {reprlib.repr(given)}")
    known = (*required, *optional)
    fields = {key.lower(): value for key, value in given.items()}
    if len(fields) < len(given):
        raise ValueError(f"{what} has a key twice, in different letter case")
    for key in fields:
        if key not in known:
            hint = _schema.suggestion(key, known)
            raise ValueError(f"{what} cannot have the key {reprlib.repr(key)}: {hint}")
    for key in required:
        if fields.get(key) is None:
            raise ValueError(f"{what} needs the key {key}")
    return {key: value for key, value in fields.items() if value is not None}


def _list(given: object, what: str, shortest: int, longest: int) -> list[Any]:
    if not isinstance(given, list):
        raise ValueError(f"{what} must be a list in square brackets, not {reprlib.repr(given)}")
    if not shortest <= len(given) <= longest:
        raise ValueError(f"{what} must have {shortest} to {longest:,} entries, not {len(given):,}")
    return given


def _name_of(given: object, index: int, kind: str) -> str:
    """Read apart from the other fields, so that an error in those can name it."""
    items = given.items() if isinstance(given, dict) else ()
    name = next((value for key, value in items if key.lower() == "name"), None)
    if name is None:
        return str(index)
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= 200):
        raise ValueError(
            f"{kind} {index}: its name must be 1 to 200 printable characters in quotes, "
            f"not {reprlib.repr(name)}"
        )
    return name


def _finder(names: Mapping[str, int], kind: str) -> Callable[[object], int]:
    """Resolves a name, or a position from 0."""

    def find(given: object) -> int:
        if isinstance(given, str):
            if given in names:
                return names[given]
            hint = _schema.suggestion(given, names)
        elif isinstance(given, int | float) and not isinstance(given, bool):
            if 0 <= given < len(names) and given == int(given):
                return int(given)
            hint = f"they are numbered from 0 to {len(names) - 1}"
        else:
            hint = "give its name or its number"
        raise ValueError(f"unknown {kind} {reprlib.repr(given)}: {hint}")

    return find


def _arrivals(given: object, names: Mapping[str, int]) -> list[tuple[int, int]]:
    """In order of time, from 0."""
    find_template = _finder(names, "template")
    arrivals = []
    for index, arrival in enumerate(_list(given, "arrivals", 0, _core.MAX_JOBS)):
        try:
            time, template = _list(arrival, "a [time, template]", 2, 2)
            arrivals.append((_parse_time(time, "its time"), find_template(template)))
        except ValueError as error:
            raise ValueError(f"arrivals[{index}]: {error}") from None
    arrivals.sort(key=lambda arrival: arrival[0])
    return [(time - arrivals[0][0], template) for time, template in arrivals]


def _stage_spec(parents: list[int], tasks: int, levels: Mapping[int, _Waves]) -> _core.StageSpec:
    estimate = sum(_mean_task(tasks, level, waves) for level, waves in levels.items()) / len(levels)
    measurements = {level: _core.Measurement(*waves) for level, waves in levels.items()}
    return _core.StageSpec(parents, tasks, measurements, estimate)


def _mean_task(tasks: int, level: int, waves: _Waves) -> float:
    """Lists with a duration for each task speak for themselves; others are weighted by use."""
    openers, rest = waves[0] + waves[1], waves[2]
    if not rest or len(openers) + len(rest) == tasks:
        return (sum(openers) + sum(rest)) / (len(openers) + len(rest))
    share = min(level / tasks, 1)
    return share * sum(openers) / len(openers) + (1 - share) * sum(rest) / len(rest)


class _Builder:
    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self._levels: set[int] = set()
        self._num_stages = 0
        self._num_durations = 0

    def template(self, given: object, index: int) -> _core.TemplateSpec:
        name = _name_of(given, index, "job")
        if self.names.setdefault(name, index) != index:
            raise ValueError(f"two jobs are called {name}")
        job = _fields(given, f"job {name}", ["stages"], ["name", "weight"])
        stages = _list(job["stages"], f"job {name}: stages", 1, _core.MAX_STAGES_IN_JOB)
        weight = _parse_weight(job.get("weight", 1), f"job {name}: weight")
        try:
            return _core.TemplateSpec(name, self._stages(stages), weight)
        except ValueError as error:
            raise ValueError(f"job {name}, {error}") from None

    def ladder(self) -> list[int]:
        size = len(self._levels)
        if size > _core.MAX_LEVELS or size * self._num_stages > _MAX_STAGE_LEVELS:
            raise ValueError(
                f"has {size:,} different levels and {self._num_stages:,} stages; the limits are "
                f"{_core.MAX_LEVELS} levels, and {_MAX_STAGE_LEVELS:,} for the product"
            )
        return sorted(self._levels) or [1]

    def _stages(self, stages: list[Any]) -> list[_core.StageSpec]:
        self._num_stages += len(stages)
        names: dict[str, int] = {}
        for index, stage in enumerate(stages):
            if names.setdefault(name := _name_of(stage, index, "stage"), index) != index:
                raise ValueError(f"stage {name}: another stage has that name")

        find_parent = _finder(names, "parent")
        specs, all_parents = [], []
        for name, given in zip(names, stages, strict=True):
            stage = _fields(given, f"stage {name}", ["tasks", "duration_ms"], ["name", "parents"])
            try:
                listed = _list(stage.get("parents", []), "parents", 0, _core.MAX_STAGES_IN_JOB)
                parents = [find_parent(parent) for parent in listed]
                tasks = _parse_tasks(stage["tasks"], "tasks")
                specs.append(_stage_spec(parents, tasks, self._by_level(stage["duration_ms"])))
            except ValueError as error:
                raise ValueError(f"stage {name}: {error}") from None
            all_parents.append(parents)

        if cycle := find_cycle(all_parents):
            in_order = list(names)
            path = " -> ".join(in_order[stage] for stage in cycle[:20])
            raise ValueError(f"stage {in_order[cycle[0]]}: depends on itself, by the cycle {path}")
        return specs

    def _by_level(self, given: object) -> dict[int, _Waves]:
        if not isinstance(given, dict) or any(key.lower() in WAVES for key in given):
            return {1: self._waves(given, "duration_ms")}
        levels = {
            _parse_executors(level, "a level of duration_ms"): self._waves(
                waves, f"duration_ms at level {level}"
            )
            for level, waves in given.items()
        }
        if not levels or len(levels) < len(given):
            raise ValueError("duration_ms must have at least one level, and none twice")
        if len(levels) > 1:  # a single one holds at all levels, and needs no rung of its own
            self._levels.update(levels)
        return levels

    def _waves(self, given: object, what: str) -> _Waves:
        lists = _fields(given, what, [], WAVES) if isinstance(given, dict) else {"first": given}
        fresh, first, rest = (self._durations(lists.get(wave, []), what) for wave in WAVES)
        if not (fresh or first):
            raise ValueError(f"{what} needs a duration{' in fresh or first' if rest else ''}")
        return fresh, first, rest

    def _durations(self, given: object, what: str) -> list[int]:
        values = given if isinstance(given, list) else [given]
        self._num_durations += len(values)
        if self._num_durations > MAX_DURATIONS:
            raise ValueError(f"a workload may hold {MAX_DURATIONS:,} durations at most")
        return [
            value
            if type(value) is int and 0 <= value <= _core.MAX_DURATION  # saves most of the time
            else _parse_delay(value, what)
            for value in values
        ]
