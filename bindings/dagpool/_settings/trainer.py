"""The `trainer` section of the settings: the algorithm, the optimiser and the run."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dagpool import _core
from dagpool._base import parsers, schema
from dagpool._base.code import Code, code
from dagpool._base.parsers import Kind, boolean, integer, number, optional, sequence, text
from dagpool._base.schema import FROM_ENGINE, Given, adjustable, setting, with_engine_rows
from dagpool._base.text import errors_from
from dagpool._settings.arguments import parse_device, parse_seed, parse_size
from dagpool._settings.env import ClusterSettings

_count = integer(1, 10**9)
_rollouts = optional(integer(1, _core.MAX_ENVIRONMENTS))

_ADAM = ("lr", "betas", "eps", "weight_decay", "amsgrad")
OPTIMIZERS = {
    "Adam": _ADAM,
    "AdamW": _ADAM,
    "SGD": ("lr", "momentum", "dampening", "weight_decay", "nesterov"),
    "RMSprop": ("lr", "alpha", "eps", "weight_decay", "momentum", "centered"),
    "SOAP": ("lr", "betas", "eps", "weight_decay"),
}


@dataclass(frozen=True)
@with_engine_rows(_core.OPTIMIZER_SETTINGS)
class OptimizerSettings:
    """The optimiser's arguments. One that is None has the default of the torch.optim class."""

    lr: float | None = FROM_ENGINE
    momentum: float | None = FROM_ENGINE
    dampening: float | None = FROM_ENGINE
    nesterov: bool | None = FROM_ENGINE


@dataclass(frozen=True)
class MixEntry(ClusterSettings):
    """The keys that an entry of `mix` may have."""

    num_sequences: int = setting(
        1,
        integer(0, _core.MAX_ENVIRONMENTS),
        "An iteration plays this many episodes of the scenario. With 0 it only validates. "
        "Without it, `trainer.num_sequences` holds.",
    )
    weight: float = setting(
        1.0,
        number(1e-6, 1e6),
        "Each step of the scenario counts this much in the loss. Without it, a step counts 1.",
    )
    beta_discount: float = setting(
        0.0,
        parse_size,
        "The scenario's returns are discounted at this rate per second. Without it, "
        "`trainer.beta_discount` holds.",
    )
    gae_lambda: float = setting(
        1.0,
        number(0, 1),
        "The scenario's advantages decay by this factor in each second. Without it, "
        "`trainer.gae_lambda` holds.",
    )
    workload: str = setting(
        "synthetic",
        text,
        "The scenario's jobs come from this workload. What its file says of the cluster holds "
        "where the entry is silent. Without it, they come from `env.workload`.",
    )


def _mix_entry(value: object, key: str) -> Given:
    """Keeps only the written keys, because `env` supplies the others."""
    if not isinstance(value, Mapping):
        raise ValueError(f"{key} must be a group of env's settings, like {{num_executors: 10}}")
    with errors_from(key):
        entry = schema.parse(MixEntry(), value)
    return {name: entry[name] for name in (str(written).lower() for written in value)}


def _teacher(value: object, key: str) -> object:
    is_object = callable(value) or hasattr(value, "schedule")
    return value if is_object else text.convert(value, key)


