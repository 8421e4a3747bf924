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
from dagpool._settings.table import Settings
from dagpool._settings.user_code import with_code_beside

Change = Callable[[Settings], Settings]

_parse_defaults = optional(choice("dagpool", "spark-sched-sim"))


def _given(values: object, *path: str) -> bool:
    for key in path:
        values = values.get(key) if isinstance(values, Mapping) else None
    return not is_nothing(values)


def with_values(settings: Settings, values: object) -> Settings:
    """Sets `values`, a nested mapping, after clearing the earlier settings that they make void."""
    for new, old in (("reward_buff_cap", "beta_discount"), ("beta_discount", "reward_buff_cap")):
        if _given(values, "trainer", new):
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


@dataclass(frozen=True)
class Config:
    """The content of a configuration file, or of a dict in its place."""

    sections: object
    defaults: str | None  # This is the value of the top-level key `defaults`, if that is given.
    path: Path | None

    @staticmethod
    def read(source: Path | Mapping[str, Any] | None) -> "Config":
        path = source if isinstance(source, Path) else None
        with errors_from(path):
            content = read_yaml(path) if path else source
            if not isinstance(content, Mapping):
                return Config(content, None, path)
            by_name = {str(key).lower(): key for key in content}
            if "default" in by_name:
                raise ValueError("there is no setting default: did you mean defaults?")
            sections = dict(content)
            chosen = sections.pop(by_name.get("defaults", "defaults"), None)
            return Config(sections, _parse_defaults(chosen, "defaults"), path)

    def apply(self, settings: Settings) -> Settings:
        """Sets its values over the defaults that it chooses. An error names the file."""
        if self.defaults == "spark-sched-sim" or (self.path and not self.defaults):
            for key, (value, condition) in defaults.SPARK_SCHED_SIM.items():
                if condition is None or _given(self.sections, *condition.split(".")):
                    settings = schema.update(settings, nested(key, value))
        with errors_from(self.path):
            settings = with_values(settings, self.sections)
        return with_code_beside(settings, self.path.parent) if self.path else settings


def load_settings(file: Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Reads settings as they are written, without the defaults that follow a workload."""
    return with_overrides(Config.read(file).apply(Settings()), overrides)


def dump_settings(settings: Settings) -> str:
    """Writes every setting as YAML, which therefore means the same under any defaults."""
    return yaml.safe_dump(dataclasses.asdict(settings), sort_keys=False)
