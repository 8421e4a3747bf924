"""Counterparts of spark-sched-sim's wrappers, for `Env`. See docs/migrating.md."""

from typing import Any

import gymnasium
import numpy as np
import numpy.typing as npt
from gymnasium import spaces

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.arrays import Observation
from dagpool._env.spaces import Ragged

__all__ = ["DecimaActWrapper", "DecimaEnvWrapper", "DecimaObsWrapper", "StochasticTimeLimit"]

_AnyEnv = gymnasium.Env[Any, Any]


class DecimaActWrapper(gymnasium.ActionWrapper[Any, Any, Any]):
    """Takes actions whose `num_exec` counts from 0, with a `job_idx` that is not used."""

    def __init__(self, env: _AnyEnv) -> None:
        super().__init__(env)
        self.action_space = spaces.Dict(
            stage_idx=spaces.Discrete(_core.MAX_ROWS),
            job_idx=spaces.Discrete(_core.MAX_ROWS),
            num_exec=spaces.Discrete(env.get_wrapper_attr("num_executors")),
        )

    def action(self, action: Any) -> dict[str, Any]:
        return {"stage_idx": action["stage_idx"], "num_exec": action["num_exec"] + 1}


class DecimaObsWrapper(gymnasium.ObservationWrapper[Observation, Any, Observation]):
    """Gives Decima's five features, its two action masks and its masks for message passing."""

    def __init__(self, env: _AnyEnv, num_tasks_scale: float = 200, work_scale: float = 1e5) -> None:
        super().__init__(env)
        self.num_executors: int = env.get_wrapper_attr("num_executors")
        self.num_tasks_scale = num_tasks_scale
        self.work_scale = work_scale
        self.observation_space = spaces.Dict(
            dag_batch=spaces.Graph(spaces.Box(-1, np.inf, (5,)), spaces.Discrete(1)),
            dag_ptr=Ragged((None,), np.int64),
            stage_mask=Ragged((None,), np.bool_),
            exec_mask=Ragged((None, self.num_executors), np.bool_),
            edge_masks=Ragged((None, None), np.bool_),
        )

    def observation(self, observation: Observation) -> Observation:
        graph, executors = observation["dag_batch"], self.num_executors
        supply, committable = observation["exec_supplies"], observation["num_committable_execs"]
        is_source = np.arange(len(supply)) == observation["source_job_idx"]
        cap = np.where(is_source, committable, np.clip(executors - supply, 0, committable))

        of_job = np.column_stack([cap / executors, np.where(is_source, 1, -1), supply / executors])
        remaining, latest, schedulable = graph.nodes.T
        features = np.column_stack(
            [
                of_job.repeat(np.diff(observation["dag_ptr"]), axis=0),
                remaining / self.num_tasks_scale,
                remaining * latest / self.work_scale,
            ]
        )
        return {
            "dag_batch": graph._replace(nodes=features.astype(np.float32)),
            "dag_ptr": observation["dag_ptr"],
            "stage_mask": schedulable > 0,
            "exec_mask": np.arange(executors) < cap[:, None],
            "edge_masks": _edge_masks(graph.edge_links, len(features)),
        }


def _edge_masks(edge_links: npt.NDArray[np.int64], num_rows: int) -> npt.NDArray[np.bool_]:
    """Masks the edges among each generation's rows and their children, for all but the last."""
    parent, child = edge_links.T
    masks = []
    waiting = np.ones(num_rows, bool)
    while waiting[parent].any():
        generation = waiting.copy()
        generation[child[waiting[parent]]] = False
        waiting &= ~generation
        generation[child[generation[parent]]] = True
        masks.append(generation[parent] & generation[child])
    return np.array(masks, bool).reshape(len(masks), len(parent))


class DecimaEnvWrapper(gymnasium.Wrapper[Observation, Any, Observation, Any]):
    """Applies both `DecimaActWrapper` and `DecimaObsWrapper`."""

    def __init__(self, env: _AnyEnv) -> None:
        super().__init__(DecimaObsWrapper(DecimaActWrapper(env)))


class StochasticTimeLimit(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Draws each episode's time limit, in ms, from an exponential, and shows it as `time_limit`.

    The setting `mean_time_limit` does the same without a wrapper, in a `VectorEnv` too.
    """

    def __init__(self, env: _AnyEnv, mean_time_limit: float, seed: int = 42) -> None:
        super().__init__(env)
        self.mean_time_limit = parsers.number(1, _core.MAX_TIME / 50)(
            mean_time_limit, "mean_time_limit"
        )
        self.time_limit: int | None = None
        self._limits = np.random.default_rng(seed)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._limits = np.random.default_rng(seed)
        self.time_limit = int(self._limits.exponential(self.mean_time_limit))
        return self.env.reset(seed=seed, options={**(options or {}), "time_limit": self.time_limit})
