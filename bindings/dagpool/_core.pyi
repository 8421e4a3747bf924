import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

BUILT_WITH_TORCH: str
BYTES_PER_STEP: int
COMMIT: str
COMPILER: str
BUSY: int
HEURISTICS: dict[str, dict[str, float]]
MAX_DURATION: int
MAX_ENVIRONMENTS: int
MAX_EXECUTORS: int
MAX_HIDDEN_LAYERS: int
MAX_JOBS: int
MAX_LEVELS: int
MAX_ROWS: int
MAX_STAGES_IN_JOB: int
MAX_TASKS_IN_STAGE: int
MAX_THREADS: int
MAX_TIME: int
MAX_WIDTH: int
MOVING: int
NEVER: int
OUTCOME_DTYPE: np.dtype[np.void]

_Floats = npt.NDArray[np.float32]
_Records = npt.NDArray[np.void]
_Doubles = npt.NDArray[np.float64]
_Range = tuple[int, int]
_Allocate = Callable[[str, Sequence[int], np.dtype[Any]], npt.NDArray[Any]]
_Indices = npt.NDArray[np.int64]

class LevelRule(enum.Enum):
    DECIMA = ...
    NEXT_UP = ...

class Measurement:
    def __init__(self, fresh: list[int], first: list[int], rest: list[int]) -> None: ...

class StageSpec:
    def __init__(
        self,
        parents: list[int],
        num_tasks: int,
        levels: Mapping[int, Measurement],
        estimate: float | None = None,
    ) -> None: ...

class TemplateSpec:
    def __init__(self, name: str, stages: list[StageSpec], weight: float = 1) -> None: ...

class Workload:
    name: str
    template_names: list[str]
    num_templates: int
    num_stages: int
    mean_work: float
    fingerprint: int
    def __init__(
        self,
        name: str,
        ladder: Sequence[int],
        templates: list[TemplateSpec],
        recorded: Sequence[tuple[int, int]] = (),
        level_rule: LevelRule = ...,
    ) -> None: ...
    def shares(self) -> _Doubles: ...
    def recorded_arrivals(self) -> _Records: ...
    def stages(self) -> _Records: ...
    def edges(self) -> npt.NDArray[np.int32]: ...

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
        recorded_arrivals: bool = False,
    ) -> None: ...

class ThreadPool:
    def __init__(self, threads: int, interruptible: bool = True) -> None: ...

class Scheduler:
    may_decline: bool
    preferred_batch: int

def simd_name() -> str: ...
def make_heuristic(name: str, parameters: Mapping[str, float] = ...) -> Scheduler: ...

class Recording(enum.Enum):
    NOTHING = ...
    JOBS = ...
    EXECUTORS = ...

class Autoreset(enum.Enum):
    NEXT_STEP = ...
    SAME_STEP = ...
    DISABLED = ...

class Padding:
    max_jobs: int
    max_rows: int
    max_edges: int
    def __init__(self, workload: Workload, max_jobs: int, max_rows: int, /) -> None: ...

class EnvBatchOptions:
    def __init__(
        self,
        part_sizes: Sequence[int],
        num_rollouts: int,
        autoreset: Autoreset,
        allow_decline: bool,
        clip: bool,
        job_info: bool,
        padding: Padding | None,
        recording: Recording,
    ) -> None: ...

