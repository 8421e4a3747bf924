"""Lets a user's function add features to a built-in network. docs/features.md describes it.

The engine calls the function once for each step, as it plays, and stores the columns with the
observation. So learning never calls it, and the kernels do all the rest.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dagpool import _core
from dagpool._base.arrays import Array, to_numpy
from dagpool._base.code import Code, call, find_code, name_of

_TRIAL_STEPS = 40
_LARGEST = 10_000


class Arrays(Mapping[str, Array]):
    """The arrays of a batch, which are its attributes too. Each is made only if it is read."""

    def __init__(self, seen: _core.ObservationBatch, source: "FeatureFunction") -> None:
        self._seen: _core.ObservationBatch | None = seen
        self._source = source
        self._bits = source.bits_of(seen)
        vars(self).update(seen.observe(source.scales, source.wanted))

    def __getitem__(self, name: str) -> Array:
        if name not in self._bits:
            raise KeyError(name)
        array: Array = getattr(self, name)
        return array

    def __getattr__(self, name: str) -> Array:
        """Makes an array that no earlier call has read. From now on, it comes with the others."""
        if name not in self._bits:
            known = ", ".join([*self, "job", "job_env"])
            raise AttributeError(f"a batch has no {name}; its arrays are {known}")
        if self._seen is None:
            raise ValueError(f"{name} can be read only during the call that was given this batch")
        self._source.wanted |= (bit := self._bits[name])
        array: Array = self._seen.observe(self._source.scales, bit)[name]
        vars(self)[name] = array
        return array

    def __iter__(self) -> Iterator[str]:
        return iter(self._bits)

    def __len__(self) -> int:
        return len(self._bits)

    @property
    def job(self) -> Array:
        """Each row's job."""
        return _owners(self.job_ptr)

    @property
    def job_env(self) -> Array:
        """Each job's observation."""
        return _owners(self.env_ptr)


def _owners(ptr: Array) -> Array:
    return np.arange(len(ptr) - 1).repeat(ptr[1:] - ptr[:-1])


class FeatureFunction:
    def __init__(self, code: Code, scales: _core.FeatureScales) -> None:
        self._function, self._name = find_code(code), f"the feature function {name_of(code)}"
        if isinstance(self._function, type) or not callable(self._function):
            raise ValueError(f"agent.feature_function must be a function: {name_of(code)} is none")
        self.scales = scales
        self.wanted = 0  # It has a bit for each array that the function has read so far.
        self._bits: dict[int, dict[str, int]] = {}

    def bits_of(self, seen: _core.ObservationBatch) -> dict[str, int]:
        """Returns each array's bit. The scenarios of a mix may differ in their arrays."""
        if seen.extras not in self._bits:
            self._bits[seen.extras] = seen.array_bits()
        return self._bits[seen.extras]

    def fill(self, names: tuple[str, ...], seen: _core.ObservationBatch) -> None:
        """Sets the batch's columns, which have these names."""
        columns = self._columns(seen)
        if columns.keys() != set(names):
            raise ValueError(
                f"{self._name} returned {', '.join(map(str, columns))}, but the network "
                f"has the features {', '.join(names)}"
            )
        for index, name in enumerate(names):
            try:
                seen.set_column(index, columns[name])
            except (TypeError, ValueError) as error:
                cause = "it is no array of numbers" if isinstance(error, TypeError) else error
                raise ValueError(f"{self._name} returned a wrong {name!r}: {cause}") from None

    def names(self, env: _core.EnvConfig) -> tuple[str, ...]:
        """Finds out which features it returns, and tries them on an episode's first steps."""
        alone, in_batch = self._trial(env, 1), self._trial(env, 3)
        names = tuple(alone[0])
        if not (
            0 < len(names) <= _core.MAX_OWN_FEATURES and all(isinstance(n, str) for n in names)
        ):
            raise ValueError(
                f"{self._name} must return 1 to {_core.MAX_OWN_FEATURES} arrays, each under a name"
            )
        for own, among_others in zip(alone, in_batch, strict=False):
            for name in own.keys() & among_others.keys():
                self._check(name, own[name], among_others[name])
        return names

    def _check(self, name: str, alone: Array, among_others: Array) -> None:
        """Leaves what is no vector of finite numbers to `fill`, which names that."""
        if alone.ndim != 1 or alone.dtype.kind not in "biuf" or not np.isfinite(alone).all():
            return
        if not np.allclose(alone, among_others[: len(alone)], 1e-4, 1e-6):
            raise ValueError(
                f"{self._name} gives {name!r} other values in a larger batch. It may be random, "
                "or take a sum or a maximum over the observations of different episodes"
            )
        if np.abs(alone.astype(float)).max(initial=0) > _LARGEST:
            raise ValueError(
                f"{self._name} gives {name!r} values beyond {_LARGEST:,}, which would drown all "
                "other features: scale it, or take its logarithm"
            )

    def _trial(self, env: _core.EnvConfig, num_episodes: int) -> list[dict[str, Array]]:
        """Returns its results for the steps in which all the episodes are still playing."""
        results = []

        class Probe:
            description, rows_at_once = "a probe", _core.MAX_ROWS * _core.MAX_ROWS

            @staticmethod
            def decide(seen: _core.ObservationBatch, _greedy: bool) -> None:
                counts = seen.observe(self.scales, self.bits_of(seen)["committable"])["committable"]
                if len(counts) == num_episodes:
                    columns = self._columns(seen).items()
                    results.append({name: to_numpy(values).copy() for name, values in columns})
                seen.set_actions(np.zeros_like(counts), counts)

        plan = _core.RolloutPlan(num_episodes, 1, 0)
        rollouts = _core.Rollouts(env, plan, _core.ThreadPool(1), num_episodes)
        rollouts.begin()
        rollouts.play(_core.python_network(Probe), _TRIAL_STEPS)
        return results

    def _columns(self, seen: _core.ObservationBatch) -> Mapping[str, Any]:
        arrays = Arrays(seen, self)
        try:
            columns = call(self._name, self._function, arrays)
        finally:
            arrays._seen = None  # The engine's observations may be gone after this call.
        if not isinstance(columns, dict):
            raise ValueError(
                f"{self._name} must return a dict of arrays, not a {type(columns).__name__}"
            )
        return columns