@dataclass(frozen=True)
@with_engine_rows(_core.ALGORITHM_SETTINGS)
class TrainerSettings:
    trainer_cls: str = FROM_ENGINE
    device: str = adjustable(
        "auto",
        parse_device,
        "The network trains on this device. `auto` takes a GPU if there is one, unless an "
        "iteration is set to fewer than 256 rollouts.",
    )
    use_kernels: bool = adjustable(
        True,
        boolean,
        "If false, the network runs in plain libtorch instead of dagpool's own kernels.",
    )
    seed: int = setting(
        42, parse_seed, "This seed fixes the first weights, the training episodes and all sampling."
    )

    num_iterations: int = adjustable(
        200,
        _count,
        "The run ends after this many iterations. Each collects rollouts and then learns from "
        "them.",
    )
    max_minutes: float | None = adjustable(
        None,
        optional(number(0, 1e9)),
        "The run ends after the iteration that passes this many minutes, counting the time before "
        "a resumption.",
    )
    # Where these three are None, the device decides: see `defaults.ITERATION`.
    num_sequences: int | None = setting(
        None,
        _rollouts,
        "An iteration plays this many different episodes, over all ranks. The default is for each "
        "rank, and on a GPU it shrinks to what fits.",
    )
    num_rollouts: int | None = setting(
        None,
        _rollouts,
        "Each episode is played this many times, and the plays are compared with each other. So "
        "1 is only for imitation, a loss of your own, or a module that is its own critic.",
    )
    num_batches: int | None = FROM_ENGINE
    rollout_duration: int | None = setting(
        None,
        optional(parsers.milliseconds(1, _core.MAX_TIME)),
        "A rollout lasts this many ms of simulated time, instead of one episode.",
    )
    mix: tuple[Given, ...] = setting(
        (),
        sequence(_mix_entry, 0, 256),
        "Training also plays these scenarios, each written as its differences from `env`.",
    )

    beta_discount: float | None = setting(
        5e-3,
        optional(parse_size),
        "Returns are discounted at this rate per second. Giving it clears `reward_buff_cap`.",
    )
    reward_buff_cap: int | None = FROM_ENGINE
    entropy_coeff: float = FROM_ENGINE
    final_entropy_share: float = adjustable(
        0.0,
        number(0, 100),
        "The entropy coefficient moves in a straight line to this share of itself in the last "
        "iteration.",
    )
    num_epochs: int = FROM_ENGINE
    clip_range: float = FROM_ENGINE
    target_kl: float | None = FROM_ENGINE
    gae_lambda: float | None = FROM_ENGINE
    overlap: bool | None = FROM_ENGINE
    value_coeff: float = adjustable(
        0.5,
        number(0, 1e6),
        "With `gae_lambda`, the loss counts the critic's squared error with this coefficient.",
    )
    loss: Code | None = adjustable(
        None,
        optional(code),
        "A module learns from [this function](networks.md#your-own-loss) instead of the built-in "
        "loss.",
    )
    teacher: Any = adjustable(
        None,
        optional(Kind("a scheduler", _teacher)),
        "The network [imitates](training.md#imitation) this scheduler instead of learning from "
        "rewards.",
    )
    imitation_iterations: int | None = adjustable(
        None,
        optional(integer(0, 10**9)),
        "Imitation ends after this many iterations, and rewards take over. With null, it never "
        "does.",
    )
    opt_cls: str = FROM_ENGINE
    opt_kwargs: OptimizerSettings = OptimizerSettings()
    final_lr_share: float = adjustable(
        0.05,
        number(0, 100),
        "The learning rate moves in a straight line to this share of itself in the last iteration.",
    )
    max_grad_norm: float | None = FROM_ENGINE

    artifacts_dir: str = adjustable(
        "artifacts",
        text,
        "The run's files go to this folder, which must hold no other run. `artifacts` itself "
        "gets a numbered folder for each run. `--resume DIR` takes its place.",
    )
    checkpointing_freq: int = adjustable(
        50, _count, "A checkpoint is written every this many iterations."
    )
    checkpoint_minutes: float = adjustable(
        5.0,
        number(0, 1e9),
        "At most this many minutes pass between full checkpoints, unless an iteration takes "
        "longer.",
    )
    validation_freq: int = adjustable(
        10,
        _count,
        "The policy is validated every this many iterations, and before each checkpoint.",
    )
    num_validation_episodes: int = setting(
        32, integer(1, 10_000), "A validation plays this many episodes of each scenario."
    )
    validation_seed: int = setting(
        42,
        parse_seed,
        "This seed fixes those episodes, so that runs of any `seed` are judged alike.",
    )
    use_tensorboard: bool = adjustable(
        False, boolean, "If true, the metrics are also written for TensorBoard."
    )

    def reached_limit(self, num_done: int, seconds: float) -> str | None:
        """Names the setting that ends a run which has come this far, if any does."""
        if self.max_minutes is not None and seconds >= 60 * self.max_minutes and num_done > 0:
            return "max_minutes"
        return "num_iterations" if num_done >= self.num_iterations else None

    def imitates(self, num_done: int) -> bool:
        """Says whether the iteration after so many learns from the teacher."""
        last = self.imitation_iterations
        return self.teacher is not None and (last is None or num_done < last)

    def check(self) -> None:
        """Checks the rules that tie several settings together."""
        if (self.beta_discount is None) == (self.reward_buff_cap is None):
            raise ValueError(
                "give exactly one of trainer.beta_discount and trainer.reward_buff_cap"
            )
        if self.imitation_iterations and self.teacher is None:
            raise ValueError("trainer.imitation_iterations needs a trainer.teacher")
        only_imitates = self.imitates(self.num_iterations - 1)
        if self.num_rollouts == 1 and self.gae_lambda is None and not (only_imitates or self.loss):
            raise ValueError(
                "trainer.num_rollouts must be at least 2: an episode's plays are compared with "
                "each other, so with one, nothing would be learnt"
            )
        if self.gae_lambda is None and any("gae_lambda" in entry for entry in self.mix):
            raise ValueError("a gae_lambda in trainer.mix needs a trainer.gae_lambda")
        arguments = self.opt_kwargs
        for name, value in dataclasses.asdict(arguments).items():
            if value is not None and name not in OPTIMIZERS[self.opt_cls]:
                raise ValueError(
                    f"trainer.opt_kwargs.{name} is not an argument of {self.opt_cls}, "
                    f"which takes {', '.join(OPTIMIZERS[self.opt_cls])}"
                )
        if arguments.nesterov and (not arguments.momentum or arguments.dampening):
            raise ValueError("trainer.opt_kwargs.nesterov needs a momentum and no dampening")
