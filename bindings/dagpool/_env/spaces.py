"""The Gymnasium spaces of the three forms of observation."""

from typing import Any

import numpy as np
import numpy.typing as npt
from gymnasium import spaces

from dagpool import _core

_INT32_MAX = 2**31 - 1
_LARGE = 2**62


class Ragged(spaces.Space[Any]):
    """Arrays or tensors of one type, whose size varies along the axes that are None."""

    def __init__(self, sizes: tuple[int | None, ...], dtype: npt.DTypeLike) -> None:
        super().__init__(None, np.dtype(dtype).type)
        self.sizes = sizes

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> npt.NDArray[Any]:
        shape = [size or 1 for size in self.sizes]
        return self.np_random.integers(0, 2, shape).astype(self.dtype)

    def contains(self, x: Any) -> bool:
        return (
            str(getattr(x, "dtype", "")).removeprefix("torch.") == str(self.dtype)
            and len(x.shape) == len(self.sizes)
            and all(want in (None, got) for want, got in zip(self.sizes, x.shape, strict=True))
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ragged) and (other.sizes, other.dtype) == (self.sizes, self.dtype)

    def __repr__(self) -> str:
        return f"Ragged({self.sizes}, {self.dtype})"


def pair_actions(
    num_executors: int, allow_decline: bool, num_envs: int | None = None
) -> spaces.Dict:
    start = -1 if allow_decline else 0
    stages = _core.MAX_ROWS - start
    if num_envs is None:
        return spaces.Dict(
            stage_idx=spaces.Discrete(stages, start=start),
            num_exec=spaces.Discrete(num_executors, start=1),
        )
    return spaces.Dict(
        stage_idx=spaces.MultiDiscrete(np.full(num_envs, stages), start=np.full(num_envs, start)),
        num_exec=spaces.MultiDiscrete(np.full(num_envs, num_executors), start=np.full(num_envs, 1)),
    )


def _ragged_job_info() -> dict[str, spaces.Space[Any]]:
    return {
        **{key: Ragged((None,), np.int64) for key in ("job_id", "job_template", "job_arrival")},
        **{key: Ragged((None,), np.float64) for key in ("job_work", "stage_estimate")},
    }


def graph_observations(num_executors: int, job_info: bool) -> spaces.Dict:
    return spaces.Dict(
        {
            "dag_batch": spaces.Graph(spaces.Box(0, np.inf, (3,)), spaces.Discrete(1)),
            "dag_ptr": spaces.Sequence(spaces.Discrete(_core.MAX_ROWS + 1), stack=True),
            "exec_supplies": spaces.Sequence(spaces.Discrete(_INT32_MAX), stack=True),
            "num_committable_execs": spaces.Discrete(num_executors + 1),
            "source_job_idx": spaces.Discrete(_core.MAX_ROWS + 1),
            **(_ragged_job_info() if job_info else {}),
        }
    )


def packed_observations(num_executors: int, job_info: bool, num_envs: int) -> spaces.Dict:
    return spaces.Dict(
        {
            "x": Ragged((None, 5), np.float32),
            "edge_index": Ragged((2, None), np.int64),
            "job_ptr": Ragged((None,), np.int64),
            "env_ptr": Ragged((num_envs + 1,), np.int64),
            "stage_mask": Ragged((None,), np.bool_),
            "exec_mask": Ragged((None, num_executors), np.bool_),
            "supply": Ragged((None,), np.int64),
            "committable": Ragged((num_envs,), np.int64),
            "source_job": Ragged((num_envs,), np.int64),
            **(_ragged_job_info() if job_info else {}),
        }
    )


def _box(low: float, high: float, shape: tuple[int, ...], dtype: Any) -> spaces.Box:
    return spaces.Box(low, high, shape, dtype)


def padded_observations(
    num_executors: int, job_info: bool, padding: _core.Padding, num_actions: int
) -> spaces.Dict:
    jobs, rows = padding.max_jobs, padding.max_rows
    boxes = {
        "x": _box(-1, _LARGE, (rows, 5), np.float32),
        "edge_index": _box(-1, rows, (2, padding.max_edges), np.int64),
        "job_ptr": _box(0, rows, (jobs + 1,), np.int64),
        "stage_mask": _box(0, 1, (rows,), np.bool_),
        "supply": _box(0, _INT32_MAX, (jobs,), np.int64),
        "committable": _box(0, num_executors, (1,), np.int64),
        "source_job": _box(-1, jobs, (1,), np.int64),
        "action_mask": _box(0, 1, (num_actions,), np.bool_),
    }
    if job_info:
        for key in ("job_id", "job_template", "job_arrival"):
            boxes[key] = _box(-1, _LARGE, (jobs,), np.int64)
        boxes["job_work"] = _box(0, _LARGE, (jobs,), np.float64)
        boxes["stage_estimate"] = _box(0, _LARGE, (rows,), np.float64)
    return spaces.Dict(dict(boxes))
