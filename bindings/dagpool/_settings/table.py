"""The whole table of settings, whose rows stand in `trainer.py`, `agent.py` and `env.py`.

The rows of the settings that the engine acts on stand in its own tables, in
host/include/dagpool/settings.hpp and host/learning/settings.hpp.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base import schema
from dagpool._base.yaml import with_types
from dagpool._settings.agent import AgentSettings
from dagpool._settings.env import EnvSettings
from dagpool._settings.trainer import TrainerSettings


@dataclass(frozen=True)
class Settings:
    trainer: TrainerSettings = TrainerSettings()
    agent: AgentSettings = AgentSettings()
    env: EnvSettings = EnvSettings()


ROWS = schema.rows_of(Settings())


def is_same(key: str, before: Any, now: Any) -> bool:
    """Files may have moved. A checkpoint itself notices another workload."""
    if key == "trainer.mix":
        before, now = (
            [entry | {"workload": "workload" in entry} for entry in mix] for mix in (before, now)
        )
    elif key == "agent.agent_kwargs":  # Files give all values as text.
        before, now = with_types(before), with_types(now)
    elif key == "agent.state_dict_path" and before and now and "/" in before:
        old, new = Path(before), Path(now).expanduser()
        return not old.exists() or (new.exists() and old.samefile(new))
    return bool(before == now)


def check_resumable(saved: Settings, wanted: Settings) -> None:
    """Refuses a change that would make a run's saved state mean something else."""
    before, now = schema.values_of(saved), schema.values_of(wanted)
    for key, value in now.items():
        if not ROWS[key].may_change_on_resume and not is_same(key, before[key], value):
            raise ValueError(
                f"{key} is {before[key]} in this run, and cannot change when it is resumed: "
                f"start a new one from its weights, with agent.state_dict_path"
            )


def list_changes(saved: Settings, wanted: Settings) -> list[str]:
    """Lists those of numbers and switches. Paths and code are named anew at each start."""
    before = schema.values_of(saved)
    return [
        f"{key} from {before[key]} to {value}"
        for key, value in schema.values_of(wanted).items()
        if value != before[key]
        and any(isinstance(own, int | float) for own in (value, before[key]))
    ]
