from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from dagpool._core import EnvBatch, FeatureScales, ObservationBatch, Workload

_Allocate = Callable[[str, Sequence[int], np.dtype[Any]], torch.Tensor]

class FrameSender:
    def __init__(self, workload: Workload, gpu: int, /) -> None: ...
    def observe(
        self, batch: EnvBatch, envs: tuple[int, int], allocate: _Allocate, stream: int, /
    ) -> dict[str, Any]: ...
    def observe_batch(
        self, batch: ObservationBatch, scales: FeatureScales, allocate: _Allocate, stream: int, /
    ) -> dict[str, Any]: ...
    def observe_final(
        self, batch: EnvBatch, env: int, allocate: _Allocate, stream: int, /
    ) -> dict[str, Any]: ...
