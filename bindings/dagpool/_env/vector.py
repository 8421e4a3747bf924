"""The Gymnasium vector environment, which steps many clusters at once."""

import contextlib
import copy
import functools
import itertools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
import numpy.typing as npt
from gymnasium import Space
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.actions import ACTION_KEYS, action_columns, batch_actions
from dagpool._base.arrays import Observation, ReusedArrays, integers, to_device
from dagpool._base.threads import parse_threads, torch_threads
from dagpool._env.engine import Engine, Layout
from dagpool._env.info import Info, move_to_final, step_info
from dagpool._env.options import (
    parse_autoreset_mode,
    parse_futures,
    parse_options,
    parse_origins,
    parse_reset_mask,
    parse_seeds,
    parse_torch_device,
)
from dagpool._env.single import Env
from dagpool._schedulers.resolve import SchedulerName
from dagpool._schedulers.scheduler import Scheduler, load_scheduler
from dagpool._settings.jobs import job_arrays
from dagpool._workloads.find import WorkloadName

if TYPE_CHECKING:
    import torch

    from dagpool._env.gpu_writer import GpuWriter

Mask = npt.NDArray[np.bool_]
StepResult = tuple[Observation, npt.NDArray[np.float64], Mask, Mask, Info]
_Range = tuple[int, int]  # A range of environments is one part, or all of them.
_parse_horizon = parsers.optional(parsers.milliseconds(1, _core.MAX_TIME))
_parse_steps = parsers.optional(parsers.integer(1, 2**62))


