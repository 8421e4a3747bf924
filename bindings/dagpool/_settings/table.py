"""The whole table of settings, whose rows stand in `trainer.py`, `agent.py` and `env.py`.

The rows of the settings that the engine acts on stand in its own tables, in
host/include/dagpool/settings.hpp and host/learning/settings.hpp.
"""

from dataclasses import dataclass

from dagpool._base import schema
from dagpool._settings.agent import AgentSettings
from dagpool._settings.env import EnvSettings
from dagpool._settings.trainer import TrainerSettings


@dataclass(frozen=True)
class Settings:
    trainer: TrainerSettings = TrainerSettings()
    agent: AgentSettings = AgentSettings()
    env: EnvSettings = EnvSettings()


ROWS = schema.rows_of(Settings())


def check_resumable(saved: Settings, wanted: Settings) -> None:
    """Refuses a change that would make a run's saved state mean something else."""
    before = schema.values_of(saved)
    for key, value in schema.values_of(wanted).items():
        if value != before[key] and not ROWS[key].may_change_on_resume:
            raise ValueError(
                f"{key} is {before[key]} in this run, and cannot change when it is resumed: "
                f"start a new one from its weights, with agent.state_dict_path"
            )
