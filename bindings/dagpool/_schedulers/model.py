"""A policy network with its weights. Only reading or writing its file needs torch."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._settings.agent import NetworkSettings

Weights = npt.NDArray[np.float32]  # Weights are flat, in the order of Architecture.tensor_shapes().


@dataclass(frozen=True)
class Model:
    network: NetworkSettings
    weights: Weights

    @functools.cached_property
    def why_kernels_cannot_run(self) -> str | None:
        return self.network.native().why_kernels_cannot_run

    def shapes(self) -> list[tuple[int, ...]]:
        """Returns the shapes of the tensors that the weights hold."""
        return list(self.network.native().tensor_shapes().values())

    def on_cpu(self, pool: _core.ThreadPool) -> _core.Network:
        architecture = self.network.native()
        if self.why_kernels_cannot_run is None:
            network = _core.simd_network(architecture, pool)
        else:
            from dagpool._base.libtorch import native  # Only these shapes need torch.

            network = native.cpu_network(architecture, pool)
        network.set_weights(self.weights)
        return network


def network_of(agent: NetworkSettings) -> NetworkSettings:
    """Returns just the network's part of the agent's settings."""
    names = (field.name for field in dataclasses.fields(NetworkSettings))
    return NetworkSettings(**{name: getattr(agent, name) for name in names})
