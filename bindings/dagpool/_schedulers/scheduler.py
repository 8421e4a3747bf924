"""The scheduler object that users call from Python, with one observation at a time."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.actions import ACTION_KEYS
from dagpool._base.arrays import Observation, whole
from dagpool._base.parsers import optional
from dagpool._schedulers.resolve import SchedulerName, find_scheduler, name_of_scheduler
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._settings.arguments import parse_num_executors, parse_seed
from dagpool._settings.config import with_values
from dagpool._settings.table import Settings

_OF_CLASSES = ["class_mask", "class_factor", "stage_memory", "class_size", "class_committable"]
_OF_CLASSES += ["class_wait", "class_queue", "class_work", "pair_measures"]
_OF_SIGNAL = ["signal", "signal_scale", "signal_weight", "signal_change", "wait_left", "engaged"]
_OF_SIGNAL += ["signal_hour", "signal_hour_left"]


class Scheduler:
    """A scheduler from `load_scheduler`. For a whole batch, hand it to `VectorEnv.act`."""

    def __init__(
        self, name: str, spec: SchedulerSpec, num_executors: int | None, seed: int
    ) -> None:
        self.name = name
        self._spec = spec
        self._native = spec.on(_core.ThreadPool(1))
        self._num_executors = num_executors
        self._seed = seed
        self._num_decisions = 0

    def schedule(self, obs: Observation) -> tuple[dict[str, int], dict[str, float]]:
        """Returns the action for `Env.step`, and a dict that holds a model's log-probability."""
        bits = _core.draw(self._seed, self._num_decisions)
        *action, log_prob = self._given(obs).decide(self._native, bits)
        self._num_decisions += 1
        info = {"lgprob": log_prob} if self._spec.has_scores else {}
        return dict(zip(ACTION_KEYS[: 2 + ("class_mask" in obs)], action, strict=False)), info

    def scores(
        self, obs: Observation, stage_idx: int
    ) -> tuple[npt.NDArray[np.float32], npt.NDArray[np.float32]]:
        """Returns a model's scores of each schedulable stage, and of each count for `stage_idx`.

        With classes, both the first scores and `stage_idx` count the pairs in `class_mask`.
        A model that waits has one more of the first, for that.
        """
        if not (self._spec.has_scores and isinstance(self._native, _core.Network)):
            raise TypeError(f"{self.name} is a heuristic or a wrapper; only models have scores")
        return self._given(obs).scores(self._native, whole(stage_idx, "stage_idx"))

    def __getstate__(self) -> dict[str, Any]:
        state = {"format": 1, **vars(self), "_native": None}
        state["_recipe"] = state.pop("_spec")  # This is its name in the stored format.
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("format") != 1:
            raise ValueError("this scheduler was saved by a newer dagpool")
        self._spec = state.pop("_recipe")
        vars(self).update(state)
        self._native = self._spec.on(_core.ThreadPool(1))

    def _size_of(self, obs: Observation) -> int:
        if "num_executors" in obs:
            return whole(obs["num_executors"][0], "num_executors")
        if self._num_executors is None:
            raise ValueError("the observation has no 'num_executors': give that to load_scheduler")
        return self._num_executors

    def _given(self, obs: Observation) -> _core.GivenObservation:
        try:
            graph, extended = obs["dag_batch"], "job_importance" in obs
            given = _core.GivenObservation(
                np.asarray(graph.nodes, np.float32),
                np.asarray(graph.edge_links, np.int64),
                np.asarray(obs["dag_ptr"], np.int64),
                np.asarray(obs["exec_supplies"], np.int64),
                whole(obs["num_committable_execs"], "num_committable_execs"),
                whole(obs["source_job_idx"], "source_job_idx"),
                self._size_of(obs),
                extended,
                bool(obs.get("follows_spark")),
                "signal" in obs,
            )
            if "job_work" in obs:
                given.set_work(obs["stage_estimate"], obs["job_work"])
            if extended:
                facts = (obs[f"job_{name}"] for name in ("id", "arrival", "importance", "deadline"))
                given.set_facts(int(obs["time"][0]), *facts)
            if (
                extended
                and (model := self._spec.model)
                and model.network.architecture == "relative"
            ):
                given.set_progress(obs["stage_running"], obs["stage_ended"])
            if obs.get("hides_later_stages"):
                given.hide_later_stages()
            if "signal" in obs:
                given.set_signal([obs[name][0] for name in _OF_SIGNAL], obs["signal_forecast"])
            if "class_mask" in obs:
                given.set_classes(*(obs[name] for name in _OF_CLASSES))
        except KeyError as error:
            raise ValueError(f"the observation has no {error}") from None
        except (AttributeError, TypeError) as error:
            raise ValueError(f"not an observation of dagpool.Env: {error}") from None
        return given


def load_scheduler(
    name_or_file: SchedulerName | Callable[..., Any],
    num_executors: int | None = None,
    *,
    seed: int = 0,
    agent: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Scheduler:
    """Returns a heuristic, or the model in a file.

    It takes every form of scheduler that `evaluate` takes.

    Args:
        name_or_file: A heuristic such as `fair` or `sjf-capped`, `pretrained`, the path of a
            `model.pt`, `module:Class@model.pt`, a torch module, or a function of packed
            observations.
        num_executors: Only for observations that lack it, as spark-sched-sim's own do.
        seed: Fixes the choices of `random` and of models.
        agent: The `agent` section of a configuration. It may name a module's class, or the
            activations of a model that spark-sched-sim trained with unusual ones.
        **parameters: A heuristic's own, such as `c` and `p`, or `greedy` and `weight` for a model.
            A wrapper such as `cap` also takes any scheduler as `over`.
    """
    num_executors = optional(parse_num_executors)(num_executors, "num_executors")
    activations = with_values(Settings(), {"agent": agent}).agent
    spec = find_scheduler(name_or_file, activations, num_executors, parameters)
    return Scheduler(name_of_scheduler(name_or_file), spec, num_executors, parse_seed(seed, "seed"))
