"""A scheduler of any kind, in the one form in which the engine is asked to play it."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from dagpool import _core
from dagpool._base.files import version_of
from dagpool._schedulers.model import AnyModel, Model
from dagpool._schedulers.rules import DECIMA_SCALES, RulePolicy, SchedulePolicy
from dagpool._settings.agent import NetworkSettings


class Wrapper(NamedTuple):
    """A rule that makes the scheduler inside it follow a signal."""

    name: str
    parameters: Mapping[str, float]

    def text(self) -> str:
        return f"{self.name}:{parameters_text(self.parameters)}"


def parameters_text(parameters: Mapping[str, float]) -> str:
    return ",".join(f"{key}={value:g}" for key, value in parameters.items())


@dataclass(frozen=True)
class SchedulerSpec:
    """Describes a native scheduler, so that it can be made for any pool of threads."""

    heuristic: str | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    model: "AnyModel | None" = None
    greedy: bool = False
    # This is the model's file, with the version that was read.
    source: tuple[Path, tuple[int, ...]] | None = None
    # This is a function of a packed observation, a torch module, or an object with `schedule`.
    code: Any = None
    wrapper: Wrapper | None = None
    search: Mapping[str, float] | None = None  # A search with these parameters goes round it all.

    @property
    def needs_signal(self) -> bool:
        return bool(self.wrapper or (self.model and self.model.network.waits))

    @property
    def outer_parameters(self) -> Mapping[str, float]:
        """Those of its wrapper if it has one, and else its own."""
        return self.wrapper.parameters if self.wrapper else self.parameters

    def alternatives(
        self, env: _core.EnvConfig, with_weights: bool = False
    ) -> list["SchedulerSpec"]:
        """Returns it with each setting on the grid of its outer parameters, if it has any."""
        wrapper = self.wrapper.name if self.wrapper else "weight" if self.needs_signal else None
        if wrapper == "weight" and not with_weights:
            return []
        if wrapper:
            return [
                replace(self, wrapper=Wrapper(wrapper, each))
                for each in _core.wrapper_grid(wrapper, env)
            ]
        grid = _core.tuning_grid(self.heuristic, env) if self.heuristic else []
        return [replace(self, parameters=each) for each in grid]

    @property
    def scenario(self) -> Mapping[str, Any]:
        """The settings of `env` that its model was trained under, as far as that records them."""
        own = dict((self.model and self.model.scenario) or {})
        if self.wrapper and self.wrapper.name == "weight":  # It would be judged by another one.
            own.pop("signal_weight", None)
        return own

    @property
    def has_schedule(self) -> bool:
        """Whether it is given one observation at a time, and so may remember its episode."""
        return callable(getattr(self.code, "schedule", None))

    @property
    def has_scores(self) -> bool:
        is_module = is_module_class(type(self.code)) and not self.has_schedule
        return not self.search and (self.model is not None or is_module)

    def files_read(self) -> list[Path]:
        """A user's code may use any of the loaded modules."""
        modules = list(sys.modules.values()) if self.runs_users_code else []
        files = (vars(module).get("__file__") for module in filter(inspect.ismodule, modules))
        return [Path(file) for file in (self.source and self.source[0], *files) if file]

    def is_outdated(self) -> bool:
        return self.source is not None and version_of(self.source[0]) != self.source[1]

    @property
    def runs_python(self) -> bool:
        return self.code is not None or not isinstance(self.model, Model | None)

    @property
    def runs_users_code(self) -> bool:
        return self.runs_python or bool(self.model and self.model.network.own_features)

    def torch_threads(self, pool: _core.ThreadPool) -> int | None:
        """A module has all the threads to itself. In our libtorch network, ours share the work."""
        return None if self.heuristic else pool.size if self.runs_python else 1

    def on(self, pool: _core.ThreadPool) -> _core.Scheduler:
        inner = self._unwrapped(pool)
        inner = _core.make_wrapper(*self.wrapper, inner) if self.wrapper else inner
        return _core.make_search(self.search, inner) if self.search else inner

    def _unwrapped(self, pool: _core.ThreadPool) -> _core.Scheduler:
        if self.heuristic is not None:
            return _core.make_heuristic(self.heuristic, self.parameters)
        network = self.model.on_cpu(pool) if self.model else _core.python_network(self._policy())
        network.set_greedy(self.greedy)
        return network

    def _policy(self) -> object:
        if self.has_schedule:
            return SchedulePolicy(self.code)
        if not is_module_class(type(self.code)):
            return RulePolicy(self.code)
        from dagpool._schedulers.module_policy import ModulePolicy  # Rules do without its torch.

        network = getattr(self.code, "network", None)
        scales = network.scales() if isinstance(network, NetworkSettings) else DECIMA_SCALES
        return ModulePolicy(self.code, scales)


def is_module_class(cls: type[Any]) -> bool:
    """Only a program that has imported torch can have one."""
    return (torch := sys.modules.get("torch")) is not None and issubclass(cls, torch.nn.Module)
