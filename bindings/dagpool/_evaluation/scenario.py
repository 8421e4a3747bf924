"""Plays models in the scenario that they were trained in, unless the user asks for another."""

from collections.abc import Callable, Mapping
from typing import Any

from dagpool._settings.env import EnvSettings
from dagpool._settings.table import Settings

Scenario = Mapping[str, Any]
Resolve = Callable[[Scenario], Settings]  # It takes defaults for `env`.


def settings_for(scenarios: Mapping[str, Scenario], resolve: Resolve) -> Settings:
    """Takes each model's scenario by its name. Models that disagree on an open key are refused."""
    chosen: dict[str, Any] = {}

    def settle(key: str, among: Mapping[str, Scenario]) -> bool:
        """Returns whether the models have decided it."""
        wishes = {name: own[key] for name, own in among.items() if own.get(key) is not None}
        outcomes = {
            name: getattr(resolve(chosen | {key: wish}).env, key) for name, wish in wishes.items()
        }
        if len(set(outcomes.values())) > 1:
            listed = ", ".join(f"{name} with {value}" for name, value in outcomes.items())
            raise ValueError(
                f"set env.{key}, because the models were trained differently: {listed}"
            )
        if not wishes or getattr(resolve(chosen).env, key) in outcomes.values():
            return False
        chosen[key] = next(iter(wishes.values()))
        return True

    settle("rules", scenarios)
    if resolve(chosen).env.follows_spark:
        settle("knowledge", scenarios)
    if settle("num_executors", scenarios):  # The usual arrivals would not suit that cluster.
        _ = settle("load", scenarios) or settle("job_arrival_rate", scenarios)
    return resolve(chosen)


def difference(scenario: Scenario, env: EnvSettings) -> str:
    """Lists what a model was trained under and is not played under."""
    played = {"rules": env.rules, "knowledge": env.known, "num_executors": env.num_executors}
    own = ((key, scenario.get(key, value), value) for key, value in played.items())
    return ", ".join(f"env.{key}={trained}" for key, trained, value in own if trained != value)