class VectorEnv(gymnasium.vector.VectorEnv[Observation, Any, Any]):
    """Many environments, stepped together on all cores. See docs/vector-env.md.

    Args:
        num_envs: The number of independent clusters.
        workload: `"synthetic"` (the default), `"tpch"`, a path, or a `Workload`.
        autoreset_mode: Any of Gymnasium's three.
        num_rollouts: Groups of this many neighbours play the same episodes.
        num_parts: The parts that `send` and `recv` step separately.
        device: Gives observations as torch tensors there, instead of NumPy arrays. On a GPU,
            a kernel builds them.
        reuse_buffers: Lets each observation overwrite the last one of its part.
        threads: One for each core by default.
        max_episode_steps: Truncates an episode after so many steps.
        env_cfg: The settings as spark-sched-sim's dictionary.
        **settings: Those of `Env`, and `observation` (`"packed"` or `"padded"`), `allow_decline`,
            `on_invalid`, `job_info`, `features`, `max_jobs`, `max_stages`, `on_overflow` and
            `render_mode`.
    """

    metadata = {**Env.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int,
        workload: WorkloadName = None,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        num_rollouts: int = 1,
        num_parts: int = 1,
        device: Any = None,
        reuse_buffers: bool = False,
        threads: int | None = None,
        max_episode_steps: int | None = None,
        env_cfg: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self._start_transients()
        num_envs = parsers.integer(1, _core.MAX_ENVIRONMENTS)(num_envs, "num_envs")
        num_rollouts = parsers.integer(1, num_envs)(num_rollouts, "num_rollouts")
        if num_envs % num_rollouts:
            raise ValueError(f"num_envs ({num_envs}) must be a multiple of num_rollouts")
        num_parts = parsers.integer(1, num_envs)(num_parts, "num_parts")
        bounds = [num_envs * part // num_parts for part in range(num_parts + 1)]
        mode = parse_autoreset_mode(autoreset_mode)

        options = parse_options("packed", workload, env_cfg, settings)
        if options.observation == "graph":
            raise ValueError("a VectorEnv's observation is 'packed' or 'padded'")
        if options.cost_function is not None:
            raise ValueError("a VectorEnv takes no cost_function: make rewards from ended_jobs()")
        if not options.has_end and mode != AutoresetMode.DISABLED:
            raise ValueError("episodes need an end: set job_arrival_cap or mean_time_limit")
        device = parse_torch_device(device)
        reuse_buffers = parsers.boolean(reuse_buffers, "reuse_buffers")
        most_steps = _parse_steps(max_episode_steps, "max_episode_steps")
        sizes = tuple(end - begin for begin, end in itertools.pairwise(bounds))
        threads = min(parse_threads(threads), num_envs)
        layout = Layout(sizes, num_rollouts, mode.name, threads, max_episode_steps=most_steps)
        self._adopt(Engine(options, layout), device, reuse_buffers)
        self._gpu_writer()  # The GPU's kernel is checked now; a copy's is at its first use.

    def _adopt(self, engine: Engine, device: str | None, reuse_buffers: bool) -> None:
        self._engine, self._device, self._reuse_buffers = engine, device, reuse_buffers
        bounds = [0, *itertools.accumulate(engine.layout.part_sizes)]
        self._parts = tuple(slice(*pair) for pair in itertools.pairwise(bounds))
        self._num_rollouts = engine.layout.num_rollouts
        self._autoreset_mode = AutoresetMode[engine.layout.autoreset]
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.num_executors = engine.options.num_executors
        """The cluster's size, or the largest one if episodes draw theirs."""
        self.render_mode = engine.options.render_mode

    def _start_transients(self) -> None:
        """Makes the attributes that a copy does not take over."""
        # The lock is re-entrant, so that a Ctrl-C that skips its release does not lock its own
        # thread out.
        self._in_use = threading.RLock()
        self._process = os.getpid()
        self._background: ThreadPoolExecutor | None = None
        self._sent: deque[tuple[int, Future[Callable[[], StepResult]]]] = deque()
        self._buffers: dict[_Range, ReusedArrays] = {}
        self._writers: dict[torch.device | None, GpuWriter | None] = {}
        self._named: dict[object, Scheduler] = {}
        self._on_pool: weakref.WeakKeyDictionary[Scheduler, _core.Scheduler]
        self._on_pool = weakref.WeakKeyDictionary()

    # The spaces are made when they are asked for, because that takes longer than a fork.
    @functools.cached_property
    def single_observation_space(self) -> Space[Any]:  # type: ignore[override]
        return self._engine.single_spaces()[0]

    @functools.cached_property
    def single_action_space(self) -> Space[Any]:  # type: ignore[override]
        return self._engine.single_spaces()[1]

    @functools.cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_actions(self.single_action_space, self.num_envs)

    # These are read-only, because the native batch was made for them.
    @property
    def num_envs(self) -> int:  # type: ignore[override]
        """The number of environments."""
        return int(self._parts[-1].stop)

    @property
    def num_rollouts(self) -> int:
        """The number of neighbouring environments that play the same episodes."""
        return self._num_rollouts

    @property
    def parts(self) -> tuple[slice, ...]:
        """The environments of each part that `send` and `recv` step."""
        return self._parts

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """Gymnasium's `NextStep`, `SameStep` or `Disabled`."""
        return self._autoreset_mode

    @property
    def template_names(self) -> list[str]:
        """The same as `Env.template_names`."""
        return self._engine.workload.template_names

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, Info]:
        """Begins episodes. An int seeds sequence i with `seed + i`; a list seeds each environment.

        A None in the list leaves that environment's seed as it is. The options are `reset_mask`,
        and those of `Env.reset` for the episodes that begin now. A sequence's environments meet
        the same episodes each at its own pace, and a joint reset lines them up.
        """
        with self._exclusive() as envs:
            options = dict(options or {})
            mask = parse_reset_mask(options.pop("reset_mask", None), self.num_envs)
            seeds = parse_seeds(seed, self.num_envs, self.num_rollouts)
            self._engine.reset(mask, seeds, options)
            if seeds[0] is not None:
                super().reset(seed=seeds[0])
            info = {"wall_time": np.zeros(self.num_envs, np.int64), "_wall_time": mask}
            return self._observe(envs, self._gpu_writer()), info

    def step(self, actions: Any) -> StepResult:
        """Takes an action in each environment. An illegal one raises, and none of them changes."""
        with self._exclusive() as envs:
            self._accept(envs, actions)
            result = self._advance(envs, self._gpu_writer())()
            if self.render_mode == "human":
                self._engine.render(last=bool(result[2][0] or result[3][0]))
            return result

    def send(self, part: int, actions: Any) -> None:
        """Starts a step of the environments `self.parts[part]` in the background."""
        part = self._parse_part(part)
        with self._exclusive(part) as envs:
            writer = self._gpu_writer()
            self._accept(envs, actions)
            self._background = self._background or ThreadPoolExecutor(1, "dagpool")
            try:
                self._sent.append((part, self._background.submit(self._advance, envs, writer)))
            except KeyboardInterrupt:
                self._await_threads()  # The step may have started without being noted.
                raise

    def recv(self) -> tuple[int, StepResult]:
        """Waits for the part that was sent first. Returns its number and what `step` would."""
        with self._exclusive(any_sent=True):
            if not self._sent:
                raise RuntimeError("there is nothing to receive: call send first")
            # This waits, and after Ctrl-C the result can still be had.
            self._sent[0][1].exception()
            part, future = self._sent.popleft()
            return part, future.result()()

    def observe(self, part: int | None = None) -> Observation:
        """Returns the present observation of a part, or of all environments."""
        with self._exclusive(part) as envs:
            self._await_threads()
            return self._observe(envs, self._gpu_writer())

    def act(
        self, scheduler: Scheduler | SchedulerName | Callable[..., Any], part: int | None = None
    ) -> Any:
        """Returns what a scheduler would do now in each environment, for `step`.

        It takes every form of scheduler that `evaluate` takes.
        """
        with self._exclusive(part) as envs:
            engine = self._engine
            loaded, native = self._on_own_pool(scheduler)
            if native.may_decline and not engine.options.declines:
                what = "picks no stage" if engine.options.follows_spark else "declines"
                raise ValueError(f"{loaded.name} {what} at times: pass allow_decline=True")
            self._await_threads()
            with torch_threads(loaded._spec.torch_threads(engine.pool)):
                rows = engine.native.act(envs, native, loaded._seed)
            return rows[0] if engine.padding else dict(zip(ACTION_KEYS, rows, strict=False))

    def fork(
        self,
        n: int,
        envs: Any = None,
        *,
        seed: int | Sequence[int] | None = None,
        num_rollouts: int = 1,
        threads: int | None = None,
    ) -> "VectorEnv":
        """Returns copies that have drawn anew all that a scheduler cannot know. See docs/search.md.

        Args:
            n: The number of copies of each chosen environment. They stand side by side.
            envs: The number of one environment, a list of them, or a mask. By default, all.
            seed: Fixes the futures. In a list of one for each copy, equal seeds share a future.
            num_rollouts: Groups of this many neighbours share a future.
            threads: One for each core by default.
        """
        with self._exclusive():
            forks = self._forked(self._engine, n, envs, seed, num_rollouts, threads)
        forks._device = self._device
        return forks

    @staticmethod
    def _forked(
        source: Engine, n: int, envs: Any, seed: Any, num_rollouts: int, threads: int | None
    ) -> "VectorEnv":
        origins = parse_origins(envs, source.num_envs, n)
        futures = parse_futures(seed, len(origins), int(n), num_rollouts)
        forks = object.__new__(VectorEnv)
        forks._start_transients()
        threads = min(parse_threads(threads), len(origins))
        forks._adopt(source.fork(origins, futures, threads), None, False)
        return forks

    def play(
        self,
        scheduler: Scheduler | SchedulerName | Callable[..., Any],
        horizon: int | None = None,
        *,
        actions: Any = None,
    ) -> npt.NDArray[np.float64]:
        """Lets a scheduler end all episodes, and returns what each one costs from now on.

        One that has just ended costs 0. A further `step` would begin another episode there.

        Args:
            scheduler: Any that `act` takes.
            horizon: Each episode is truncated this many ms from its present. By default, none is.
            actions: They are taken first, as by `step`, and count in the costs.
        """
        span = _parse_horizon(horizon, "horizon") or _core.NEVER
        with self._exclusive() as envs:
            loaded, native = self._on_own_pool(scheduler)
            if actions is not None:
                self._accept(envs, actions)
            with torch_threads(loaded._spec.torch_threads(self._engine.pool)):
                return self._engine.native.play(native, loaded._seed, span, actions is not None)

    def _on_own_pool(self, given: Any) -> tuple[Scheduler, _core.Scheduler]:
        loaded = given if isinstance(given, Scheduler) else self._load(given)
        if loaded not in self._on_pool:
            self._on_pool[loaded] = loaded._spec.on(self._engine.pool)
        return loaded, self._on_pool[loaded]

    def _load(self, given: Any) -> Scheduler:
        """Loads a scheduler once, and again if its file changes."""
        key = given if isinstance(given, Hashable) else id(given)
        if key not in self._named or self._named[key]._spec.is_outdated():
            # Of those that are code only the latest is kept, as each may be a new one.
            named = self._named.items()
            self._named = {name: own for name, own in named if isinstance(name, str | os.PathLike)}
            self._named[key] = load_scheduler(given, self.num_executors)
        return self._named[key]

    def ended_jobs(self, part: int | None = None) -> dict[str, npt.NDArray[Any]]:
        """Returns arrays with an entry for each job that the last step completed."""
        with self._exclusive(part) as envs:
            ended = self._engine.native.ended_jobs(envs)
        return {"env": ended["env"], "job": ended["id"], **job_arrays(ended["record"])}

    def render(self) -> Any:
        """Draws each environment's Gantt chart as an RGB array, or the first one's in a window."""
        with self._exclusive():
            return self._engine.render()

    def close_extras(self, **_: Any) -> None:
        """Gymnasium's `close` calls this."""
        if os.getpid() != self._process:  # A forked child has no threads or window to close.
            return
        with self._exclusive(any_sent=True):
            if self._background is not None:
                self._background.shutdown()
            self._engine.close_window()
            self._start_transients()
            # This frees the memory and ends the threads.
            del self._engine.native, self._engine.pool

    @contextlib.contextmanager
    def _exclusive(self, part: int | None = None, any_sent: bool = False) -> Iterator[_Range]:
        """Yields the environments of `part`, or all, if the caller can have them to itself."""
        if self.closed:
            raise RuntimeError("this VectorEnv is closed")
        if os.getpid() != self._process:
            raise RuntimeError("a VectorEnv's threads do not survive a fork: pickle it instead")
        first, end = 0, self.num_envs
        if part is not None:
            part = self._parse_part(part)
            first, end = self.parts[part].start, self.parts[part].stop
        lock = self._in_use
        if not lock.acquire(blocking=False):
            raise RuntimeError("this VectorEnv is in use by another thread")
        try:
            for sent, _ in self._sent:
                if not any_sent and part in (None, sent):
                    raise RuntimeError(f"part {sent} has been sent: call recv first")
            yield first, end
        finally:
            lock.release()

    def _await_threads(self) -> None:
        """Waits for the steps under way, because the native threads serve one caller at a time."""
        if self._background is not None:
            self._background.submit(int).result()

    def _parse_part(self, part: object) -> int:
        return parsers.integer(0, len(self.parts) - 1)(part, "part")

    def _accept(self, envs: _Range, actions: Any) -> None:
        first, count = envs[0], envs[1] - envs[0]
        native = self._engine.native
        if self._engine.padding:
            native.accept(first, integers(actions, "actions", (count,)))
        else:
            native.accept(first, *action_columns(actions, count))

    def _advance(self, envs: _Range, writer: "GpuWriter | None") -> Callable[[], StepResult]:
        """Takes the step, on any thread. The caller's thread then asks for the result, so that a
        GPU's share of the work is queued on that thread's stream."""
        self._engine.native.step(envs)
        if writer is not None:
            return lambda: self._result(envs, writer)
        result = self._result(envs, None)
        return lambda: result

    def _result(self, envs: _Range, writer: "GpuWriter | None") -> StepResult:
        engine = self._engine
        reports = engine.native.reports(envs)
        if engine.padding:
            engine.check_padding(reports, envs[0])
        info = step_info(engine, envs[0], reports)
        if "episode_stats" in info and self.autoreset_mode == AutoresetMode.SAME_STEP:
            move_to_final(info, lambda index: self._observe_final(envs[0] + index, writer))
        rewards, terminated, truncated = (
            reports[key].copy() for key in ("reward", "terminated", "truncated")
        )
        return self._observe(envs, writer), rewards, terminated, truncated, info

    def _observe_final(self, env: int, writer: "GpuWriter | None") -> Observation:
        native = self._engine.native
        if writer is not None:
            obs = writer.observe_final(native, env)
        else:
            obs = self._copied_to_device(native.observe_final(env, None))
        return {key: array[0] for key, array in obs.items()} if self._engine.padding else obs

    def _observe(self, envs: _Range, writer: "GpuWriter | None") -> Observation:
        if writer is not None:
            return writer.observe(self._engine.native, envs)
        allocate = self._buffers.setdefault(envs, ReusedArrays()) if self._reuse_buffers else None
        return self._copied_to_device(self._engine.native.observe(envs, allocate))

    def _copied_to_device(self, obs: Observation) -> Observation:
        return obs if self._device is None else to_device(obs, self._device)

    def _gpu_writer(self) -> "GpuWriter | None":
        """Returns the GPU's writer of observations, or None if the host writes them."""
        if self._device is None:
            return None
        from dagpool._env.gpu_writer import checked_writer, gpu_named  # This module imports torch.

        gpu = gpu_named(self._device)
        if gpu not in self._writers:
            self._writers[gpu] = None if gpu is None else checked_writer(self._engine, gpu)
        return self._writers[gpu]

    def __getstate__(self) -> dict[str, Any]:
        with self._exclusive():
            blank = object.__new__(VectorEnv)
            blank._start_transients()
            return {
                key: value
                for key, value in vars(self).items()
                if key not in vars(blank) and not key.endswith("_space")
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_transients()

    def __copy__(self) -> "VectorEnv":
        """Copies deeply, because a shallow copy would step the original too."""
        return copy.deepcopy(self)
