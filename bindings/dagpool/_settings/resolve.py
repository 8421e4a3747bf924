"""Puts a command's settings together: the defaults, then the workload's, then the user's."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base import schema
from dagpool._settings import defaults
from dagpool._settings.agent import NetworkSettings
from dagpool._settings.config import Change, Config, with_each, with_values
from dagpool._settings.table import Settings, is_same
from dagpool._settings.user_code import CODE_KEYS, with_code_given_again
from dagpool._workloads.find import find_workload_file

_PLACES = ("env.workload", "env.query_dir", "trainer.artifacts_dir")
_FOLDER = re.compile(r"(?:^|(?<=@))/[^@]*(?=/)")


def resolve_settings(
    change: Change, workload: object, *, training: bool, scenario: Mapping[str, Any] | None = None
) -> Settings:
    """Applies `change` to the defaults that suit the workload, and checks the result.

    `scenario` has the settings of `env` that a model was trained under. A workload's come later.
    """
    return finish_settings(_layered(change, workload, training, scenario), workload)


def _layered(
    change: Change, workload: object, training: bool, scenario: Mapping[str, Any] | None = None
) -> Settings:
    base = with_values(Settings(), {"env": scenario})
    asked = _with_workload(change(base), workload)
    if file := find_workload_file(asked.env.workload_name):
        env = defaults.with_file_defaults(base.env, file, lambda own: change(Settings(env=own)).env)
        base = with_values(Settings(env=env), defaults.learning_defaults(file) if training else {})
    if training:
        base = with_each(base, _what_cannot_serve(asked))
    return change(base)


def _what_cannot_serve(asked: Settings) -> dict[str, object]:
    """Replaces the defaults that cannot work with these settings."""
    objectives = {
        asked.env.objective,
        *(entry.get("objective", "duration") for entry in asked.trainer.mix),
    }
    changes: dict[str, object] = {}
    if asked.agent.is_module or asked.env.cost_function or objectives != {"duration"}:
        changes["trainer.gae_lambda"] = None
    if asked.trainer.num_rollouts == 1:  # The built-in critic compares the rollouts.
        changes["trainer.gae_lambda"] = None
    if objectives & {"weighted", "tardiness", "squared"} and not asked.agent.state_dict_path:
        changes["agent.architecture"] = "objectives"  # No other sees importance, deadlines or ages.
    if asked.agent.is_module:  # DecimaNetwork reads this, and it cannot be flat.
        changes["agent.architecture"] = "decima"
    if asked.env.cost_function:  # It is paid only at the episode's end.
        changes["trainer.beta_discount"] = 0
    return changes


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

    @functools.cached_property
    def _config(self) -> Config:
        """The file is read once, because it may be a pipe."""
        return Config.read(self.source)

    @property
    def file_content(self) -> dict[str, Any] | None:
        """What a checkpoint keeps of the file."""
        return _without_places(self._config.content()) if self._config.path else None

    @functools.cached_property
    def new_settings(self) -> Settings:
        return resolve_settings(
            lambda base: self.change(self._config.apply(base)), self.workload, training=True
        )

    @property
    def names_architecture(self) -> bool:
        """Says whether the user has written one, be it the default."""
        bases = (with_each(Settings(), {"agent.architecture": own}) for own in ("flat", "decima"))
        first, second = (self.change(self._config.apply_given(base)) for base in bases)
        return first.agent.architecture == second.agent.architecture

    @property
    def file(self) -> Path | None:
        """The configuration file, unless it cannot be read again, as a pipe cannot."""
        return self.source if isinstance(self.source, Path) and self.source.is_file() else None

    def resumed_settings(self, saved: Settings, file_then: object) -> Settings:
        """Applies all that is new. `file_then` is the content that the run has last read."""
        config = self._config
        wanted = with_code_given_again(saved, lambda: self.change(config.apply(Settings())))
        if config.path is None:
            wanted = config.apply_given(wanted)
        elif file_then is None:
            self._check_file_agrees(wanted)
        else:
            wanted = with_each(wanted, self._edits(wanted, Config.of(file_then, config.path)))
        wanted = self.change(wanted)
        if saved.agent.state_dict_path:  # That model's network has replaced the one asked for.
            network = {
                own.name: getattr(saved.agent, own.name)
                for own in dataclasses.fields(NetworkSettings)
            }
            wanted = dataclasses.replace(wanted, agent=dataclasses.replace(wanted.agent, **network))
        return finish_settings(wanted, self.workload)

    def _edits(self, saved: Settings, then: Config) -> dict[str, Any]:
        """A key that is gone returns to its default. A new one counts even if it is the default."""
        workload = self.workload or saved.env.workload_name
        now = Config.of(self.file_content, then.path)
        edits: dict[str, Any] = {}
        for read in (
            lambda own: own.apply_given(saved),
            lambda own: _layered(own.apply, workload, True),
        ):
            before, after, values = (
                schema.values_of(read(own)) for own in (then, now, self._config)
            )
            edits |= {key: values[key] for key in values if before[key] != after[key]}
        return edits

    def _check_file_agrees(self, saved: Settings) -> None:
        """An older checkpoint cannot tell an edit of the file from what `--set` has overridden."""
        kept, read = (
            schema.values_of(self.change(own)) for own in (saved, self._config.apply_given(saved))
        )
        is_replaced = ("agent.",) if saved.agent.state_dict_path else ()
        for key in kept.keys() - {*CODE_KEYS, *_PLACES}:
            if not is_same(key, kept[key], read[key]) and not key.startswith(is_replaced):
                raise ValueError(
                    f"{key} is {kept[key]} in this run, and {read[key]} in {self.source}: "
                    "say with --set which you mean"
                )


def _without_places(content: Any) -> Any:
    """Replaces the folders of absolute paths by digests, which still show a change."""
    if isinstance(content, Mapping):
        return {key: _without_places(value) for key, value in content.items()}
    if isinstance(content, list):
        return list(map(_without_places, content))
    if not isinstance(content, str):
        return content
    return _FOLDER.sub(lambda found: hashlib.sha256(found[0].encode()).hexdigest()[:16], content)
