"""A policy network with its weights."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.code import Code
from dagpool._schedulers.own_features import FeatureFunction
from dagpool._settings.agent import NetworkSettings

if TYPE_CHECKING:
    from dagpool._schedulers.module import ModuleModel

Weights = npt.NDArray[np.float32]  # Weights are flat, in the order of Architecture.tensor_shapes().


AnyModel: TypeAlias = "Model | ModuleModel"


@dataclass(frozen=True)
class Model:
    network: NetworkSettings
    weights: Weights
    feature_function: Code | None = None  # It computes the network's own features.
    scenario: Mapping[str, Any] | None = None  # It was trained under these settings of `env`.

    @functools.cached_property
    def why_kernels_cannot_run(self) -> str | None:
        return self.network.native().why_kernels_cannot_run

    @property
    def why_cpp_cannot_run(self) -> str | None:
        if self.network.waits:
            return "it waits for a signal"
        return (
            "it has features from Python" if self.feature_function else self.why_kernels_cannot_run
        )

    def native(self) -> _core.Architecture:
        if self.feature_function is None:
            return self.network.native()
        function = FeatureFunction(self.feature_function, self.network.scales())
        return self.network.native(functools.partial(function.fill, self.network.own_features))

    def shapes(self) -> list[tuple[int, ...]]:
        """Returns the shapes of the tensors that the weights hold."""
        return list(self.network.native().tensor_shapes().values())

    def tensors(self) -> dict[str, Weights]:
        shapes = self.network.native().tensor_shapes()
        parts = np.split(self.weights, np.cumsum(list(map(math.prod, shapes.values())))[:-1])
        return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}

    def with_own_features(self, function: Code, names: tuple[str, ...]) -> "Model":
        """Adds features to a model that has none. Their weights are 0, so it plays as before."""
        network = dataclasses.replace(self.network, own_features=names)
        shapes = network.native().tensor_shapes()
        place = len(feature_names(network.architecture))
        parts = [
            old if old.shape == shapes[name] else np.insert(old, [place] * len(names), 0, axis=1)
            for name, old in self.tensors().items()
        ]
        return Model(network, np.concatenate(parts, axis=None), function)

    def feature_names(self) -> list[str]:
        of_signal = [name for name, *_ in _core.SIGNAL_FEATURES] * self.network.waits
        return [*feature_names(self.network.architecture), *self.network.own_features, *of_signal]

    def with_constant_feature(self, column: int, value: float) -> "Model":
        """Returns the model that plays as this one would if that feature always had the value."""
        changed = dataclasses.replace(self, weights=self.weights.copy())
        tensors = changed.tensors()  # These are views of its weights.
        for layer, num_features in self.network.native().layers_with_features().items():
            if column < num_features:
                tensors[f"{layer}.bias"] += value * tensors[f"{layer}.weight"][:, column]
                tensors[f"{layer}.weight"][:, column] = 0
        return changed

    def on_cpu(self, pool: _core.ThreadPool) -> _core.Network:
        if self.why_kernels_cannot_run is None:
            network = _core.simd_network(self.native(), pool)
        else:
            from dagpool import _trainer

            network = _trainer.cpu_network(self.native(), pool)
        network.set_weights(self.weights)
        return network


@functools.cache
def feature_names(architecture: str) -> list[str]:
    return [name for name, *_ in _core.feature_table(getattr(_core.Variant, architecture))]


def network_of(agent: NetworkSettings) -> NetworkSettings:
    """Returns just the network's part of the agent's settings."""
    names = (field.name for field in dataclasses.fields(NetworkSettings))
    return NetworkSettings(**{name: getattr(agent, name) for name in names})
