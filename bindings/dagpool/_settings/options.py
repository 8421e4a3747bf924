"""The options of the commands. A function's arguments, its flags and a sweep's step share them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from dagpool import _core
from dagpool._base import schema
from dagpool._base.parsers import boolean, integer, number, optional, parse_time, text
from dagpool._base.schema import setting
from dagpool._base.spark_conf import Conf, parse_conf
from dagpool._base.threads import parse_threads
from dagpool._settings import defaults
from dagpool._settings.arguments import (
    parse_episodes,
    parse_instance,
    parse_max_jobs,
    parse_samples,
    parse_seed,
)
from dagpool._settings.targets import Target, parse_targets

T = TypeVar("T")


def parse_options(table: type[T], arguments: Mapping[str, Any]) -> T:
    """Parses those of the arguments that the table has, and ignores the others."""
    rows = schema.rows_of(table())
    return schema.update(table(), {name: arguments[name] for name in rows if name in arguments})


def several(given: Any) -> Any:
    is_group = isinstance(given, Mapping | Sequence) and not isinstance(given, str)
    return given if is_group else [given]


def input_paths(given: Any) -> list[Path]:
    if not (names := several(given)):
        raise ValueError("name at least one path")
    return [Path(text(name, "a path")).expanduser() for name in names]


def _path(value: Any, _key: str) -> Path | None:
    return None if value is None else Path(value)


def _address(value: object, key: str) -> str | None:
    return None if value is None else text(value, key)


def _cores(value: object, key: str) -> float | str | None:
    if str(value).strip().lower() == "own":
        return "own"
    return optional(number(0.1, _core.MAX_EXECUTORS))(value, f"{key}, unless it is own,")


def _callback(value: object, key: str) -> object:
    if value is not None and not callable(value):
        raise ValueError(f"{key} must be a function, not {value!r}")
    return value


@dataclass(frozen=True)
class EvalOptions:
    episodes: int = setting(defaults.EPISODES, parse_episodes)
    seed: int = setting(defaults.EPISODE_SEED, parse_seed)
    threads: int = setting(1, parse_threads)
    tune: bool = setting(False, boolean)
    csv: Path | None = setting(None, _path)
    plot: Path | None = setting(None, _path)
    trajectories: Path | None = setting(None, _path)
    report: Path | None = setting(None, _path)


@dataclass(frozen=True)
class ExplainOptions:
    episodes: int = setting(defaults.EXPLAINED_EPISODES, parse_episodes)
    seed: int = setting(defaults.EPISODE_SEED, parse_seed)
    threads: int = setting(1, parse_threads)
    terms: int = setting(defaults.RULE_TERMS, integer(1, 12))


@dataclass(frozen=True)
class SolveOptions:
    samples: int = setting(1, parse_samples)
    seed: int = setting(defaults.EPISODE_SEED, parse_seed)
    threads: int = setting(1, parse_threads)
    instance: int | None = setting(None, parse_instance)
    plot: Path | None = setting(None, _path)


@dataclass(frozen=True)
class ImportOptions:
    max_jobs: int = setting(defaults.IMPORTED_JOBS, parse_max_jobs)
    pools: Path | None = setting(None, _path)
    keep_names: bool = setting(False, boolean)


@dataclass(frozen=True)
class WhatIfOptions(ImportOptions):
    """`replay` and `size` share these."""

    keep_arrivals: bool = setting(False, boolean)
    history: Sequence[Path] = setting((), lambda value, _: input_paths(value) if value else ())
    plugin: Path | None = setting(None, _path)
    share_window: int = setting(defaults.SHARE_WINDOW_MS, parse_time)
    cores: float | str | None = setting(None, _cores)
    startup: int | None = setting(
        None, lambda value, key: None if value is None else parse_time(value, key)
    )
    seed: int = setting(defaults.EPISODE_SEED, parse_seed)
    html: Path | None = setting(None, _path)


@dataclass(frozen=True)
class ReplayOptions(WhatIfOptions):
    conf: Conf | None = setting(None, lambda value, _: parse_conf(value or {}))
    share: bool = setting(False, boolean)
    csv: Path | None = setting(None, _path)
    plot: Path | None = setting(None, _path)


@dataclass(frozen=True)
class SizeOptions(WhatIfOptions):
    target: tuple[Target, ...] = setting((), parse_targets)
    price: float | None = setting(None, optional(number(0, 1e12)))
    max_executors: int | None = setting(None, optional(integer(1, 2**31 - 1)))
    threads: int = setting(1, parse_threads)


@dataclass(frozen=True)
class SweepOptions:
    output: Path | None = setting(None, _path)
    store: Path | None = setting(None, _path)
    address: str | None = setting(None, _address)
    workers: int | None = setting(None, optional(integer(1, 4096)))
    wait: float = setting(defaults.SECONDS_FOR_WORKERS, number(0, 1e9))
    dry_run: bool = setting(False, lambda value, _: bool(value))
    quiet: bool = setting(False, lambda value, _: bool(value))
    callback: Callable[[dict[str, Any]], object] | None = setting(None, _callback)
