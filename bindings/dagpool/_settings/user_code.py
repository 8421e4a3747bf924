"""The settings that may hold a user's code. A run's files record its name, but never import it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dagpool import _core
from dagpool._base import schema
from dagpool._base.code import beside, find_code, is_code_name, name_of
from dagpool._base.code_versions import version_of_code
from dagpool._settings.table import Settings

CODE_KEYS = (
    "agent.agent_cls",
    "agent.feature_function",
    "env.cost_function",
    "trainer.loss",
    "trainer.teacher",
)


def code_in_scheduler(name: str) -> str | None:
    """Returns the `module:Name` in a scheduler's name, which may go on with `@FILE`."""
    own = name.partition("@")[0]
    module, _, ending = own.rpartition(":")
    is_heuristic = module.lower().replace("_", "-") in _core.HEURISTICS
    if not is_code_name(own) or is_heuristic or ending.lower() == "greedy":
        return None
    return None if Path(name).is_file() or Path(name, "model.pt").is_file() else own


def code_in(settings: Settings) -> dict[str, Any]:
    """Returns the values that are code or name some, by their keys."""
    values = schema.values_of(settings)
    return {
        key: value
        for key in CODE_KEYS
        if (value := values[key]) is not None
        and (not isinstance(value, str) or code_in_scheduler(value))
    }


def _changed(settings: Settings, values: dict[str, Any]) -> Settings:
    for key, value in values.items():
        section, name = key.split(".")
        settings = schema.update(settings, {section: {name: value}})
    return settings


def with_code_named(settings: Settings) -> Settings:
    """Replaces objects by their names, so that the settings can be written."""
    return _changed(settings, {key: name_of(value) for key, value in code_in(settings).items()})


def with_code_beside(settings: Settings, folder: Path) -> Settings:
    """Prefers the modules in a configuration's own folder."""
    named = {key: value for key, value in code_in(settings).items() if isinstance(value, str)}
    return _changed(settings, {key: beside(value, folder) for key, value in named.items()})


def with_code_given_again(saved: Settings, given: Callable[[], Settings]) -> Settings:
    """Takes a resumed run's code from what the user gives now, never from the checkpoint."""
    if not (used := code_in(saved)):
        return saved
    now = code_in(given())
    for key in used.keys() - now.keys():
        raise ValueError(
            f"this run has {key}={used[key]}, and a checkpoint may not choose code to run: "
            "name that again, with the run's configuration (-f FILE) or with --set"
        )
    return _changed(saved, {key: now[key] for key in used})


def code_versions(settings: Settings) -> dict[str, str]:
    """Returns digests of the code that a run's saved state depends on.

    A loss or a teacher may change at any time.
    """
    used = code_in(settings).items()
    return {
        key: version_of_code(find_code(own)) for key, own in used if not key.startswith("trainer.")
    }


def check_same_code(saved: Settings, versions: Mapping[str, str], wanted: Settings) -> None:
    """Refuses to gain, lose or change code of the agent or the environment on resuming."""
    now = code_versions(wanted)
    before = {key for key in code_in(saved) if not key.startswith("trainer.")}
    for key in before | now.keys():
        if key not in now or key not in before:
            problem = f"{key} cannot come or go when a run is resumed"
        elif versions.get(key, now[key]) != now[key]:
            problem = (
                f"the code of {key}, {name_of(code_in(wanted)[key])}, has changed since this run "
                "was saved"
            )
        else:
            continue
        raise ValueError(f"{problem}: start a new run from its weights, with agent.state_dict_path")
