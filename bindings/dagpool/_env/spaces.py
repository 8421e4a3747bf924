"""The Gymnasium spaces of the three forms of observation."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, iterate

from dagpool import _core

_INT32_MAX = 2**31 - 1
_VARIES = 2**40  # This stands for a size that differs between observations.


class Ragged(spaces.Space[Any]):
    """Arrays or tensors of one type, whose size varies along the axes that are None."""

    # The arrays describe this many environments. Pickles of the first release lack both values.
    num_envs = 1
    grows_with_envs = False  # If so, each further environment adds 1 to the first size.

    def __init__(
        self,
        sizes: tuple[int | None, ...],
        dtype: npt.DTypeLike,
        num_envs: int = 1,
        grows_with_envs: bool = False,
    ) -> None:
        super().__init__(None, np.dtype(dtype).type)
        self.sizes = sizes
        self.num_envs = num_envs
        self.grows_with_envs = grows_with_envs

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


# Gymnasium's wrappers of observations cut a batch up key by key, change each environment's part,
# and join the parts again. A packed array cannot be cut without the others, so each part is a token
# for the whole. That serves the wrappers that only choose or rename keys.
@dataclass(frozen=True)
class _PackedBatch:
    array: Any


@batch_space.register(Ragged)
def _batch_ragged(space: Ragged, n: int = 1) -> Ragged:
    first, *others = space.sizes
    if space.grows_with_envs and first is not None:
        first += (n - 1) * space.num_envs
    return Ragged((first, *others), str(space.dtype), n * space.num_envs, space.grows_with_envs)


@iterate.register(Ragged)
def _iterate_ragged(space: Ragged, items: Any) -> Iterator[_PackedBatch]:
    return itertools.repeat(_PackedBatch(items), space.num_envs)


@concatenate.register(Ragged)
def _concatenate_ragged(_space: Ragged, items: Iterable[Any], _out: Any) -> Any:
    whole = next(iter(items))
    if not isinstance(whole, _PackedBatch):
        raise ValueError(
            "packed observations cannot be joined from those of single environments: use "
            "dagpool.VectorEnv, and gymnasium.wrappers.vector.TransformObservation to change them"
        )
    return whole.array


def pair_actions(num_executors: int, start: int, num_envs: int | None = None) -> spaces.Dict:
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


@functools.cache
def field_units() -> dict[str, str]:
    """Says what each packed array has an entry for: "envs", "jobs", "rows" or "edges"."""
    sizes = {"envs": 100, "jobs": 200, "rows": 300, "edges": 400}
    dimensions = _core.Dimensions(**sizes, executors=1, actions=0, extended=True)
    fields = _core.observation_fields(dimensions, padded=False, job_info=True)
    return {
        name: unit
        for name, (_, shape, _, _) in fields.items()
        for unit, size in sizes.items()
        if max(shape) in (size, size + 1)  # An array of offsets has one more.
    }


def packed_observations(
    num_executors: int, job_info: bool, num_envs: int, extended: bool = False
) -> spaces.Dict:
    dimensions = _core.Dimensions(num_envs, _VARIES, _VARIES, _VARIES, num_executors, 0, extended)
    fields = _core.observation_fields(dimensions, padded=False, job_info=job_info)
    return spaces.Dict(
        {
            name: Ragged(
                tuple(None if size >= _VARIES else size for size in shape),
                dtype,
                num_envs,
                field_units()[name] == "envs",
            )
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
def job_info_names(extended: bool = False) -> list[str]:
    """Returns the names of the arrays that `job_info` adds to a graph, or the extended features."""
    without = packed_observations(1, False, 1).keys() - ({"x"} if extended else set())
    return [name for name in packed_observations(1, True, 1, extended) if name not in without]


def graph_observation(parts: tuple[Any, ...], further: Mapping[str, Any]) -> dict[str, Any]:
    """Puts together what the engine's `observe_graph` returns."""
    nodes, edge_links, dag_ptr, supplies, committable, source_job, follows_spark, size = parts
    return {
        "dag_batch": spaces.GraphInstance(nodes, np.zeros(len(edge_links), np.int64), edge_links),
        "dag_ptr": dag_ptr,
        "exec_supplies": supplies,
        "num_committable_execs": committable,
        "source_job_idx": source_job,
        "num_executors": np.array([size]),
        **({"follows_spark": 1} if follows_spark else {}),
        **further,
    }


def graph_observations(
    num_executors: int, job_info: bool, extended: bool, follows_spark: bool
) -> spaces.Dict:
    packed = packed_observations(num_executors, job_info, 1, extended)
    progress: dict[str, spaces.Space[Any]] = {}
    if extended:
        progress = {f"stage_{name}": packed["stage_remaining"] for name in ("running", "ended")}
        progress["hides_later_stages"] = spaces.Discrete(2)
    return spaces.Dict(
        {
            "dag_batch": spaces.Graph(spaces.Box(0, np.inf, (3,)), spaces.Discrete(1)),
            "dag_ptr": spaces.Sequence(spaces.Discrete(_core.MAX_ROWS + 1), stack=True),
            "exec_supplies": spaces.Sequence(spaces.Discrete(_INT32_MAX), stack=True),
            "num_committable_execs": spaces.Discrete(num_executors + 1),
            "source_job_idx": spaces.Discrete(_core.MAX_ROWS + 1),
            "num_executors": spaces.Box(1, num_executors, (1,), np.int64),
            **({"follows_spark": spaces.Discrete(2)} if follows_spark else {}),
            **{name: packed[name] for name in job_info_names(extended) if job_info},
            **progress,
        }
    )
