"""The `agent` section of the settings: the shape of the policy network."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from dagpool import _core
from dagpool._base.code import Code, code
from dagpool._base.parsers import Kind, boolean, choice, integer, number, optional, sequence, text
from dagpool._base.schema import adjustable, setting

_width = integer(1, _core.MAX_WIDTH)

# Each activation has the one argument that it takes, if any.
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
class ActivationSettings:
    inplace: bool | None = setting(
        None,
        optional(boolean),
        "This is accepted for the sake of spark-sched-sim's files, and has no effect.",
    )
    negative_slope: float | None = setting(
        None,
        optional(number(-1e6, 1e6)),
        "`LeakyReLU` has this slope below 0. With null, it is 0.01, as in torch.",
    )
    alpha: float | None = setting(
        None,
        optional(number(-1e6, 1e6)),
        "`ELU` scales its negative part by this. With null, it is 1, as in torch.",
    )
    approximate: str | None = setting(
        None, optional(choice("tanh")), "`GELU` uses this approximation. With null, it is exact."
    )


@dataclass(frozen=True)
class MlpSettings:
    """The shape of a multi-layer perceptron."""

    hid_dims: tuple[int, ...] = setting(
        (64, 64),
        sequence(_width, 0, _core.MAX_HIDDEN_LAYERS),
        "The hidden layers have these widths, each in the range of `embed_dim`.",
    )
    act_cls: str = setting(
        "Tanh",
        choice(*ACTIVATIONS),
        "This activation follows each hidden layer. Choosing another one clears `act_kwargs`.",
    )
    act_kwargs: ActivationSettings = ActivationSettings()

    def native(self, key: str) -> _core.MlpSpec:
        arguments = self.act_kwargs
        for name, value in dataclasses.asdict(arguments).items():
            if value is not None and name not in ("inplace", ACTIVATIONS[self.act_cls]):
                raise ValueError(f"{key}.act_kwargs.{name} is not an argument of {self.act_cls}")
        kind = "GELUTanh" if arguments.approximate else self.act_cls
        given, default = (
            (arguments.alpha, 1.0) if self.act_cls == "ELU" else (arguments.negative_slope, 0.01)
        )  # These are the defaults of torch.nn.
        return _core.MlpSpec(
            self.hid_dims, getattr(_core.ActivationKind, kind), default if given is None else given
        )


@dataclass(frozen=True)
class NetworkSettings:
    """The part of the agent's settings that a model file records."""

    embed_dim: int = setting(
        16, _width, "The embedding of a stage, a job or the cluster has this many numbers."
    )
    gnn_mlp_kwargs: MlpSettings = MlpSettings(
        (32, 16), "LeakyReLU", ActivationSettings(negative_slope=0.2)
    )
    policy_mlp_kwargs: MlpSettings = MlpSettings((32, 16))
    architecture: str = setting(
        "flat",
        choice(*_core.Variant.__members__),
        "`decima` is the network of Decima's paper, `extended` gives it further features, "
        "`objectives` also shows it each job's importance, deadline and age, and `relative` has "
        "features that do not depend on the unit of time. `flat` scores the schedulable stages "
        "alone, so it has no use for `embed_dim` and `gnn_mlp_kwargs`. `classes` and `dispatch` "
        "are flat too, and are the defaults with several classes and in dispatching.",
    )
    num_tasks_scale: float = setting(
        200.0, number(1, 1e9), "The features measure a stage's tasks against this typical number."
    )
    work_scale: float = setting(
        1e5,
        number(1, 1e18),
        "The features measure a stage's work against this typical number of ms.",
    )
    own_features: tuple[str, ...] = setting(
        (),
        sequence(text, 0, _core.MAX_OWN_FEATURES),
        "These are the names of what `feature_function` returns. Training fills them in.",
    )
    waits: bool = setting(
        False,
        boolean,
        "A flat network also reads [a signal and its weight](signals.md#training), and may wait. "
        "That is the default where `env.signal_weight` is above 0.",
    )

    @property
    def is_flat(self) -> bool:
        return _core.is_flat(getattr(_core.Variant, self.architecture))

    def native(
        self, fill: Callable[[_core.ObservationBatch], None] | None = None
    ) -> _core.Architecture:
        """`fill` sets the columns of its own features. Without it, the result only has shapes."""
        return _core.Architecture(
            self.embed_dim,
            self.gnn_mlp_kwargs.native("agent.gnn_mlp_kwargs"),
            self.policy_mlp_kwargs.native("agent.policy_mlp_kwargs"),
            getattr(_core.Variant, self.architecture),
            self.scales(),
            _core.OwnFeatures(len(self.own_features), fill),
            self.waits,
        )

    def scales(self) -> _core.FeatureScales:
        return _core.FeatureScales(self.num_tasks_scale, self.work_scale)


# A model file that records less than these means the network of Decima's paper.
DECIMA = NetworkSettings(architecture="decima", policy_mlp_kwargs=MlpSettings())
BUILT_IN = "DecimaScheduler"


def _agent_class(value: object, key: str) -> Code | None:
    if isinstance(value, str) and value.lower() == BUILT_IN.lower():
        return BUILT_IN
    return code.convert(value, key)


def _keywords(value: object, _key: str) -> dict[str, Any] | None:
    try:
        return json.loads(json.dumps(dict(value))) if isinstance(value, Mapping) else None
    except (TypeError, ValueError):
        return None


@dataclass(frozen=True)
class AgentSettings(NetworkSettings):
    agent_cls: Code = adjustable(
        BUILT_IN,
        Kind(f"{BUILT_IN}, or {code.accepts}", _agent_class),
        "The network is the built-in one, or [a torch module of your own](networks.md).",
    )
    agent_kwargs: dict[str, Any] | None = setting(
        None,
        optional(Kind("a group of numbers, texts and lists", _keywords)),
        "The class of a module is called with these keywords.",
    )
    feature_function: Code | None = adjustable(
        None,
        optional(code),
        "A built-in network also reads [the features that this function returns]"
        "(features.md#your-own-features).",
    )
    state_dict_path: str | None = setting(
        None,
        optional(text),
        "Training starts from the model in this file, or from `pretrained`. The model's "
        "scales and widths replace those of this section, and so do its activations if it records "
        "them. An `architecture` that you set must be the model's.",
    )

    @property
    def is_module(self) -> bool:
        return self.agent_cls != BUILT_IN
