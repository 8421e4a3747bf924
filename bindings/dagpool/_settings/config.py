"""Changes settings by what a user writes: a YAML file, a dict, or `--set` overrides."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dagpool._base import schema
from dagpool._base.parsers import choice, is_nothing, optional
from dagpool._base.text import errors_from
from dagpool._base.yaml import parse_yaml, read_yaml
from dagpool._settings import defaults
from dagpool._settings.agent import BUILT_IN
from dagpool._settings.paths import with_paths_from
from dagpool._settings.table import Settings
from dagpool._settings.user_code import with_code_beside

Change = Callable[[Settings], Settings]

_parse_defaults = optional(choice("dagpool", "spark-sched-sim"))


def _value_at(values: object, key: str) -> object:
    for part in key.split("."):
        named = values.items() if isinstance(values, Mapping) else ()
        values = next((value for name, value in named if str(name).lower() == part), None)
    return values


def _given(values: object, key: str) -> bool:
    return not is_nothing(_value_at(values, key))


def with_values(settings: Settings, values: object) -> Settings:
    """Sets `values`, a nested mapping, after clearing the earlier settings that they make void."""
    for new, old in (("reward_buff_cap", "beta_discount"), ("beta_discount", "reward_buff_cap")):
        if _given(values, f"trainer.{new}"):
            settings = schema.update(settings, {"trainer": {old: None}})

    updated = schema.update(settings, values)
    for block in ("gnn_mlp_kwargs", "policy_mlp_kwargs"):
        mlp = getattr(settings.agent, block)
        if getattr(updated.agent, block).act_cls != mlp.act_cls:
            cleared = {block: {"act_kwargs": dict.fromkeys(dataclasses.asdict(mlp.act_kwargs))}}
            settings = schema.update(settings, {"agent": cleared})
    return schema.update(settings, values)


def nested(key: str, value: object) -> object:
    """Turns `section.key` and its value into the nested mapping that `with_values` takes."""
    for part in reversed(key.strip().lower().split(".")):
        value = {part: value}
    return value


def with_overrides(settings: Settings, overrides: Sequence[str]) -> Settings:
    """Sets each `section.key=value`. An error names the override."""
    for override in overrides:
        with errors_from(f"--set {override}"):
            key, equals, source = override.partition("=")
            if not equals:
                raise ValueError("write it as section.key=value")
            # Only lists, groups and quotations go through YAML, because a path may hold ':' or '#'.
            source = source.strip()
            value = parse_yaml(source) if source.startswith(("[", "{", "'", '"')) else source
            settings = with_values(settings, nested(key, value))
    return settings


def with_each(settings: Settings, values: Mapping[str, object]) -> Settings:
    """Sets values by their dotted keys."""
    for key, value in values.items():
        settings = schema.update(settings, nested(key, value))
    return settings


def stored_settings(sections: object) -> Settings:
    """Reads the settings that a run has stored."""
    lacking = {key: own for key, own in defaults.SPARK_SCHED_SIM.items() if key != "env.dataset"}
    return with_values(with_each(Settings(), lacking), sections)


@dataclass(frozen=True)
class Config:
    """The content of a configuration file, or of a dict in its place."""

    sections: object
    is_spark_sched_sims: bool
    path: Path | None

    @staticmethod
    def read(source: Path | Mapping[str, Any] | None) -> "Config":
        path = source if isinstance(source, Path) else None
        with errors_from(path):
            return Config.of(read_yaml(path) if path else source, path)

    @staticmethod
    def of(content: object, path: Path | None) -> "Config":
        if not isinstance(content, Mapping):
            return Config(content, False, path)
        if _given(content, "default"):
            raise ValueError("there is no setting default: did you mean defaults?")
        sections = {key: value for key, value in content.items() if str(key).lower() != "defaults"}
        # Its files must name both classes, and ours have no reason to name that agent.
        names_agent = str(_value_at(content, "agent.agent_cls")).lower() == BUILT_IN.lower()
        is_theirs = names_agent and _given(content, "trainer.trainer_cls")
        chosen = _parse_defaults(_value_at(content, "defaults"), "defaults")
        return Config(sections, chosen == "spark-sched-sim" if chosen else is_theirs, path)

    def content(self) -> dict[str, Any]:
        """Returns what `of` makes the same from."""
        sections = self.sections if isinstance(self.sections, Mapping) else {}
        return {
            "defaults": "spark-sched-sim" if self.is_spark_sched_sims else "dagpool",
            **sections,
        }

    def apply(self, settings: Settings) -> Settings:
        """Sets its values over the defaults that it chooses."""
        if self.is_spark_sched_sims:
            cleared = defaults.SPARK_SCHED_SIM_CLEARS.items()
            settings = with_each(settings, defaults.SPARK_SCHED_SIM)
            settings = with_each(
                settings, {key: None for key, by in cleared if _given(self.sections, by)}
            )
        return self.apply_given(settings)

    def apply_given(self, settings: Settings) -> Settings:
        """Sets only the values that it has. An error names the file."""
        with errors_from(self.path):
            settings = with_values(settings, self.sections)
        if self.path is None:
            return settings
        folder = self.path.resolve().parent
        return with_code_beside(with_paths_from(settings, folder), folder)


def load_settings(file: Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Reads settings as they are written, without the defaults that follow a workload."""
    return with_overrides(Config.read(file).apply(Settings()), overrides)


def dump_settings(settings: Settings) -> str:
    """Writes every setting as YAML."""
    return yaml.safe_dump({"defaults": "dagpool", **dataclasses.asdict(settings)}, sort_keys=False)
