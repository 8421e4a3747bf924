"""Puts a command's settings together: the defaults, then the workload's, then the user's."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagpool._base.schema import Given, update
from dagpool._settings import defaults
from dagpool._settings.config import Config, merged, parse_dotted, with_given
from dagpool._settings.env import EnvSettings
from dagpool._settings.table import Settings
from dagpool._workloads.find import find_workload_file

_LAMBDA_WITH_SIGNAL = 0.98


def resolve_settings(
    given: Given, workload: object, *, training: bool, scenario: object = None
) -> Settings:
    """Lays what is given over the defaults that suit it, and checks the result.

    `scenario` has the settings of `env` that a model was trained under. A workload's come later.
    """
    return finish_settings(over_defaults(given, workload, training, scenario), workload)


def over_defaults(
    given: Given, workload: object, training: bool, scenario: object = None
) -> Settings:
    base = update(Settings(), {"env": scenario})
    asked = _with_workload(with_given(base, given), workload)
    learning: dict[str, object] = {}
    if file := find_workload_file(asked.env.workload_name):
        of_env = {key.removeprefix("env."): given[key] for key in given if key.startswith("env.")}
        base = Settings(env=defaults.with_file_defaults(base.env, file, of_env))
        learning = defaults.learning_defaults(file) if training else {}
    if training:
        learning |= _what_cannot_serve(with_given(base, given))
    return with_given(base, parse_dotted(learning), given)


def _what_cannot_serve(asked: Settings) -> dict[str, object]:
    """Replaces the defaults that cannot work with these settings."""
    trainer, agent, env = asked.trainer, asked.agent, asked.env
    objectives = {env.objective, *(entry.get("objective", "duration") for entry in trainer.mix)}
    changes: dict[str, object] = {}
    if agent.is_module or env.cost_function or objectives != {"duration"}:
        changes["trainer.gae_lambda"] = None
    if trainer.num_rollouts == 1:  # The built-in critic compares the rollouts.
        changes["trainer.gae_lambda"] = None
    if env.classes_on_offer and not agent.state_dict_path:
        changes["agent.architecture"] = _flat_architecture(env)
    if env.rules == "dispatch" and objectives == {"makespan"}:  # It is known only at the end.
        changes["trainer.beta_discount"] = 0
    if objectives & {"weighted", "tardiness", "squared"} and not agent.state_dict_path:
        changes["agent.architecture"] = "objectives"  # No other sees importance, deadlines or ages.
    if env.signal_weight or any(entry.get("signal_weight") for entry in trainer.mix):
        changes["trainer.beta_discount"] = 0  # On the deposits, it would speak against waiting.
        changes["trainer.gae_lambda"] = changes.get("trainer.gae_lambda", _LAMBDA_WITH_SIGNAL)
        if agent.is_flat and not (agent.state_dict_path or agent.is_module):
            changes["agent.waits"] = True  # It then sees importance, deadlines and ages too.
            if changes.get("agent.architecture") == "objectives":
                changes["agent.architecture"] = _flat_architecture(env)
    if agent.is_module:  # DecimaNetwork reads this, and it cannot be flat.
        changes["agent.architecture"] = "decima"
    if env.cost_function:  # It is paid only at the episode's end.
        changes["trainer.beta_discount"] = 0
    return changes


def _flat_architecture(env: EnvSettings) -> str:
    return "dispatch" if env.rules == "dispatch" else "classes" if env.classes_on_offer else "flat"


def _with_workload(settings: Settings, workload: object) -> Settings:
    return settings if workload is None else update(settings, {"env": {"workload": workload}})


def finish_settings(settings: Settings, workload: object) -> Settings:
    """Puts in the workload that was named apart from the settings, if any, and checks the whole."""
    settings = _with_workload(settings, workload)
    if not settings.env.has_end:
        raise ValueError("episodes need an end: set env.job_arrival_cap or env.mean_time_limit")
    return settings


@dataclass(frozen=True)
class TrainRequest:
    """What a user asks of a training run, before it is known whether that starts or resumes."""

    source: Path | Mapping[str, Any] | None  # A run can start in a `--resume` folder only with one.
    workload: object = None
    overrides: Given = field(default_factory=dict)  # These come after the source.

    @functools.cached_property
    def config(self) -> Config:
        """The file is read once, because it may be a pipe."""
        return Config.read(self.source)

    @property
    def given(self) -> Given:
        return merged(self.config.given, self.overrides)

    @functools.cached_property
    def new_settings(self) -> Settings:
        given = merged(self.config.implied, self.given)
        return resolve_settings(given, self.workload, training=True)
