"""The Gymnasium spaces of the three forms of observation."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, iterate

from dagpool import _core
from dagpool._env.options import EnvOptions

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


@functools.cache
def field_units() -> dict[str, str]:
    """Says what each packed array has an entry for: "envs", "jobs", "rows" or "edges"."""
    sizes = {"envs": 100, "jobs": 200, "rows": 300, "edges": 400}
    dimensions = _core.Dimensions(
        **sizes, executors=1, actions=0, extended=True, classes=1, signal=True
    )
    fields = _core.observation_fields(dimensions, _core.Form.packed, job_info=True)
    return {
        name: unit
        for name, (_, shape, _, _) in fields.items()
        for unit, size in sizes.items()
        if max(shape) in (size, size + 1)  # An array of offsets has one more.
    }


def observation_space(options: EnvOptions, padded: _core.Dimensions | None) -> spaces.Dict:
    """Returns that of one environment, from the engine's table of arrays."""
    executors, form = options.num_executors, getattr(_core.Form, options.observation)
    sizes = padded or _core.Dimensions(
        *(1, _VARIES, _VARIES, _VARIES, executors, 0),
        *(options.extended, options.classes_on_offer, _VARIES, bool(options.signal)),
    )
    fields = _core.observation_fields(sizes, form, options.has_job_info, options.follows_spark)
    own: dict[str, spaces.Space[Any]] = {}
    for name, (dtype, shape, low, high) in fields.items():
        if not shape:
            own[name] = spaces.Discrete(high + 1)
        elif padded or (form == _core.Form.graph and name == "num_executors"):
            own[name] = spaces.Box(low, high, shape, dtype.type)
        else:
            known = tuple(None if size >= _VARIES else size for size in shape)
            own[name] = Ragged(known, dtype, 1, field_units().get(name) == "envs")
    if form == _core.Form.graph:  # These have the types that spark-sched-sim gives them.
        del own["nodes"], own["edge_links"]
        own["dag_batch"] = spaces.Graph(spaces.Box(0, np.inf, (3,)), spaces.Discrete(1))
        own["dag_ptr"] = spaces.Sequence(spaces.Discrete(_core.MAX_ROWS + 1), stack=True)
        own["exec_supplies"] = spaces.Sequence(spaces.Discrete(_INT32_MAX), stack=True)
    return spaces.Dict(own)
