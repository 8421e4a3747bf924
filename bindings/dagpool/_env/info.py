"""Builds a vector environment's `info`. As in Gymnasium, `_key` says where `key` holds a value."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool._env.engine import Engine, episode_stats

Info = dict[str, Any]


def _masked(columns: Mapping[str, npt.NDArray[Any]], mask: npt.NDArray[np.bool_]) -> Info:
    """Spreads each column's values over the places where `mask` is true, and adds the masks."""
    info = {}
    for key, values in columns.items():
        info[key], info[f"_{key}"] = np.zeros(len(mask), values.dtype), mask.copy()
        info[key][mask] = values
    return info


def step_info(engine: Engine, first: int, reports: npt.NDArray[np.void]) -> Info:
    """Builds the `info` of a step, for the environments from `first` on."""
    keys = ("wall_time", "stalled", "overflow") if engine.padding else ("wall_time", "stalled")
    info = _masked({key: reports[key] for key in keys}, np.ones(len(reports), bool))
    ended = reports["terminated"] | reports["truncated"]
    if ended.any():
        totals = engine.native.totals(first + np.flatnonzero(ended))
        stats = episode_stats(totals, reports["wall_time"][ended])
        info["episode_stats"], info["_episode_stats"] = _masked(stats, ended), ended
    return info


def move_to_final(info: Info, final_observation: Callable[[int], Any]) -> None:
    """Moves ended episodes into `final_info` and `final_obs`, as `SameStep` asks.

    Their statistics also stay where the other modes have them.
    """
    ended = info["_episode_stats"]
    keys = [key for key in info if key[0] != "_" and key != "episode_stats"]
    info["final_info"] = _masked({key: info[key][ended] for key in keys}, ended)
    info["final_info"].update(episode_stats=info["episode_stats"], _episode_stats=ended.copy())
    for key in keys:
        info[key][ended] = 0  # The new episodes begin with these values.

    info["final_obs"] = np.full(len(ended), None, object)
    for index in np.flatnonzero(ended).tolist():
        info["final_obs"][index] = final_observation(index)
    info["_final_info"], info["_final_obs"] = ended.copy(), ended.copy()
