"""Splits a workload's templates into those for training and those that are held out."""

import fnmatch
import functools
import hashlib
import math

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.text import suggestion

HeldOut = float | tuple[str, ...]
_share = parsers.number(0, 0.999999)


def _convert(value: object, key: str) -> HeldOut | None:
    """A list of shares is refused, so that `eval` takes it for several scenarios."""
    if (share := _share.convert(value, key)) is not None:
        return share
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or any(_share.convert(own, key) for own in names):
        return None
    return tuple(parsers.text(str(own).strip(), key) for own in names)


held_out: parsers.Kind[HeldOut] = parsers.Kind(
    "a share below 1, or a list of names with wildcards", _convert
)


@functools.lru_cache(maxsize=16)
def part_of(workload: _core.Workload, held: HeldOut, wants_held: bool) -> _core.Workload:
    """Returns a workload that draws only the held-out templates, or only the others."""
    weights = workload.shares() * (_is_held(workload.template_names, held) == wants_held)
    if not weights.any():
        raise ValueError(
            f"env.held_out {'holds out' if wants_held else 'leaves'} no template of {workload.name}"
        )
    return workload.reweighed(weights)


def _is_held(names: list[str], held: HeldOut) -> npt.NDArray[np.bool_]:
    """A share goes by digests of the names, so that it is the same for every seed and order."""
    if isinstance(held, tuple):
        chosen = set()
        for pattern in held:
            own = pattern.lower()
            if not (found := {name for name in names if fnmatch.fnmatchcase(name.lower(), own)}):
                raise ValueError(
                    f"env.held_out: no template is {pattern}: {suggestion(own, names)}"
                )
            chosen |= found
    else:
        shuffled = sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())
        chosen = set(shuffled[: math.ceil(round(held * len(names), 6))])
    return np.array([name in chosen for name in names])
