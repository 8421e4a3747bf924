"""Plays the episodes of an evaluation with a scheduler."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.code import UserCodeError
from dagpool._base.threads import torch_threads
from dagpool._env.memory import expected_jobs, simulator_bytes
from dagpool._env.single import Env
from dagpool._evaluation.outcomes import Outcomes
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._settings.env import EnvSettings

_EPISODES_AT_ONCE = 1024
_BYTES_AT_ONCE = 2 << 30


class Played(NamedTuple):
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

    def play(self, spec: SchedulerSpec) -> Played:
        if spec.has_schedule and not spec.wrapper:
            env, parts = make_env(self.env), []
            for episode in range(self.count):
                play_in(env, spec, _core.episode_seed(self.seed, episode, 0))
                parts.append(Played(env._engine.native.totals([0]), env._engine.native.jobs(0)))
            return _joined(parts)
        # At worst, no job finishes before the last one arrives.
        at_worst = simulator_bytes(self.env, self.workload, expected_jobs(self.env, self.workload))
        most = 1 if spec.has_schedule else _EPISODES_AT_ONCE
        at_once = min(max(int(_BYTES_AT_ONCE / at_worst), 1), most)
        scheduler = spec.on(self.pool)
        with torch_threads(spec.torch_threads(self.pool)):
            return self.in_parts(at_once, scheduler, lambda rollouts: rollouts.play(scheduler))

    def history(self, spec: SchedulerSpec, recording: _core.Recording) -> _core.History:
        """Plays the first episode alone."""
        if spec.has_schedule and not spec.wrapper:
            marks = {"render_mode": "rgb_array"} if recording == _core.Recording.EXECUTORS else {}
            play_in(env := make_env(self.env, **marks), spec, _core.episode_seed(self.seed, 0, 0))
            return env._engine.native.history(0)
        plan = _core.RolloutPlan(1, 1, self.seed, recording=recording)
        rollouts = _core.Rollouts(self.env.native(self.workload), plan, self.pool, 1)
        rollouts.begin()
        with torch_threads(spec.torch_threads(self.pool)):
            rollouts.play(spec.on(self.pool))
        return rollouts.history(0)

    def in_parts(
        self, at_once: int, scheduler: _core.Scheduler, play: Callable[[_core.Rollouts], object]
    ) -> Played:
        """Has `play` take so many of the episodes at a time to their ends."""
        config, parts = self.env.native(self.workload), []
        for first in range(0, self.count, at_once):
            count = min(at_once, self.count - first)
            plan = _core.RolloutPlan(count, 1, self.seed, None, first, _core.Recording.JOBS)
            rollouts = _core.Rollouts(config, plan, self.pool, scheduler.preferred_batch)
            rollouts.begin()
            play(rollouts)
            parts.append(Played(rollouts.outcomes(), rollouts.jobs()))
        return _joined(parts)


def _joined(parts: list[Played]) -> Played:
    return Played(*map(np.concatenate, zip(*parts, strict=True)))


def make_env(settings: EnvSettings, **options: Any) -> Env:
    return Env(**dataclasses.asdict(settings), features="extended", **options)


def play_in(env: Env, spec: SchedulerSpec, episode_seed: int) -> None:
    """Plays one episode in an `Env`, which then holds its history."""
    if spec.has_schedule and not spec.wrapper:
        return _play_with_schedule(env, spec.code, episode_seed)
    scheduler, native = spec.on(env._engine.pool), env._engine.native
    env.reset(seed=episode_seed)
    done = False
    while not done:
        _, _, terminated, truncated, *_ = native.step_one(*native.act((0, 1), scheduler, 0)[:, 0])
        done = terminated or truncated
    return None


def _play_with_schedule(env: Env, scheduler: Any, episode_seed: int) -> None:
    # spark-sched-sim's schedulers name the wrapper that they need in this attribute.
    wrapper = getattr(scheduler, "env_wrapper_cls", None)
    wrapped = wrapper(env) if wrapper else env
    obs, _ = wrapped.reset(seed=episode_seed)
    name, done = type(scheduler).__name__, False
    while not done:
        try:
            decision = scheduler.schedule(obs)
        except Exception as error:
            raise UserCodeError(f"{name}.schedule failed at {env.wall_time} ms") from error
        action = decision[0] if isinstance(decision, tuple) else decision
        try:
            obs, _, terminated, truncated, _ = wrapped.step(action)
        except ValueError as error:
            raise ValueError(f"{name}, at {env.wall_time} ms: {error}") from None
        done = terminated or truncated
