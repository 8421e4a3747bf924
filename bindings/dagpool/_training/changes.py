"""Which settings a run has when it is resumed, and which changes it refuses."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dagpool._base.code import find_code, name_of
from dagpool._base.code_versions import version_of_code
from dagpool._base.schema import Given, values_of
from dagpool._base.yaml import with_types
from dagpool._settings.agent import NetworkSettings
from dagpool._settings.config import Config, merged, with_given
from dagpool._settings.resolve import TrainRequest, finish_settings, over_defaults
from dagpool._settings.table import ROWS, Settings
from dagpool._settings.user_code import CODE_KEYS, code_in

_PLACES = ("env.workload", "env.query_dir", "env.signal", "trainer.artifacts_dir")
_FOLDER = re.compile(r"(?:^|(?<=@))/[^@]*(?=/)")
_CURE = "from its weights, with agent.state_dict_path"


def without_places(content: Any) -> Any:
    """Replaces the folders of absolute paths by digests, which still show a change."""
    if isinstance(content, Mapping):
        return {key: without_places(value) for key, value in content.items()}
    if isinstance(content, list):
        return list(map(without_places, content))
    if not isinstance(content, str):
        return content
    return _FOLDER.sub(lambda found: hashlib.sha256(found[0].encode()).hexdigest()[:16], content)


def resumed_settings(request: TrainRequest, saved: Settings, file_then: object) -> Settings:
    """Applies all that is new. `file_then` is the content that the run has last read."""
    config, overrides = request.config, request.overrides
    saved = with_given(saved, _code_given_again(saved, request.given))
    if config.path is None:
        edits = config.given
    elif file_then is not None:
        edits = _edits(saved, Config.of(file_then, config.path), config, request.workload)
    else:
        _check_file_agrees(saved, config, overrides)
        edits = {}
    given = merged(edits, overrides)
    if saved.agent.state_dict_path:  # That model's network has replaced the one asked for.
        for key in values_of(NetworkSettings()):
            given.pop(f"agent.{key}", None)
    return finish_settings(with_given(saved, given), request.workload)


def _code_given_again(saved: Settings, given: Given) -> Given:
    """Takes a resumed run's code from what the user gives now, never from the checkpoint."""
    used, now = code_in(saved), code_in(given)
    for key in used.keys() - now.keys():
        raise ValueError(
            f"this run has {key}={used[key]}, and a checkpoint may not choose code to run: "
            "name that again, with the run's configuration (-f FILE) or with --set"
        )
    return {key: now[key] for key in used}


def _edits(saved: Settings, then: Config, now: Config, workload: object) -> Given:
    """A key that is gone returns to its default. A new one counts even if it is the default."""
    workload = workload or saved.env.workload_name
    versions = (then, Config.of(without_places(now.content), now.path), now)
    resumed = [with_given(saved, own.given) for own in versions]
    fresh = [over_defaults(merged(own.implied, own.given), workload, True) for own in versions]
    edits: Given = {}
    for before, after, values in (map(values_of, resumed), map(values_of, fresh)):
        edits |= {key: values[key] for key in values if before[key] != after[key]}
    return edits


def _check_file_agrees(saved: Settings, config: Config, overrides: Given) -> None:
    """An older checkpoint cannot tell an edit of the file from what `--set` has overridden."""
    kept, read = (values_of(with_given(saved, own, overrides)) for own in ({}, config.given))
    is_replaced = ("agent.",) if saved.agent.state_dict_path else ()
    for key in kept.keys() - {*CODE_KEYS, *_PLACES}:
        if not _is_same(key, kept[key], read[key]) and not key.startswith(is_replaced):
            raise ValueError(
                f"{key} is {kept[key]} in this run, and {read[key]} in {config.path}: "
                "say with --set which you mean"
            )


def _is_same(key: str, before: Any, now: Any) -> bool:
    """Files may have moved. A checkpoint itself notices another workload or signal."""
    if key == "trainer.mix":
        before, now = (
            [entry | {key: key in entry for key in ("workload", "signal")} for entry in mix]
            for mix in (before, now)
        )
    elif key == "agent.agent_kwargs":  # Files give all values as text.
        before, now = with_types(before), with_types(now)
    elif key == "agent.state_dict_path" and before and now and "/" in before:
        old, new = Path(before), Path(now).expanduser()
        return not old.exists() or (new.exists() and old.samefile(new))
    return bool(before == now)


def checked_changes(before: Given, now: Given) -> list[str]:
    """Refuses a change that would make a run's saved state mean something else.

    It lists those of numbers and switches. Paths and code are named anew at each start.
    """
    changes = []
    for key, value in now.items():
        if not ROWS[key].may_change_on_resume and not _is_same(key, before[key], value):
            raise ValueError(
                f"{key} is {before[key]} in this run, and cannot change when it is resumed: "
                f"start a new one {_CURE}"
            )
        is_number = isinstance(value, int | float) or isinstance(before[key], int | float)
        if is_number and value != before[key]:
            changes.append(f"{key} from {before[key]} to {value}")
    return changes


def _fixed_code(settings: Settings) -> Given:
    """Returns the code that a run's saved state depends on. A loss or a teacher may change."""
    return {key: own for key, own in code_in(settings).items() if not key.startswith("trainer.")}


def code_versions(settings: Settings) -> dict[str, str]:
    return {key: version_of_code(find_code(own)) for key, own in _fixed_code(settings).items()}


def check_same_code(saved: Settings, versions: Mapping[str, str], wanted: Settings) -> None:
    """Refuses to gain, lose or change code of the agent or the environment."""
    now = code_versions(wanted)
    for key in _fixed_code(saved).keys() ^ now.keys():
        raise ValueError(f"{key} cannot come or go when a run is resumed: start a new run {_CURE}")
    for key, version in now.items():
        if versions.get(key, version) != version:
            raise ValueError(
                f"the code of {key}, {name_of(code_in(wanted)[key])}, has changed since this run "
                f"was saved: start a new run {_CURE}"
            )
