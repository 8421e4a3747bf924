"""Puts a command's settings together from the defaults, the workload and what the user wrote."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base import schema
from dagpool._settings import defaults
from dagpool._settings.config import Change, Config, with_values
from dagpool._settings.table import Settings
from dagpool._settings.trainer import PPO_ONLY
from dagpool._settings.user_code import with_code_given_again
from dagpool._workloads.find import find_workload_file
from dagpool._workloads.summary import feature_scales


def resolve_settings(change: Change, workload: object, *, training: bool) -> Settings:
    """Applies `change` to the defaults that suit the workload, and checks the result."""
    env = _with_workload(change(Settings()), workload).env
    base = Settings()
    if file := find_workload_file(env.workload_name):
        base = with_values(base, {"env": defaults.env_defaults(file, env.arrivals)})
        if training:
            beta = defaults.beta_discount(file._native, change(base).env)
            scales = feature_scales(file._native)
            base = with_values(base, {"trainer": {"beta_discount": beta}, "agent": scales})
    if training and env.cost_function is not None:  # It is paid only at the episode's end.
        base = with_values(base, {"trainer": {"beta_discount": 0}})
    return finish_settings(change(base), workload)


def _with_workload(settings: Settings, workload: object) -> Settings:
    return settings if workload is None else with_values(settings, {"env": {"workload": workload}})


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
    change: Change = lambda settings: settings  # This comes after the source, as `--set` does.
    # A sweep's step leaves a resumed run alone, and keeps the defaults that it was written for.
    is_of_sweep: bool = False

    @functools.cached_property
    def _config(self) -> Config:
        """The file is read once, because it may be a pipe, and only if the run needs it."""
        return Config.read(self.source)

    def _resolve(self, config: Config) -> Settings:
        return resolve_settings(
            lambda base: self.change(config.apply(base)), self.workload, training=True
        )

    @functools.cached_property
    def new_settings(self) -> Settings:
        plain = self._resolve(self._config)
        if self.is_of_sweep or self._config.path or self._config.defaults:
            return plain
        return self._with_quick_learning(plain)

    def _with_quick_learning(self, plain: Settings) -> Settings:
        """Returns `plain` itself if the user has said how to learn, or the critic does not suit."""
        if plain.env.objective != "duration" or plain.env.cost_function:
            return plain
        quick = defaults.quick_learning(plain.trainer.beta_discount or 0)
        # A value that the user has set differs from one of these two, whatever it is.
        for base in (Settings(), with_values(Settings(), quick)):
            before, after = map(schema.values_of, (base, self.change(self._config.apply(base))))
            changed = {key for key, value in after.items() if value != before[key]}
            if any(not key.startswith("env.") for key in changed - defaults.NOT_ABOUT_LEARNING):
                return plain
        return with_values(plain, quick)

    def resumed_settings(self, saved: Settings) -> Settings:
        """A resumed run keeps its settings against a file, but a dict or `change` applies."""
        saved = with_code_given_again(saved, lambda: self.change(self._config.apply(Settings())))
        if self.is_of_sweep:
            return saved
        if isinstance(self.source, Mapping):
            saved = with_values(saved, self._config.sections)
        return finish_settings(self.change(saved), self.workload)

    def defaults_note(self) -> str | None:
        """Says where a new run differs because its file did not choose whose defaults it takes."""
        if self._config.defaults or not self._config.path:
            return None
        taken = schema.values_of(self.new_settings)
        ours = schema.values_of(
            self._resolve(dataclasses.replace(self._config, defaults="dagpool"))
        )
        unused = PPO_ONLY if self.new_settings.trainer.trainer_cls != "PPO" else ()
        lines = [
            f"  {key}: {defaults.default_text(key, taken[key])} "
            f"(dagpool's default is {defaults.default_text(key, ours[key])})"
            for key in defaults.SPARK_SCHED_SIM
            if taken[key] != ours[key] and key.removeprefix("trainer.") not in unused
        ]
        if not lines:
            return None
        head = f"{self.source} does not choose its defaults, so it takes spark-sched-sim's:"
        cure = "Add `defaults: dagpool` to it, or `defaults: spark-sched-sim` to keep these."
        return "\n".join([f"dagpool: note: {head}", *lines, cure])
