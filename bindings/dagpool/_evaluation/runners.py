"""Plays episodes with a native scheduler, or with one that is written in Python."""

import dataclasses
import inspect
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.code import UserCodeError, call, find_code
from dagpool._base.text import errors_from
from dagpool._base.threads import torch_threads
from dagpool._env.memory import expected_jobs, simulator_bytes
from dagpool._env.single import Env, parse_action
from dagpool._env.spaces import field_units, graph_observation, job_info_names
from dagpool._evaluation.outcomes import Outcomes
from dagpool._schedulers.rules import DECIMA_SCALES
from dagpool._schedulers.scheduler import Scheduler
from dagpool._schedulers.spec import (
    SchedulerSpec,
    find_scheduler,
    is_module_class,
    name_of_scheduler,
)
from dagpool._settings.agent import AgentSettings
from dagpool._settings.env import EnvSettings
from dagpool._settings.user_code import code_in_scheduler

_EPISODES_AT_ONCE = 1024
_BYTES_AT_ONCE = 2 << 30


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

    def in_parts(self, at_once: int, scheduler: _core.Scheduler) -> Iterator[_core.Rollouts]:
        """Yields rollouts that have begun, for so many of the episodes at a time."""
        config = self.env.native(self.workload)
        for first in range(0, self.count, at_once):
            count = min(at_once, self.count - first)
            plan = _core.RolloutPlan(count, 1, self.seed, None, first, _core.Recording.JOBS)
            rollouts = _core.Rollouts(config, plan, self.pool, scheduler.preferred_batch)
            rollouts.begin()
            yield rollouts


@dataclass(frozen=True)
class NativeRunner:
    """Plays a heuristic or a model inside the engine, many episodes at once."""

    spec: SchedulerSpec

    def files_read(self) -> list[Path]:
        code = _loaded_files() if self.spec.runs_users_code else []
        return [self.spec.source[0], *code] if self.spec.source else code

    def on(self, pool: _core.ThreadPool) -> _core.Scheduler:
        return self.spec.on(pool)

    def play(self, episodes: Episodes) -> Played:
        env, workload, pool = episodes.env, episodes.workload, episodes.pool
        # At worst, no job finishes before the last one arrives.
        at_worst = simulator_bytes(env, workload, expected_jobs(env, workload))
        at_once = min(max(int(_BYTES_AT_ONCE / at_worst), 1), _EPISODES_AT_ONCE)
        scheduler = self.spec.on(pool)
        outcomes, jobs = [], []
        for rollouts in episodes.in_parts(at_once, scheduler):
            with torch_threads(self.spec.torch_threads(pool)):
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
        return _loaded_files()

    def on(self, _pool: _core.ThreadPool) -> _core.Scheduler:
        """Returns it as the engine's own kind of scheduler, to which observations come in turn."""
        if getattr(self.scheduler, "env_wrapper_cls", None):
            raise ValueError(
                f"{type(self.scheduler).__name__} has an env_wrapper_cls, so it can only be "
                "evaluated: it can neither teach nor have its trajectories saved"
            )
        return _core.python_network(_OneByOne(self.scheduler))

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
                raise UserCodeError(f"{name}.schedule failed at {env.wall_time} ms") from error
            action = decision[0] if isinstance(decision, tuple) else decision
            try:
                obs, _, terminated, truncated, _ = wrapped.step(action)
            except ValueError as error:
                raise ValueError(f"{name}, at {env.wall_time} ms: {error}") from None
            done = terminated or truncated


class _OneByOne:
    """Is a policy, as in `_schedulers/rules.py`, that calls `schedule` for each observation."""

    rows_at_once = 1 << 16

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self.description = type(scheduler).__name__

    def decide(self, pending: _core.ObservationBatch, _greedy: bool) -> None:
        arrays = pending.observe(DECIMA_SCALES)
        jobs = arrays["env_ptr"]
        bounds = {"envs": np.arange(len(jobs)), "jobs": jobs, "rows": arrays["job_ptr"][jobs]}
        actions = []
        for env in range(len(jobs) - 1):
            further = {
                key: arrays[key][slice(*bounds[field_units()[key]][env : env + 2])]
                for key in job_info_names(extended=True)
            }
            further["stage_running"], further["stage_ended"] = pending.progress(env)
            further["hides_later_stages"] = int(pending.hides_later_stages)
            obs = graph_observation(pending.observe_graph(env), further)
            decision = call(f"{self.description}.schedule", self._scheduler.schedule, obs)
            actions.append(decision[0] if isinstance(decision, tuple) else decision)
        with errors_from(self.description):
            pending.set_actions(*np.array([parse_action(action) for action in actions]).T)


Runner = NativeRunner | PythonRunner


def _loaded_files() -> list[Path]:
    """Lists the files of all loaded modules, because a user's scheduler may use any of them."""
    modules = filter(inspect.ismodule, list(sys.modules.values()))
    return [Path(file) for module in modules if (file := vars(module).get("__file__"))]


def make_env(settings: EnvSettings, **options: Any) -> Env:
    return Env(**dataclasses.asdict(settings), features="extended", **options)


def _instance_of(cls: type[Any], num_executors: int) -> Any:
    signature = inspect.signature(cls)
    arguments = {"num_executors": num_executors} if "num_executors" in signature.parameters else {}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise ValueError(
            f"{cls.__name__} may need no argument but num_executors: {error}"
        ) from None
    return call(f"making a {cls.__name__}", cls, **arguments)


def find_runner(given: Any, agent: AgentSettings, num_executors: int) -> Runner:
    if isinstance(given, Scheduler):
        return NativeRunner(given._spec)
    if isinstance(given, str) and code_in_scheduler(given) == given:
        given = find_code(given)
    # An object may get its `schedule` only in its constructor.
    if inspect.isclass(given) and (hasattr(given, "schedule") or not is_module_class(given)):
        given = _instance_of(given, num_executors)
    if callable(getattr(given, "schedule", None)):
        return PythonRunner(given)
    if not (isinstance(given, str | os.PathLike) or callable(given)):
        raise ValueError(f"{given!r} is no scheduler: it has no method schedule(obs)")
    return NativeRunner(find_scheduler(given, agent))


def by_name(schedulers: Sequence[Any] | Mapping[str, Any]) -> Mapping[str, Any]:
    if not schedulers:
        raise ValueError("name at least one scheduler")
    if isinstance(schedulers, Mapping):
        return schedulers
    names = [name_of_scheduler(given) for given in schedulers]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two schedulers are called {twice[0]}")
    return dict(zip(names, schedulers, strict=True))
