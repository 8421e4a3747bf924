"""Actions as Gymnasium's users hold them. The engine's `ActionSpace` checks their values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from dagpool import _core
from dagpool._base.arrays import integers, whole

ACTION_KEYS = ("stage_idx", "num_exec", "class_idx")


def gymnasium_space(
    actions: _core.ActionSpace, num_executors: int, num_classes: int, waits: bool
) -> spaces.Space[Any]:
    if actions.is_flat:
        return spaces.Discrete(actions.num_flat)
    stageless = -_core.WAIT if waits else actions.num_stageless
    space = spaces.Dict(
        stage_idx=spaces.Discrete(_core.MAX_ROWS + stageless, start=-stageless),
        num_exec=spaces.Discrete(num_executors, start=1),
    )
    if num_classes:
        space["class_idx"] = spaces.Discrete(num_classes + 1, start=-1)
    return space


def batch_actions(single: spaces.Space[Any], num_envs: int) -> spaces.Space[Any]:
    """Gymnasium would sort the keys, and `stage_idx` comes first in an array of pairs."""
    if not isinstance(single, spaces.Dict):
        return batch_space(single, num_envs)
    return spaces.Dict([(key, batch_space(own, num_envs)) for key, own in single.items()])


def parse_action(action: Any) -> tuple[int, int, int]:
    try:
        stage_idx = whole(action["stage_idx"], "stage_idx")
        lacks_count = stage_idx < 0 and action.get("num_exec") is None
        usual = _core.MAX_EXECUTORS if stage_idx == _core.WAIT else 1
        num_exec = usual if lacks_count else whole(action["num_exec"], "num_exec")
        named = "class_idx" in action and action["class_idx"] is not None
        return stage_idx, num_exec, whole(action["class_idx"], "class_idx") if named else -1
    except (KeyError, TypeError, IndexError, AttributeError):
        raise ValueError(
            f"an action is a dict with stage_idx and num_exec, not {action!r}"
        ) from None


def action_columns(actions: Any, count: int) -> list[npt.NDArray[np.int64]]:
    """Returns `stage_idx`, `num_exec` and any `class_idx`, from a dict or an array's columns."""
    if isinstance(actions, Mapping):
        keys = ACTION_KEYS[: 2 + ("class_idx" in actions)]
        return [integers(actions.get(key), key, (count,)) for key in keys]
    has_three = hasattr(actions, "__len__") and len(actions) and np.shape(actions[0]) == (3,)
    return list(integers(actions, "actions", (count, 3 if has_three else 2)).T)
