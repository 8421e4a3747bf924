import enum
from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt

BUILT_WITH_TORCH: str
BYTES_PER_STEP: int
HEURISTICS: list[str]
MAX_DURATION: int
MAX_ENVIRONMENTS: int
MAX_EXECUTORS: int
MAX_HIDDEN_LAYERS: int
MAX_JOBS: int
MAX_ROWS: int
MAX_STAGES_IN_JOB: int
MAX_THREADS: int
MAX_TIME: int
MAX_WIDTH: int
NEVER: int

_Floats = npt.NDArray[np.float32]
_Indices = npt.NDArray[np.int64]

class Measurement:
    def __init__(self, fresh: list[int], first: list[int], rest: list[int]) -> None: ...

class StageSpec:
    def __init__(
        self, parents: list[int], num_tasks: int, levels: Mapping[int, Measurement]
    ) -> None: ...

class TemplateSpec:
    def __init__(self, name: str, stages: list[StageSpec]) -> None: ...

class Workload:
    name: str
    template_names: list[str]
    num_stages: int
    def __init__(self, name: str, ladder: Sequence[int], templates: list[TemplateSpec]) -> None: ...

def synthetic_workload() -> Workload: ...

class EnvConfig:
    def __init__(
        self,
        workload: Workload,
        num_executors: int,
        moving_delay: int,
        warmup_delay: int,
        beta: float,
        job_arrival_rate: float,
        job_arrival_cap: int | None,
        num_initial_jobs: int,
        mean_time_limit: float | None,
    ) -> None: ...

class Environment:
    job_time: float
    def __init__(self, config: EnvConfig, /) -> None: ...
    def reset(
        self, seed: int, time_limit: int | None, arrivals: list[tuple[int, int]] | None
    ) -> None: ...
    def step(self, stage_idx: int, num_exec: int) -> tuple[float, int, bool, bool, bool]: ...
    def observe(self) -> tuple[_Floats, _Indices, _Indices, _Indices, int, int]: ...

class ThreadPool:
    def __init__(self, threads: int, /) -> None: ...

class Scheduler:
    preferred_batch: int

def make_heuristic(name: str, /) -> Scheduler: ...

class ActivationKind(enum.Enum):
    LeakyReLU = ...
    ReLU = ...
    Tanh = ...
    ELU = ...
    GELU = ...
    GELUTanh = ...
    SiLU = ...
    Sigmoid = ...

class MlpSpec:
    def __init__(
        self, hidden: Sequence[int], activation: ActivationKind, parameter: float
    ) -> None: ...

class Architecture:
    kernel_obstacle: str | None
    def __init__(self, embed_dim: int, graph: MlpSpec, head: MlpSpec) -> None: ...
    def initial_weights(self, seed: int, /) -> _Floats: ...
    def tensor_shapes(self) -> dict[str, tuple[int, ...]]: ...

class Network(Scheduler):
    description: str
    def set_weights(self, weights: _Floats, /) -> None: ...

def simd_network(architecture: Architecture, pool: ThreadPool, /) -> Network: ...

class Query:
    def __init__(
        self,
        nodes: _Floats,
        edge_links: _Indices,
        dag_ptr: _Indices,
        exec_supplies: _Indices,
        committable: int,
        source_job: int,
        num_executors: int,
        /,
    ) -> None: ...
    def decide(self, scheduler: Scheduler, bits: int, /) -> tuple[int, int, float]: ...
    def scores(self, network: Network, stage_idx: int, /) -> tuple[_Floats, _Floats]: ...

def draw(key: int, index: int, /) -> int: ...
def episode_seed(seed: int, sequence: int, episode: int) -> int: ...
def training_seed(seed: int, /) -> int: ...
def validation_seed(seed: int, /) -> int: ...

class RolloutPlan:
    def __init__(
        self,
        num_sequences: int,
        num_rollouts: int,
        seed: int,
        duration: int | None = None,
        first_sequence: int = 0,
    ) -> None: ...

class Rollouts:
    def __init__(
        self, config: EnvConfig, plan: RolloutPlan, pool: ThreadPool, shard_size: int
    ) -> None: ...
    def begin(self) -> None: ...
    def play(self, scheduler: Scheduler, max_steps: int = ...) -> None: ...
    def outcomes(self) -> npt.NDArray[np.void]: ...

def play_once(
    config: EnvConfig, plan: RolloutPlan, scheduler: Scheduler, pool: ThreadPool, /
) -> npt.NDArray[np.void]: ...
