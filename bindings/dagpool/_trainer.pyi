from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt

from dagpool._core import (
    Architecture,
    EnvConfig,
    Network,
    RolloutPlan,
    Rollouts,
    Scheduler,
    ThreadPool,
)

WITH_CUDA: bool

_Weights = npt.NDArray[np.float32]
_Outcomes = npt.NDArray[np.void]

class Driver:
    """The versions are CUDA's, such as "12.4"."""

    version: str | None  # None without a driver
    runtime_version: str | None  # None in a build without nvcc
    num_gpus: int
    error: str | None  # why there is no GPU to use
    is_faulty: bool  # a driver is there, and the reason is not the lack of a GPU

class GpuInfo:
    name: str
    compute_capability: tuple[int, int]
    num_multiprocessors: int
    total_bytes: int
    free_bytes: int

def find_driver() -> Driver: ...

# These two raise RuntimeError, in the driver's words, if the GPU fails.
def gpu_info(gpu: int, /) -> GpuInfo: ...

# Returns what differed from libtorch, if anything. With no `gpu`, it checks the SIMD kernels.
def check_kernels(
    gpu: int | None,
    architecture: Architecture,
    weights: _Weights,
    env: EnvConfig,
    pool: ThreadPool,
    /,
) -> str | None: ...
def cpu_network(architecture: Architecture, pool: ThreadPool, /) -> Network: ...

class DeviceRequest:
    gpu: int | None
    torch_has_gpu: bool
    def __init__(self, gpu: int | None, torch_has_gpu: bool, use_kernels: bool) -> None: ...

class Learner:
    warning: str | None
    gpu: int | None
    gpu_working_bytes: int
    store_on_gpu: bool
    network: Network
    def __init__(
        self,
        request: DeviceRequest,
        architecture: Architecture,
        weights: _Weights,
        env: EnvConfig,
        pool: ThreadPool,
        /,
    ) -> None: ...
    @staticmethod
    def of_module(policy: object, gpu: int | None, pool: ThreadPool, /) -> Learner: ...
    def sibling(self, memory_budget: int, /) -> Learner: ...
    def play(self, rollouts: Rollouts, max_steps: int, /) -> None: ...

class LossTerms:
    policy: float
    entropy: float
    kl: float

class IterationReport:
    outcomes: list[_Outcomes]
    loss: LossTerms
    collect_seconds: float
    update_seconds: float

class Trainer:
    weights: _Weights
    def __init__(
        self,
        env: EnvConfig,
        plan: RolloutPlan,
        settings: object,
        weights: _Weights,
        learner: Learner,
        pool: ThreadPool,
        shapes: Sequence[Sequence[int]],
        /,
    ) -> None: ...
    @property
    def rollouts(self) -> Rollouts: ...
    def save(self) -> npt.NDArray[np.int64]: ...
    def load(self, words: npt.NDArray[np.int64], /) -> None: ...
    def add_scenario(
        self,
        env: EnvConfig,
        plan: RolloutPlan,
        learner: Learner,
        weight: float,
        gae_lambda: float | None,
        /,
    ) -> None: ...
    def join_ranks(self, sum: Callable[[npt.NDArray[np.float64]], None], /) -> None: ...
    def iterate(
        self, lr_share: float = 1, entropy_share: float = 1, teacher: Scheduler | None = None
    ) -> IterationReport: ...

class Candidate:
    iteration: int
    weights: _Weights
    outcomes: list[_Outcomes]

class Validator:
    def __init__(
        self,
        scenarios: Sequence[EnvConfig],
        plan: RolloutPlan,
        architecture_or_policy: object,
        pool: ThreadPool,
        /,
    ) -> None: ...
    def play(self, scheduler: Scheduler, /) -> list[_Outcomes]: ...
    def validate(self, iteration: int, weights: _Weights, /) -> Candidate: ...
    def take_checkpoint(self) -> Candidate | None: ...
    def best_since_checkpoint(self) -> Candidate | None: ...
    def best_of_run(self) -> Candidate | None: ...
