"""Every setting, with its default and its range. docs/configuration.md describes them."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.parsers import (
    boolean,
    choice,
    integer,
    milliseconds,
    number,
    optional,
    sequence,
    text,
)
from dagpool._base.schema import setting, update
from dagpool._base.text import suggestion
from dagpool._workloads.file import Workload

parse_max_jobs = parsers.integer(1, _core.MAX_TEMPLATES)
parse_seed = integer(0, 2**64 - 1)
parse_num_executors = integer(1, _core.MAX_EXECUTORS)

_count = integer(1, 10**9)
_rollouts = optional(integer(1, _core.MAX_ENVIRONMENTS))
_delay = milliseconds(0, _core.MAX_DURATION)
_width = integer(1, _core.MAX_WIDTH)
_fraction = number(0, 1)
_size = number(0, 1e6)

STANDARD_RATE = 4e-5


def parse_device(value: object, key: str) -> str:
    name = text(value, key).lower()
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", name):
        hint = "did you mean cuda?" if "gpu" in name else suggestion(name, ["auto", "cpu", "cuda"])
        raise ValueError(f"{key} cannot be {value!r}: {hint}")
    return name


@dataclass(frozen=True)
class ClusterSettings:
    """What `dagpool.Env` takes. The defaults are the standard setting."""

    num_executors: int = setting(50, parse_num_executors)
    moving_delay: int = setting(2000, _delay)
    warmup_delay: int = setting(1000, _delay)
    beta: float = setting(0.0, _size)
    job_arrival_rate: float | None = setting(STANDARD_RATE, optional(_size), instead_of="load")
    job_arrival_cap: int | None = setting(200, optional(integer(1, _core.MAX_JOBS)))
    num_initial_jobs: int = setting(1, integer(1, _core.MAX_JOBS))
    mean_time_limit: float | None = setting(None, optional(number(1, _core.MAX_TIME)))
    load: float | None = setting(None, optional(number(1e-6, 1000)), instead_of="job_arrival_rate")
    arrivals: str = setting("poisson", choice("poisson", "recorded"))

    @property
    def has_end(self) -> bool:
        """Whether arrivals ever stop."""
        by_themselves = self.job_arrival_rate == 0 or self.arrivals == "recorded"
        return bool(self.job_arrival_cap or self.mean_time_limit or by_themselves)

    def arrival_rate(self, workload: _core.Workload) -> float:
        """Of drawn arrivals, in jobs per ms."""
        if self.load is not None:
            return self.load * self.num_executors / max(workload.mean_work, 1)
        return STANDARD_RATE if self.job_arrival_rate is None else self.job_arrival_rate

    def native(self, workload: _core.Workload) -> _core.EnvConfig:
        if self.job_arrival_cap is not None and self.num_initial_jobs > self.job_arrival_cap:
            raise ValueError(
                f"num_initial_jobs ({self.num_initial_jobs}) is more than "
                f"job_arrival_cap ({self.job_arrival_cap}): raise that too"
            )
        return _core.EnvConfig(
            workload,
            self.num_executors,
            self.moving_delay,
            self.warmup_delay,
            self.beta,
            self.arrival_rate(workload),
            self.job_arrival_cap,
            self.num_initial_jobs,
            self.mean_time_limit,
            recorded_arrivals=self.arrivals == "recorded",
        )


def _workload(value: object, key: str) -> str | Workload:
    return value if isinstance(value, Workload) else text(value, key)


@dataclass(frozen=True)
class EnvSettings(ClusterSettings):
    workload: str | Workload | None = setting(None, optional(_workload))
    # spark-sched-sim's two ways to ask for the TPC-H traces.
    dataset: str | None = setting(None, optional(choice("tpch")))
    data_sampler_cls: str | None = setting(None, optional(choice("TPCHDataSampler")))

    @property
    def workload_name(self) -> str | Workload | None:
        return self.workload or ("tpch" if self.dataset or self.data_sampler_cls else None)


@dataclass(frozen=True)
class ActivationSettings:
    inplace: bool | None = setting(None, optional(boolean))  # accepted, and means nothing here
    negative_slope: float | None = setting(None, optional(number(-1e6, 1e6)))
    alpha: float | None = setting(None, optional(number(-1e6, 1e6)))
    approximate: str | None = setting(None, optional(choice("tanh")))


# The argument that each activation takes, if any.
ACTIVATIONS = {
    "LeakyReLU": "negative_slope",
    "ReLU": None,
    "Tanh": None,
    "ELU": "alpha",
    "GELU": "approximate",
    "SiLU": None,
    "Sigmoid": None,
}


@dataclass(frozen=True)
class MlpSettings:
    hid_dims: tuple[int, ...] = setting((64, 64), sequence(_width, 0, _core.MAX_HIDDEN_LAYERS))
    act_cls: str = setting("Tanh", choice(*ACTIVATIONS))
    act_kwargs: ActivationSettings = ActivationSettings()

    def native(self, key: str) -> _core.MlpSpec:
        arguments = self.act_kwargs
        for name, value in dataclasses.asdict(arguments).items():
            if value is not None and name not in ("inplace", ACTIVATIONS[self.act_cls]):
                raise ValueError(f"{key}.act_kwargs.{name} is not an argument of {self.act_cls}")
        kind = "GELUTanh" if arguments.approximate else self.act_cls
        given, default = (
            (arguments.alpha, 1.0) if self.act_cls == "ELU" else (arguments.negative_slope, 0.01)
        )  # torch.nn's defaults
        return _core.MlpSpec(
            self.hid_dims, getattr(_core.ActivationKind, kind), default if given is None else given
        )


@dataclass(frozen=True)
class NetworkSettings:
    embed_dim: int = setting(16, _width)
    gnn_mlp_kwargs: MlpSettings = MlpSettings(
        (32, 16), "LeakyReLU", ActivationSettings(negative_slope=0.2)
    )
    policy_mlp_kwargs: MlpSettings = MlpSettings()
    architecture: str = setting("decima", choice("decima", "extended"))
    num_tasks_scale: float = setting(200.0, number(1, 1e9))
    work_scale: float = setting(1e5, number(1, 1e18))

    def native(self) -> _core.Architecture:
        return _core.Architecture(
            self.embed_dim,
            self.gnn_mlp_kwargs.native("agent.gnn_mlp_kwargs"),
            self.policy_mlp_kwargs.native("agent.policy_mlp_kwargs"),
            getattr(_core.Variant, self.architecture),
            _core.FeatureScales(self.num_tasks_scale, self.work_scale),
        )


@dataclass(frozen=True)
class AgentSettings(NetworkSettings):
    agent_cls: str = setting("DecimaScheduler", choice("DecimaScheduler"))
    state_dict_path: str | None = setting(None, optional(text))


@dataclass(frozen=True)
class OptimizerSettings:
    """One that is None has the default of the torch.optim class."""

    lr: float | None = setting(None, optional(_size))
    betas: tuple[float, float] | None = setting(None, optional(sequence(number(0, 1 - 1e-9), 2, 2)))
    eps: float | None = setting(None, optional(number(1e-30, 1)))
    weight_decay: float | None = setting(None, optional(_size))
    amsgrad: bool | None = setting(None, optional(boolean))
    momentum: float | None = setting(None, optional(_fraction))
    dampening: float | None = setting(None, optional(_fraction))
    nesterov: bool | None = setting(None, optional(boolean))
    alpha: float | None = setting(None, optional(_fraction))
    centered: bool | None = setting(None, optional(boolean))


_ADAM = ("lr", "betas", "eps", "weight_decay", "amsgrad")
OPTIMIZERS = {
    "Adam": _ADAM,
    "AdamW": _ADAM,
    "SGD": ("lr", "momentum", "dampening", "weight_decay", "nesterov"),
    "RMSprop": ("lr", "alpha", "eps", "weight_decay", "momentum", "centered"),
}


@dataclass(frozen=True)
class _MixEntry(ClusterSettings):
    num_sequences: int = setting(1, integer(1, _core.MAX_ENVIRONMENTS))
    weight: float = setting(1.0, number(1e-6, 1e6))
    beta_discount: float = setting(0.0, _size)


def _mix_entry(value: object, key: str) -> dict[str, Any]:
    """Only the keys that were given: for the others, the `env` section holds."""
    if not isinstance(value, Mapping):
        raise ValueError(f"{key} must be a group of env's settings, like {{num_executors: 10}}")
    try:
        entry = update(_MixEntry(), value)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
    return {name: getattr(entry, name) for name in (str(given).lower() for given in value)}


@dataclass(frozen=True)
class TrainerSettings:
    trainer_cls: str = setting("PPO", choice("PPO", "VPG"))
    device: str = setting("auto", parse_device)
    use_kernels: bool = setting(True, boolean)
    seed: int = setting(42, parse_seed)

    num_iterations: int = setting(200, _count)
    max_minutes: float | None = setting(None, optional(number(0, 1e9)))
    # These three depend on the device where they are None.
    num_sequences: int | None = setting(None, _rollouts)
    num_rollouts: int | None = setting(None, _rollouts)
    num_batches: int | None = setting(None, optional(_count))
    rollout_duration: int | None = setting(None, optional(milliseconds(1, _core.MAX_TIME)))
    mix: tuple[dict[str, Any], ...] = setting((), sequence(_mix_entry, 0, 32))

    beta_discount: float | None = setting(5e-3, optional(_size))
    reward_buff_cap: int | None = setting(None, optional(_count))
    entropy_coeff: float = setting(0.01, _size)
    final_entropy_share: float = setting(1.0, number(0, 100))
    num_epochs: int = setting(1, _count)
    clip_range: float = setting(0.2, _size)
    target_kl: float | None = setting(0.03, optional(_size))
    opt_cls: str = setting("Adam", choice(*OPTIMIZERS))
    opt_kwargs: OptimizerSettings = OptimizerSettings()
    final_lr_share: float = setting(1.0, number(0, 100))
    max_grad_norm: float | None = setting(0.5, optional(number(1e-12, 1e12)))

    artifacts_dir: str = setting("artifacts", text)
    checkpointing_freq: int = setting(50, _count)
    checkpoint_minutes: float = setting(5.0, number(0, 1e9))
    validation_freq: int = setting(10, _count)
    num_validation_episodes: int = setting(32, integer(1, 10_000))
    use_tensorboard: bool = setting(False, boolean)

    def reached_limit(self, num_done: int, seconds: float) -> str | None:
        """The setting that ends a run which has come this far, if any does."""
        if self.max_minutes is not None and seconds >= 60 * self.max_minutes and num_done > 0:
            return "max_minutes"
        return "num_iterations" if num_done >= self.num_iterations else None

    def check(self) -> None:
        """The rules that tie several settings together."""
        if (self.beta_discount is None) == (self.reward_buff_cap is None):
            raise ValueError(
                "give exactly one of trainer.beta_discount and trainer.reward_buff_cap"
            )
        arguments = self.opt_kwargs
        for name, value in dataclasses.asdict(arguments).items():
            if value is not None and name not in OPTIMIZERS[self.opt_cls]:
                raise ValueError(
                    f"trainer.opt_kwargs.{name} is not an argument of {self.opt_cls}, "
                    f"which takes {', '.join(OPTIMIZERS[self.opt_cls])}"
                )
        if arguments.nesterov and (not arguments.momentum or arguments.dampening):
            raise ValueError("trainer.opt_kwargs.nesterov needs a momentum and no dampening")


@dataclass(frozen=True)
class Settings:
    trainer: TrainerSettings = TrainerSettings()
    agent: AgentSettings = AgentSettings()
    env: EnvSettings = EnvSettings()
