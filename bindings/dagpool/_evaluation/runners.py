"""Plays episodes with a native scheduler, or with one that is written in Python."""

import dataclasses
import importlib
import inspect
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.threads import single_threaded_torch
from dagpool._env.memory import expected_jobs, simulator_bytes
from dagpool._env.single import Env
from dagpool._evaluation.outcomes import Outcomes
from dagpool._schedulers.scheduler import Scheduler
from dagpool._schedulers.spec import SchedulerSpec, find_scheduler
from dagpool._settings.agent import NetworkSettings
from dagpool._settings.env import EnvSettings

_EPISODES_AT_ONCE = 1024
_BYTES_AT_ONCE = 2 << 30
_CLASS_NAME = re.compile(r"(\w[\w.]*):((?!\d)\w+)")


class SchedulerError(Exception):
    """A user's scheduler failed.

    The command does not shorten this error, so its traceback shows.
    """


@dataclass(frozen=True)
class Played:
    outcomes: Outcomes
    # The jobs come episode after episode, and outcomes["jobs_arrived"] says how many each has.
    jobs: npt.NDArray[np.void]


@dataclass(frozen=True)
class Episodes:
    """The episodes that each scheduler is to play, and the threads to play them on."""

    env: EnvSettings
    workload: _core.Workload
    count: int
    seed: int
    pool: _core.ThreadPool


@dataclass(frozen=True)
class NativeRunner:
    """Plays a heuristic or a model inside the engine, many episodes at once."""

    spec: SchedulerSpec

    def files_read(self) -> list[Path]:
        return [self.spec.source[0]] if self.spec.source else []

    def play(self, episodes: Episodes) -> Played:
        env, workload, pool = episodes.env, episodes.workload, episodes.pool
        config = env.native(workload)
        # At worst, no job finishes before the last one arrives.
        at_worst = simulator_bytes(env, workload, expected_jobs(env, workload))
        at_once = min(max(int(_BYTES_AT_ONCE / at_worst), 1), _EPISODES_AT_ONCE)
        scheduler = self.spec.on(pool)
        outcomes, jobs = [], []
        for first in range(0, episodes.count, at_once):
            count = min(at_once, episodes.count - first)
            plan = _core.RolloutPlan(count, 1, episodes.seed, None, first, _core.Recording.JOBS)
            rollouts = _core.Rollouts(config, plan, pool, scheduler.preferred_batch)
            rollouts.begin()
            with single_threaded_torch(self.spec.uses_torch):
                rollouts.play(scheduler)
            outcomes.append(rollouts.outcomes())
            jobs.append(rollouts.jobs())
        return Played(np.concatenate(outcomes), np.concatenate(jobs))

    def replay(self, env: Env, episode_seed: int) -> None:
        scheduler, native = self.spec.on(env._engine.pool), env._engine.native
        env.reset(seed=episode_seed)
        done = False
        while not done:
            stage_idx, num_exec = native.act((0, 1), scheduler, 0)[:, 0]
            _, _, terminated, truncated, *_ = native.step_one(stage_idx, num_exec)
            done = terminated or truncated


@dataclass(frozen=True)
class PythonRunner:
    """Plays an object with a method `schedule(obs)` through `Env`, one episode at a time."""

    scheduler: Any

    def files_read(self) -> list[Path]:
        """Lists the files of all loaded modules, because the scheduler may use any of them."""
        modules = filter(inspect.ismodule, list(sys.modules.values()))
        return [Path(file) for module in modules if (file := vars(module).get("__file__"))]

    def play(self, episodes: Episodes) -> Played:
        single = make_env(episodes.env)
        outcomes, jobs = [], []
        for episode in range(episodes.count):
            self.replay(single, _core.episode_seed(episodes.seed, episode, 0))
            outcomes.append(single._engine.native.totals([0]))
            jobs.append(single._engine.native.jobs(0))
        return Played(np.concatenate(outcomes), np.concatenate(jobs))

    def replay(self, env: Env, episode_seed: int) -> None:
        # spark-sched-sim's schedulers name the wrapper that they need in this attribute.
        wrapper = getattr(self.scheduler, "env_wrapper_cls", None)
        wrapped = wrapper(env) if wrapper else env
        obs, _ = wrapped.reset(seed=episode_seed)
        name, done = type(self.scheduler).__name__, False
        while not done:
            try:
                decision = self.scheduler.schedule(obs)
            except Exception as error:
                raise SchedulerError(f"{name}.schedule failed at {env.wall_time} ms") from error
            action = decision[0] if isinstance(decision, tuple) else decision
            try:
                obs, _, terminated, truncated, _ = wrapped.step(action)
            except ValueError as error:
                raise ValueError(f"{name}, at {env.wall_time} ms: {error}") from None
            done = terminated or truncated


Runner = NativeRunner | PythonRunner


def make_env(settings: EnvSettings, **options: Any) -> Env:
    return Env(**dataclasses.asdict(settings), job_info=True, **options)


def _import_class(module_name: str, class_name: str) -> Any:
    if str(Path.cwd()) not in sys.path:  # The working folder is searched, as with `python -m`.
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module_name:
            raise ValueError(f"there is no module {module_name}") from None
        raise SchedulerError(f"importing {module_name} failed") from error
    if not hasattr(module, class_name):
        raise ValueError(f"the module {module_name} has no {class_name}")
    return getattr(module, class_name)


def _instance_of(cls: type[Any], num_executors: int) -> Any:
    signature = inspect.signature(cls)
    arguments = {"num_executors": num_executors} if "num_executors" in signature.parameters else {}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise ValueError(
            f"{cls.__name__} may need no argument but num_executors: {error}"
        ) from None
    try:
        return cls(**arguments)
    except Exception as error:
        raise SchedulerError(f"making a {cls.__name__} failed") from error


def class_named(name: str) -> tuple[str, str] | None:
    """Splits `module:Class`. Returns None for a name that stands for a heuristic or a model."""
    match = _CLASS_NAME.fullmatch(name)
    if not match or match[2] == "greedy" or match[1] in _core.HEURISTICS:
        return None
    if Path(name).is_file() or Path(name, "model.pt").is_file():
        return None
    return match[1].removesuffix(".py"), match[2]


def _runner(given: Any, activations: NetworkSettings, num_executors: int) -> Runner:
    if isinstance(given, Scheduler):
        return NativeRunner(given._spec)
    if isinstance(given, str | os.PathLike):
        if not (named := class_named(str(given))):
            return NativeRunner(find_scheduler(given, activations))
        given = _import_class(*named)
    if inspect.isclass(given):
        given = _instance_of(given, num_executors)
    if not callable(getattr(given, "schedule", None)):
        raise ValueError(f"{given!r} is no scheduler: it has no method schedule(obs)")
    return PythonRunner(given)


def _name_of(given: Any) -> str:
    if isinstance(given, str | os.PathLike):
        return str(given)
    if inspect.isclass(given):
        return given.__name__
    return str(getattr(given, "name", type(given).__name__))


def find_runners(
    schedulers: Sequence[Any] | Mapping[str, Any], activations: NetworkSettings, num_executors: int
) -> dict[str, Runner]:
    if not isinstance(schedulers, Mapping):
        names = [_name_of(given) for given in schedulers]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two schedulers are called {twice[0]}")
        schedulers = dict(zip(names, schedulers, strict=True))
    if not schedulers:
        raise ValueError("name at least one scheduler")
    return {name: _runner(given, activations, num_executors) for name, given in schedulers.items()}
