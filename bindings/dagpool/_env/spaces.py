"""The Gymnasium spaces of the three forms of observation."""

import functools
from typing import Any

import numpy as np
import numpy.typing as npt
from gymnasium import spaces

from dagpool import _core

_INT32_MAX = 2**31 - 1
_VARIES = 2**40  # This stands for a size that differs between observations.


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


def packed_observations(num_executors: int, job_info: bool, num_envs: int) -> spaces.Dict:
    dimensions = _core.Dimensions(num_envs, _VARIES, _VARIES, _VARIES, num_executors, 0)
    fields = _core.observation_fields(dimensions, padded=False, job_info=job_info)
    return spaces.Dict(
        {
            name: Ragged(tuple(None if size >= _VARIES else size for size in shape), dtype)
            for name, (dtype, shape, _, _) in fields.items()
        }
    )


def padded_observations(dimensions: _core.Dimensions, job_info: bool) -> spaces.Dict:
    fields = _core.observation_fields(dimensions, padded=True, job_info=job_info)
    return spaces.Dict(
        {
            name: spaces.Box(low, high, shape, dtype.type)
            for name, (dtype, shape, low, high) in fields.items()
        }
    )


@functools.cache
def job_info_names() -> list[str]:
    """Returns the names of the arrays that `job_info` adds."""
    without = packed_observations(1, False, 1)
    return [name for name in packed_observations(1, True, 1) if name not in without.spaces]


def graph_observations(num_executors: int, job_info: bool) -> spaces.Dict:
    packed = packed_observations(num_executors, job_info, 1)
    return spaces.Dict(
        {
            "dag_batch": spaces.Graph(spaces.Box(0, np.inf, (3,)), spaces.Discrete(1)),
            "dag_ptr": spaces.Sequence(spaces.Discrete(_core.MAX_ROWS + 1), stack=True),
            "exec_supplies": spaces.Sequence(spaces.Discrete(_INT32_MAX), stack=True),
            "num_committable_execs": spaces.Discrete(num_executors + 1),
            "source_job_idx": spaces.Discrete(_core.MAX_ROWS + 1),
            **{name: packed[name] for name in job_info_names() if job_info},
        }
    )
