"""The single Gymnasium environment."""

import copy
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
import numpy.typing as npt
from gymnasium import spaces

from dagpool._base.actions import parse_action
from dagpool._base.arrays import Observation, graph_observation, whole
from dagpool._env.engine import Engine, episode_stats
from dagpool._env.options import parse_options
from dagpool._settings.arguments import parse_seed
from dagpool._workloads.find import WorkloadName

if TYPE_CHECKING:
    from dagpool._env.vector import VectorEnv

_ONLY = (0, 1)


class Env(gymnasium.Env[Observation, Any]):
    """One simulated Spark cluster. docs/python.md describes the observations and actions.

    Args:
        workload: `"synthetic"` (the default), `"tpch"`, a path, or a `Workload`.
        env_cfg: The same settings as spark-sched-sim's dictionary.
        **settings: Those of a configuration's `env` section, such as `num_executors`, `load` and
            `objective`; and the options that `VectorEnv` shares, with `observation="graph"` as the
            default.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        workload: WorkloadName = None,
        *,
        env_cfg: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        options = parse_options("graph", workload, env_cfg, settings)
        self._engine = Engine(options)
        self.num_executors = options.num_executors
        """The cluster's size, or the largest one if episodes draw theirs."""
        self.render_mode = options.render_mode
        self._start_transients(self._engine.single_spaces())

    def _start_transients(self, own_spaces: tuple[spaces.Space[Any], spaces.Space[Any]]) -> None:
        """Makes the attributes that a pickle leaves out."""
        self.observation_space, self.action_space = own_spaces
        self._in_use = threading.Lock()

    @property
    def template_names(self) -> list[str]:
        """The workload's job templates, as `arrivals` names them and `job_template` counts them."""
        return self._engine.workload.template_names

    @property
    def wall_time(self) -> int:
        """The ms since the episode began."""
        return self._engine.native.now(0)

    def job_durations(self) -> npt.NDArray[np.int64]:
        """Returns the ms that each job has taken. An unfinished one counts up to the present."""
        with self._in_use:
            jobs = self._engine.native.jobs(0)
        ends = np.minimum(jobs["completion"], self.wall_time)
        return np.asarray(ends - jobs["arrival"], np.int64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begins an episode. Without a seed, it is the next of those that the last seed fixed.

        The options are `arrivals`, a list of (time in ms, template's name or index), and
        `time_limit` in ms.
        """
        seed = None if seed is None else parse_seed(seed, "seed")
        with self._in_use:
            self._engine.reset(np.ones(1, bool), [seed], options or {})
            super().reset(seed=seed)
            if self.render_mode == "human":
                self._engine.render(last=False)
            return self._observe(), {"wall_time": 0}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Takes an action. An illegal one raises ValueError, and changes nothing."""
        engine = self._engine
        parts = (whole(action, "the action"),) if engine.padding else parse_action(action)
        with self._in_use:
            reward, now, terminated, truncated, stalled, overflow = engine.native.step_one(*parts)
            info: dict[str, Any] = {"wall_time": now, "stalled": stalled}
            if engine.padding:
                info["overflow"] = overflow
            if terminated or truncated:
                engine.check_padding(engine.native.reports(_ONLY), 0)
                stats = episode_stats(engine.native.totals([0]), now)
                info["episode_stats"] = {key: values.item() for key, values in stats.items()}
            if self.render_mode == "human":
                engine.render(last=terminated or truncated)
            return self._observe(), reward, terminated, truncated, info

    def fork(
        self,
        n: int,
        *,
        seed: int | Sequence[int] | None = None,
        num_rollouts: int = 1,
        threads: int | None = None,
    ) -> "VectorEnv":
        """Returns `n` copies, each with a future of its own, as `VectorEnv.fork` does."""
        from dagpool._env.vector import VectorEnv  # That module imports this one.

        with self._in_use:
            return VectorEnv._forked(self._engine, n, None, seed, num_rollouts, threads)

    def action_masks(self) -> npt.NDArray[np.bool_]:
        """Returns the padded observation's `action_mask`, under the name that sb3-contrib calls."""
        if self._engine.padding is None:
            raise TypeError("only observation='padded' has flat actions")
        with self._in_use:
            return np.asarray(self._observe()["action_mask"], bool)

    def render(self) -> Any:
        """Draws the episode's Gantt chart so far: as an RGB array, or for "human" in a window."""
        pictures = self._engine.render()
        return pictures[0] if pictures else None

    def close(self) -> None:
        """Closes any window that `render` has opened."""
        self._engine.close_window()

    def _observe(self) -> Observation:
        native, options = self._engine.native, self._engine.options
        if options.observation == "padded":
            return {key: array[0] for key, array in native.observe(_ONLY, None).items()}
        if options.observation == "packed":
            return native.observe(_ONLY, None)
        return graph_observation(native.observe_graph())

    def __getstate__(self) -> dict[str, Any]:
        transients = ("observation_space", "action_space", "_in_use")
        return {key: value for key, value in vars(self).items() if key not in transients}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_transients(self._engine.single_spaces())

    def __deepcopy__(self, memo: dict[int, Any]) -> "Env":
        twin = object.__new__(type(self))
        with self._in_use:
            vars(twin).update(copy.deepcopy(self.__getstate__(), memo))
        # The twin shares the spaces, because making them takes longer than all the rest.
        twin._start_transients((self.observation_space, self.action_space))
        return twin

    def __copy__(self) -> "Env":
        """Copies deeply, because a shallow copy would step the original too."""
        return copy.deepcopy(self)