class EnvBatch:
    def __init__(
        self, config: EnvConfig, options: EnvBatchOptions, pool: ThreadPool, entropy: int, /
    ) -> None: ...
    def reset(
        self,
        mask: npt.NDArray[np.bool_],
        seeds: Sequence[int | None],
        time_limit: int | None,
        arrivals: list[tuple[int, int]] | None,
        /,
    ) -> None: ...
    def accept(self, first: int, actions: _Indices, num_exec: _Indices | None, /) -> None: ...
    def step(self, envs: _Range, /) -> None: ...
    def step_one(
        self, action: int, num_exec: int | None, /
    ) -> tuple[float, int, bool, bool, bool, bool]: ...
    def act(self, envs: _Range, scheduler: Scheduler, seed: int, /) -> _Indices: ...
    def observe(self, envs: _Range, allocate: _Allocate, /) -> dict[str, Any]: ...
    def observe_final(self, env: int, allocate: _Allocate, /) -> dict[str, Any]: ...
    def observe_graph(self) -> tuple[_Floats, _Indices, _Indices, _Indices, int, int]: ...
    def reports(self, envs: _Range, /) -> _Records: ...
    def totals(self, envs: npt.ArrayLike, /) -> _Records: ...
    def now(self, env: int, /) -> int: ...
    def jobs(self, env: int, /) -> _Records: ...
    def marks(self, env: int, /) -> _Records: ...
    def save(self) -> _Indices: ...
    def load(self, words: _Indices, /) -> None: ...

def returns(
    lengths: _Indices,
    elapsed: _Indices,
    rewards: _Doubles,
    beta: float,
    avg_num_jobs: float,
    pool: ThreadPool,
    /,
) -> _Doubles: ...
def advantages(
    lengths: _Indices, elapsed: _Indices, returns: _Doubles, num_rollouts: int, pool: ThreadPool, /
) -> _Floats: ...

class ActivationKind(enum.Enum):
    LeakyReLU = ...
    ReLU = ...
    Tanh = ...
    ELU = ...
    GELU = ...
    GELUTanh = ...
    SiLU = ...
    Sigmoid = ...

class Variant(enum.Enum):
    decima = ...
    extended = ...

class MlpSpec:
    def __init__(
        self, hidden: Sequence[int], activation: ActivationKind, parameter: float
    ) -> None: ...

class FeatureScales:
    def __init__(self, tasks: float, work: float) -> None: ...

class Architecture:
    kernel_obstacle: str | None
    def __init__(
        self,
        embed_dim: int,
        graph: MlpSpec,
        head: MlpSpec,
        variant: Variant,
        scales: FeatureScales = ...,
    ) -> None: ...
    def initial_weights(self, seed: int, /) -> _Floats: ...
    def tensor_shapes(self) -> dict[str, tuple[int, ...]]: ...

class Network(Scheduler):
    description: str
    def set_greedy(self, greedy: bool, /) -> None: ...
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
    def set_work(self, stage_estimate: _Doubles, job_work: _Doubles, /) -> None: ...
    def decide(self, scheduler: Scheduler, bits: int, /) -> tuple[int, int, float]: ...
    def scores(self, network: Network, stage_idx: int, /) -> tuple[_Floats, _Floats]: ...

def draw(key: int, index: int, /) -> int: ...
def episode_seed(seed: int, sequence: int, episode: int) -> int: ...
def training_seed(seed: int, /) -> int: ...
def tuning_seed(seed: int, /) -> int: ...
def validation_seed(seed: int, /) -> int: ...

class RolloutPlan:
    def __init__(
        self,
        num_sequences: int,
        num_rollouts: int,
        seed: int,
        duration: int | None = None,
        first_sequence: int = 0,
        recording: Recording = ...,
    ) -> None: ...

class Rollouts:
    def __init__(
        self, config: EnvConfig, plan: RolloutPlan, pool: ThreadPool, shard_size: int
    ) -> None: ...
    def begin(self) -> None: ...
    def save(self) -> npt.NDArray[np.int64]: ...
    def load(self, words: npt.NDArray[np.int64], /) -> None: ...
    def start_timing(self) -> None: ...
    def stop_timing(self) -> dict[str, float]: ...
    def play(self, scheduler: Scheduler, max_steps: int = ...) -> None: ...
    def jobs(self) -> _Records: ...
    def outcomes(self) -> npt.NDArray[np.void]: ...

def play_once(
    config: EnvConfig, plan: RolloutPlan, scheduler: Scheduler, pool: ThreadPool, /
) -> npt.NDArray[np.void]: ...
