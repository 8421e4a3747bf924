"""Parses what a user writes into a `Given`: a YAML file, a dict, or `--set` overrides."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from dagpool._base import schema
from dagpool._base.code import beside
from dagpool._base.parsers import choice, optional
from dagpool._base.schema import Given
from dagpool._base.text import errors_from
from dagpool._base.yaml import parse_yaml, read_yaml
from dagpool._settings import defaults
from dagpool._settings.agent import BUILT_IN
from dagpool._settings.paths import with_paths_from
from dagpool._settings.recipes import find_recipe
from dagpool._settings.table import DEFAULTS, Settings
from dagpool._settings.user_code import code_in

_parse_defaults = optional(choice("dagpool", "spark-sched-sim"))


def parse_values(values: object) -> Given:
    """Parses a nested mapping of the sections `trainer`, `agent` and `env`."""
    given = schema.parse(Settings(), values)
    kinds_of_return = ("trainer.reward_buff_cap", "trainer.beta_discount")
    if any(given.get(key) is not None for key in kinds_of_return):  # One clears the other.
        return dict.fromkeys(kinds_of_return) | given
    return given


def parse_dotted(values: Mapping[str, object]) -> Given:
    """Parses values by keys such as `section.key`, each laid over those before it."""
    layers = []
    for key, value in values.items():
        for part in reversed(key.strip().lower().split(".")):
            value = {part: value}
        layers.append(parse_values(value))
    return merged(*layers)


def split_override(override: str) -> tuple[str, object]:
    """Returns the key and the unparsed value of `section.key=value`."""
    with errors_from(f"--set {override}"):
        key, equals, source = override.partition("=")
        if not equals:
            raise ValueError("write it as section.key=value")
        # Only lists, groups and quotations go through YAML, because a path may hold ':' or '#'.
        source = source.strip()
        return key, parse_yaml(source) if source.startswith(("[", "{", "'", '"')) else source


def parse_overrides(overrides: Sequence[str]) -> Given:
    """Parses each `section.key=value`. An error names the override."""
    layers = []
    for override in overrides:
        key, value = split_override(override)
        with errors_from(f"--set {override}"):
            layers.append(parse_dotted({key: value}))
    return merged(*layers)


def merged(*layers: Given) -> Given:
    """Lays each over those before it. Another activation clears the earlier one's arguments."""
    result: Given = {}
    for layer in layers:
        for key in ("agent.gnn_mlp_kwargs.act_cls", "agent.policy_mlp_kwargs.act_cls"):
            is_other = key in layer and layer[key] != result.get(key, DEFAULTS[key])
            group = key.removesuffix("cls")  # This starts the keys of `act_kwargs` too.
            if is_other and any(own.startswith(group) for own in result):
                result |= dict.fromkeys(own for own in DEFAULTS if own.startswith(group))
        result |= {key: schema.overridden(result.get(key), value) for key, value in layer.items()}
    return result


def with_given(settings: Settings, *layers: Given) -> Settings:
    return schema.replace(settings, merged(schema.values_of(settings), *layers))


def with_values(settings: Settings, values: object) -> Settings:
    return with_given(settings, parse_values(values))


@dataclass(frozen=True)
class Config:
    """A configuration file, or a dict in its place."""

    given: Given
    implied: Given  # These are spark-sched-sim's defaults, if the file is one of its.
    content: dict[str, Any]  # This is unparsed, and `of` makes the same from it.
    path: Path | None

    @staticmethod
    def read(source: Path | Mapping[str, Any] | None) -> "Config":
        path = find_recipe(source) if isinstance(source, Path) else None
        with errors_from(path):
            return Config.of(read_yaml(path) if path else source, path)

    @staticmethod
    def of(content: Any, path: Path | None) -> "Config":
        is_group = isinstance(content, Mapping)
        sections = {str(key).lower(): content[key] for key in content} if is_group else {}
        if "default" in sections:
            raise ValueError("there is no setting default: did you mean defaults?")
        chosen = _parse_defaults(sections.pop("defaults", None), "defaults")
        given = parse_values(sections if is_group else content)
        if path:
            folder = path.resolve().parent
            given = with_paths_from(given, folder)
            given |= parse_dotted({key: beside(own, folder) for key, own in code_in(given).items()})
        # Its files must name both classes, and ours have no reason to name that agent.
        looks_foreign = given.get("agent.agent_cls") == BUILT_IN and "trainer.trainer_cls" in given
        chosen = chosen or ("spark-sched-sim" if looks_foreign else "dagpool")
        implied = {} if chosen == "dagpool" else parse_dotted(defaults.spark_sched_sims(given))
        return Config(given, implied, {"defaults": chosen, **sections}, path)


def load_settings(file: Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Reads settings as they are written, without the defaults that follow a workload."""
    config = Config.read(file)
    return with_given(Settings(), config.implied, config.given, parse_overrides(overrides))


def stored_settings(sections: object) -> Settings:
    """Reads the settings that a run has stored."""
    lacking = {key: own for key, own in defaults.SPARK_SCHED_SIM.items() if key != "env.dataset"}
    given = parse_values(sections)
    if "trainer.seed" in given:  # Before format 4, that fixed the validation episodes too.
        lacking["trainer.validation_seed"] = given["trainer.seed"]
    return with_given(Settings(), parse_dotted(lacking), given)


def dump_settings(settings: Settings) -> str:
    """Writes every setting as YAML."""
    return yaml.safe_dump({"defaults": "dagpool", **dataclasses.asdict(settings)}, sort_keys=False)
