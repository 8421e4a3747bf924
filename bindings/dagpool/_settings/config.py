"""Puts the settings together: the defaults, the workload's, a YAML file, and then `--set`."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from dagpool._base import parsers, schema
from dagpool._base.text import blaming
from dagpool._base.yaml import parse_yaml, read_yaml
from dagpool._settings import defaults
from dagpool._settings.table import Settings
from dagpool._workloads.find import find_workload_file
from dagpool._workloads.summary import feature_scales

Change = Callable[[Settings], Settings]

# What a file means where it is silent: the same as in spark-sched-sim, not our tuned defaults.
_FILE_DEFAULTS = {
    "entropy_coeff": 0,
    "clip_range": 0.2,
    "target_kl": 0.01,
    "num_epochs": 10,
    "num_batches": 3,
}


def _given(values: object, *path: str) -> bool:
    for key in path:
        values = values.get(key) if isinstance(values, Mapping) else None
    return not parsers.is_nothing(values)


def with_values(settings: Settings, values: object) -> Settings:
    """Sets `values`, after clearing the earlier settings that they make void."""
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


def _apply_file(settings: Settings, values: object) -> Settings:
    # More of what silence means in spark-sched-sim's files.
    implied: dict[str, Any] = {"trainer": _FILE_DEFAULTS}
    if _given(values, "env", "mean_time_limit"):
        implied["env"] = {"job_arrival_cap": None}
    if _given(values, "agent", "gnn_mlp_kwargs", "act_cls"):
        implied["agent"] = {"gnn_mlp_kwargs": {"act_kwargs": {"negative_slope": None}}}
    return with_values(schema.update(settings, implied), values)


def nested(key: str, value: object) -> object:
    """From `section.key` to the groups that `with_values` takes."""
    for part in reversed(key.strip().lower().split(".")):
        value = {part: value}
    return value


def _parse_override(override: str) -> object:
    key, equals, source = override.partition("=")
    if not equals:
        raise ValueError("write it as section.key=value")
    # Only lists and groups go through YAML: a path may hold ':' or '#'.
    source = source.strip()
    return nested(key, parse_yaml(source) if source.startswith(("[", "{", "'", '"')) else source)


def changes(file: Path | None = None, overrides: Sequence[str] = ()) -> Change:
    """Raises ValueError, naming the file or the override, at the first wrong key or value."""
    with blaming(file):
        values = None if file is None else read_yaml(file)  # once, for it may be a pipe

    def change(settings: Settings) -> Settings:
        if file is not None:
            with blaming(file):
                settings = _apply_file(settings, values)
        for override in overrides:
            with blaming(f"--set {override}"):
                settings = with_values(settings, _parse_override(override))
        return settings

    return change


def load_settings(
    file: Path | None = None, overrides: Sequence[str] = (), base: Settings | None = None
) -> Settings:
    return changes(file, overrides)(base or Settings())


def resolve_settings(change: Change, workload: object, *, training: bool) -> Settings:
    """The finished settings of a new run: `change` over the defaults that suit its workload."""
    env = _with_workload(change(Settings()), workload).env
    base = Settings()
    if file := find_workload_file(env.workload_name):
        base = with_values(base, {"env": defaults.env_defaults(file, env.arrivals)})
        if training:
            beta = defaults.beta_discount(file._native, change(base).env)
            scales = feature_scales(file._native)
            base = with_values(base, {"trainer": {"beta_discount": beta}, "agent": scales})
    return finish_settings(change(base), workload)


def _with_workload(settings: Settings, workload: object) -> Settings:
    return settings if workload is None else with_values(settings, {"env": {"workload": workload}})


def finish_settings(settings: Settings, workload: object) -> Settings:
    """Puts in the workload that was named apart from the settings, if any, and checks the whole."""
    settings = _with_workload(settings, workload)
    if not settings.env.has_end:
        raise ValueError("episodes need an end: set env.job_arrival_cap or env.mean_time_limit")
    return settings


def dump_settings(settings: Settings) -> str:
    """YAML that `load_settings` reads back as the same settings."""
    return yaml.safe_dump(dataclasses.asdict(settings), sort_keys=False)
